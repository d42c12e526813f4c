// Package lfs finds git LFS pointers: the small text files that a repository holds in place of large ones.
package lfs

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/shortlist"
)

// UnusedVariable names the environment variable that ParseUnused reads.
const UnusedVariable = "FURROW_LFS_UNUSED"

const (
	minPointer = 100
	// MaxPointer is the size of the largest pointer that git-lfs reads.
	MaxPointer = 1024
)

var pointer = regexp.MustCompile(
	`^version https?://(git-lfs\.github\.com/spec/v1|hawser\.github\.com/spec/v1|git-media\.io/v/2)\r?\n` +
		`(ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*$`,
)

// CouldBePointer reports whether a file of this size is worth reading.
func CouldBePointer(size int64) bool { return size >= minPointer && size <= MaxPointer }

// IsPointer reports whether content is a pointer, and nothing else.
func IsPointer(content []byte) bool { return pointer.Match(content) }

// Find returns the sorted paths of the pointers in a tree. It follows no link, and does not look in .git.
func Find(tree fs.FS) ([]string, error) { return FindBelow(tree, ".") }

// FindBelow is Find for one file or directory of the tree.
func FindBelow(tree fs.FS, start string) ([]string, error) {
	var found []string
	err := fs.WalkDir(tree, start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		info, err := entry.Info()
		if err != nil || !CouldBePointer(info.Size()) {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		if IsPointer(content) {
			found = append(found, name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("look for git LFS pointers: %w", err)
	}
	return found, nil
}

// Unused lists files and directories, from the top of a source, whose LFS content no module needs.
type Unused []string

// ParseUnused reads paths that are separated by commas.
func ParseUnused(list string) Unused {
	var unused Unused
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			unused = append(unused, path.Clean("./"+name))
		}
	}
	return unused
}

// Covers reports whether a file is listed, or lies in a directory that is.
func (u Unused) Covers(name string) bool {
	return slices.ContainsFunc(u, func(listed string) bool {
		return listed == "." || strings.HasPrefix(name+"/", listed+"/")
	})
}

// Describe begins a sentence about one or more pointers.
func Describe(pointers []string) string {
	const most = 3
	if len(pointers) == 1 {
		return fmt.Sprintf("%q is a git LFS pointer, not the file itself", pointers[0])
	}
	var names []string
	for _, name := range pointers {
		names = append(names, fmt.Sprintf("%q", name))
	}
	return strings.Join(shortlist.Items(names, most), ", ") + " are git LFS pointers, not the files themselves"
}

// UnusedAdvice ends a message about pointers.
const UnusedAdvice = "If no module reads such a file, list it or its directory in " + UnusedVariable +
	", in a Profile's env"
