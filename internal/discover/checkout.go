package discover

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/core/plaintext"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
	"furrow/internal/terraform/tfmodule"
)

// checkout is what has been read of the files.
type checkout struct {
	// top is absolute, and within is the directory whose roots are wanted.
	top, within string
	modules     map[string]*module
	// settings are the variable files and backend files, sorted by path.
	settings []*settingsFile
	// linked are the files that a module's file is a link to.
	linked map[string]bool
	// wrapped are the directories that another tool runs in, and wrappedCalls the modules that it runs there.
	wrapped, wrappedCalls map[string]bool
	notes                 []Note
}

// scan reads the whole checkout, since a module's callers may be anywhere in it.
func scan(ctx context.Context, top, within string) (*checkout, error) {
	c := &checkout{
		top: top, within: within, modules: map[string]*module{},
		linked: map[string]bool{}, wrapped: map[string]bool{}, wrappedCalls: map[string]bool{},
	}
	err := filepath.WalkDir(top, func(absolute string, entry fs.DirEntry, err error) error {
		name := relativePath(top, absolute)
		switch {
		case err != nil && name == ".":
			return err
		case err != nil:
			c.note(name, "This %v.", node.Unreadable(err))
		case !entry.IsDir():
			c.readWrapper(name)
			c.readSettings(name)
		case isTooling(entry.Name()) && !holds(name, within):
			return filepath.SkipDir
		default:
			c.readModule(name)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", top, err)
	}
	return c, nil
}

// isTooling reports whether a directory is one that a program fills, often with copies of other people's modules.
func isTooling(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"node_modules", "cdktf.out"}, name)
}

// holds reports whether name is dir, or below it.
func holds(dir, name string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// upwards returns dir, and each directory above it as far as the top.
func upwards(dir string) []string {
	dirs := []string{dir}
	for dir != "." {
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

func (c *checkout) wanted(name string) bool { return holds(c.within, name) }

func (c *checkout) note(file, format string, args ...any) {
	name, _, _ := strings.Cut(file, ":")
	if c.wanted(name) {
		c.notes = append(c.notes, notef(file, format, args...))
	}
}

func (c *checkout) absolute(name string) string {
	return filepath.Join(c.top, filepath.FromSlash(name))
}

// resolve follows the links in a path. It returns "" for one that does not exist, or leads out of the checkout.
func (c *checkout) resolve(name string) string {
	target, err := filepath.EvalSymlinks(c.absolute(name))
	if err != nil || !fs.ValidPath(relativePath(c.top, target)) {
		return ""
	}
	return relativePath(c.top, target)
}

func (c *checkout) exists(name string) bool {
	_, err := os.Stat(c.absolute(name))
	return err == nil
}

// text returns a file's text, or "" if it cannot be read. It is for files that are only hints.
func (c *checkout) text(name string) string {
	data, _ := filesys.ReadFile(filesys.Disk{}, c.absolute(name))
	text, _ := plaintext.Decode(data)
	return text
}

// parse returns as much of a file of HCL as can be read, and a note if that is not all of it.
func (c *checkout) parse(name string) (hcl.Body, *Note) {
	data, err := filesys.ReadFile(filesys.Disk{}, c.absolute(name))
	if err != nil {
		return hcl.EmptyBody(), new(notef(name, "This file %v.", err))
	}
	body, err := tfmodule.ParseBody(name, data)
	if body == nil {
		body = hcl.EmptyBody()
	}
	if err != nil {
		file, cause, _ := strings.Cut(err.Error(), ": ")
		return body, &Note{File: file, Text: cause}
	}
	return body, nil
}

func (c *checkout) sortedModules() []*module {
	var modules []*module
	for _, dir := range slices.Sorted(maps.Keys(c.modules)) {
		modules = append(modules, c.modules[dir])
	}
	return modules
}
