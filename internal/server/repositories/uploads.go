package repositories

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
)

// uploadMatcher tells whether a commit holds the very files that `furrow apply` uploaded from a checkout.
type uploadMatcher struct {
	tx             *store.Tx
	orgID, archive string
	// known is by an upload's digest and its place in the commit. Many workspaces may share one upload.
	known map[[2]string]bool
}

func newUploadMatcher(tx *store.Tx, orgID, archive string) *uploadMatcher {
	return &uploadMatcher{tx: tx, orgID: orgID, archive: archive, known: map[[2]string]bool{}}
}

func (m *uploadMatcher) hasUpload(upload workspace.Upload, subdir string) (same bool, err error) {
	// An upload begins at the nearest directory that holds all that the module needs.
	top, below := strings.CutSuffix("/"+subdir, strings.TrimSuffix("/"+upload.Subdir, "/"))
	if !below {
		return false, nil
	}
	key := [2]string{upload.Digest, top}
	if same, ok := m.known[key]; ok {
		return same, nil
	}
	m.known[key], err = m.compare(upload.Digest, "."+top)
	if err != nil {
		return false, fmt.Errorf("compare an upload with the commit: %w", err)
	}
	return m.known[key], nil
}

func (m *uploadMatcher) compare(digest, top string) (bool, error) {
	uploaded, err := trees.Open(m.tx, m.orgID, digest)
	if err != nil {
		return false, err
	}
	commit, err := trees.Open(m.tx, m.orgID, m.archive)
	if err != nil {
		return false, err
	}
	same := true
	err = uploaded.Walk(func(name string, entry tree.Entry) error {
		committed, err := commit.Lookup(path.Join(top, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// A checkout may hold files that git ignores, and to lose those is a consequence of the switch.
			return nil
		case err != nil || entry.Kind == tree.Directory:
			return err
		case committed.Digest != entry.Digest || committed.Target != entry.Target:
			same = false
			return fs.SkipAll
		}
		return nil
	})
	return same, err
}
