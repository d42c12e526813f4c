package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"furrow/internal/core/fault"
	"furrow/internal/manifest"
)

// file is one that `git add --all` would leave in the index.
type file struct {
	// name is slash-separated, from the top of the outermost checkout.
	name             string
	link, executable bool
	// crlf says that git would store the file's CRLF line ends as LF.
	crlf bool
}

// entry is a line of `git ls-files`.
type entry struct {
	name string
	// mode is that in the index, and empty for a file that is not tracked.
	mode string
	// sparse says that git does not expect the file on the disk.
	sparse bool
	// endings are git's words for the line ends in the index and on the disk, and the attributes that govern them.
	endings []string
}

// The modes of the index.
const (
	executableMode = "100755"
	submoduleMode  = "160000"
)

func (c Checkout) entries(ctx context.Context) ([]entry, error) {
	listing, err := c.git(ctx, "ls-files", "-z", "-t", "--stage", "--eol", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	var entries []entry
	for line := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 }) {
		// A line is "H MODE HASH STAGE\tENDINGS\tNAME", or "? ENDINGS\tNAME" for a file that is not tracked.
		var e entry
		tag, rest, _ := strings.Cut(line, " ")
		if tag != "?" {
			e.mode, _, _ = strings.Cut(rest, " ")
			_, rest, _ = strings.Cut(rest, "\t")
		}
		endings, name, _ := strings.Cut(rest, "\t")
		e.name, e.endings, e.sparse = strings.TrimSuffix(name, "/"), strings.Fields(endings), tag == "S"
		entries = append(entries, e)
	}
	// A file with a conflict is listed once for each side.
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.name == b.name }), nil
}

// normalized reports whether git turns the file's CRLF into LF, and a checkout on a worker leaves it so.
func (e entry) normalized(autoCRLF bool) bool {
	has := func(word string) bool { return slices.Contains(e.endings, word) }
	if !has("w/crlf") || has("i/crlf") || has("i/mixed") || has("attr/-text") || has("eol=crlf") {
		return false
	}
	return autoCRLF || has("attr/text") || has("attr/text=auto")
}

// files lists the checkout's files and those of its submodules, with prefix before each name.
func (c Checkout) files(ctx context.Context, prefix string) ([]file, error) {
	entries, err := c.entries(ctx)
	if err != nil {
		return nil, err
	}
	autoCRLF := slices.Contains([]string{"true", "input"}, c.setting(ctx, "core.autocrlf"))
	modesOnDisk := c.setting(ctx, "core.fileMode") != "false"
	var files []file
	for _, e := range entries {
		name, onDisk := path.Join(prefix, e.name), filepath.Join(c.Dir, e.name)
		info, err := os.Lstat(onDisk)
		missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		switch {
		case missing && e.sparse:
			return nil, fault.New(fault.Invalid, "the checkout is sparse, so %s would be planned as if it had been "+
				"deleted; run `git sparse-checkout disable`, or open a pull request", name)
		case missing || leftByEngine(e):
		case err != nil:
			return nil, fmt.Errorf("inspect a file of the checkout: %w", err)
		case info.IsDir():
			nested, err := nestedFiles(ctx, onDisk, name, e)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		case info.Mode().IsRegular():
			executable := modesOnDisk && info.Mode()&0o100 != 0 || !modesOnDisk && e.mode == executableMode
			files = append(files, file{name: name, executable: executable, crlf: e.normalized(autoCRLF)})
		case info.Mode().Type() == fs.ModeSymlink:
			files = append(files, file{name: name, link: true})
		}
	}
	return files, nil
}

// leftByEngine reports whether a file is one that a local run leaves behind, which nobody means to commit or to send.
func leftByEngine(e entry) bool {
	return e.mode == "" && slices.ContainsFunc(strings.Split(e.name, "/"), manifest.LocalOnly)
}

// nestedFiles lists a directory that git names as a whole: a submodule, or one that has taken the place of a file.
func nestedFiles(ctx context.Context, dir, name string, e entry) ([]file, error) {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return Checkout{Dir: dir}.files(ctx, name)
	}
	if e.mode == submoduleMode {
		return nil, fault.New(fault.Invalid, "the submodule %s is not checked out, so it would be planned as if it "+
			"were empty; run `git submodule update --init --recursive`", name)
	}
	return nil, nil
}
