// Package sandbox confines the programs that run a module's code, with Landlock.
//
// A Policy is what all of a worker's runs may reach, and a Box adds one run's own directories.
// A Scratch gives the run a home and a /tmp of its own.
// A nil Policy gives a nil Box, which confines nothing.
package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Box is the sandbox of one run.
type Box struct {
	policy *Policy
	// own may be written, and lent only read.
	own, lent []string
	// scratch is nil for a program that keeps the worker's home and /tmp, as git does.
	scratch *Scratch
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
	return &Box{policy: b.policy, own: b.own, lent: append(slices.Clone(b.lent), path), scratch: b.scratch}
}

// Writing returns the box with one more directory of its own.
func (b *Box) Writing(dir string) *Box {
	if b == nil {
		return nil
	}
	return &Box{policy: b.policy, own: append(slices.Clone(b.own), dir), lent: b.lent, scratch: b.scratch}
}

// Do calls f with only the box's rights, so that a path which a run has chosen can be used safely.
// Goroutines that f starts are not confined.
func (b *Box) Do(f func() error) error {
	if b == nil {
		return f()
	}
	return b.do(f)
}

// Start starts a confined program. It can signal those that it starts, but no other process.
// cmd must not use Pdeathsig, since the thread that starts it ends.
func (b *Box) Start(cmd *exec.Cmd) error {
	_, err := b.StartWatching(cmd, nil)
	return err
}

// StartWatching is Start for a program that watches this process by signalling it. A confined one cannot,
// so it watches a witness, which lasts until release is called or this process ends.
// announce returns the variable that tells the program which process to watch.
func (b *Box) StartWatching(cmd *exec.Cmd, announce func(pid int) string) (release func(), err error) {
	if b == nil {
		if announce != nil {
			cmd.Env = append(slices.Clip(cmd.Env), announce(os.Getpid()))
		}
		return func() {}, cmd.Start()
	}
	if err := b.scratch.Refresh(); err != nil {
		return nil, err
	}
	cmd.Env = b.scratch.environ(cmd.Env)
	witness, err := b.start(cmd, announce)
	release = func() {
		if witness == 0 {
			return
		}
		if process, err := os.FindProcess(witness); err == nil {
			_, _ = process.Wait() // It was killed.
		}
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// StartBare starts a program that only computes. It can read its own file and the system's libraries,
// and write nothing. From Linux 6.7 on, it cannot use TCP either. A nil Policy confines nothing.
func (p *Policy) StartBare(cmd *exec.Cmd) error {
	if p == nil {
		return cmd.Start()
	}
	return startBare(cmd)
}

// Outside returns the path by which Do reaches a file that the box's programs know by path.
func (b *Box) Outside(path string) string {
	if b == nil || !filepath.IsAbs(path) || withinAny(path, slices.Concat(b.own, b.policy.Write)) {
		return path
	}
	if located, ok := b.scratch.Locate(path); ok {
		return located
	}
	return path
}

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
