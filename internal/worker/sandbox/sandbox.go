// Package sandbox confines the programs that run a module's code, with Landlock.
//
// A Policy is what all of a worker's runs may reach, and a Box adds one run's own directories.
// A nil Policy gives a nil Box, which confines nothing.
package sandbox

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Hint follows the failure of a confined program that was denied something.
const Hint = "The worker's sandbox may have denied this. FURROW_SANDBOX_ALLOW, on the worker, lists more paths that runs may write, " +
	"and FURROW_SANDBOX_READ more that they may read."

// Denied reports whether a program's output reads as if the sandbox had stopped it.
func Denied(output []byte) bool {
	return bytes.Contains(output, []byte("ermission denied")) || bytes.Contains(output, []byte("ead-only file system"))
}

// Box is the sandbox of one run.
type Box struct {
	policy *Policy
	// own may be written, and lent only read.
	own, lent []string
}

// Box returns a sandbox that may also write the given directories.
func (p *Policy) Box(own ...string) *Box {
	if p == nil {
		return nil
	}
	return &Box{policy: p, own: own}
}

// Reading returns the box with one more path to read and execute.
func (b *Box) Reading(path string) *Box {
	if b == nil {
		return nil
	}
	return &Box{policy: b.policy, own: b.own, lent: append(slices.Clone(b.lent), path)}
}

// Do calls f with only the box's rights, so that a path which a run has chosen can be used safely.
// Goroutines that f starts are not confined.
func (b *Box) Do(f func() error) error {
	if b == nil {
		return f()
	}
	return b.enter(false, f)
}

// Spawn calls start, and confines the processes that it starts. They can signal each other, but no other
// process, not even one of another call. start must not wait for them, or use Pdeathsig: its thread ends with it.
func (b *Box) Spawn(start func() error) error {
	if b == nil {
		return start()
	}
	return b.enter(true, start)
}

// Start starts a confined program.
func (b *Box) Start(cmd *exec.Cmd) error { return b.Spawn(cmd.Start) }

// within reports whether path is dir or lies below it. Both are clean.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == filepath.Separator || dir == string(filepath.Separator))
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

// existing returns the paths that exist, free of symlinks.
func existing(paths []string) []string {
	var found []string
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			found = append(found, resolved)
		}
	}
	return found
}
