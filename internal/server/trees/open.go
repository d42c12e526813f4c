// Package trees stores code by its content. An archive is a name for a tree, and a tree is made of objects,
// each of which an organization stores once.
package trees

import (
	"bytes"
	"fmt"
	"io"

	"furrow/internal/archive"
	"furrow/internal/core/tree"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// Open returns the tree that an archive names, such as run.Inputs.Archive. The tree can be read until tx ends.
// The name "" gives the empty tree, and an archive that has been deleted gives store.ErrNotFound.
func Open(tx *store.Tx, orgID, name string) (tree.Tree, error) {
	if name == "" {
		return tree.Tree{}, nil
	}
	data, err := tx.Blob(blob.Archive(orgID, name))
	if err != nil {
		return tree.Tree{}, fmt.Errorf("read archive %s: %w", name, err)
	}
	contents := tree.Memory{}
	t, err := archive.Split(bytes.NewReader(data), archive.Limits{}, func(r io.Reader, _ int64) (tree.Digest, error) {
		content, err := io.ReadAll(r)
		contents[tree.Sum(content)] = content
		return tree.Sum(content), err
	})
	if err != nil {
		return tree.Tree{}, fmt.Errorf("split archive %s: %w", name, err)
	}
	return tree.NewBuilder(t).Finish(contents)
}
