package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/fault"
)

// Policy is what every run of a worker may reach, beside the system's programs and certificates.
// Its paths are absolute.
type Policy struct {
	// Write may be read and written. It is free of symlinks.
	Write []string `json:"write,omitempty"`
	// Read may be read and executed.
	Read []string `json:"read,omitempty"`
	// Shared is like Read, and holds the programs that runs have in common.
	Shared []string `json:"shared,omitempty"`
	// Private stays hidden, even where it lies in one of the above.
	Private []string `json:"private,omitempty"`
	// Aliases are the paths to write as the operator spelled them.
	Aliases []string `json:"aliases,omitempty"`
	// Home is the worker's HOME, which may be empty.
	Home string `json:"home,omitempty"`
	// Settings holds the directories that the worker's variables name in place of those in its home, by variable.
	Settings map[string]string `json:"settings,omitempty"`
	// Mounts says whether runs can have a /tmp of their own.
	Mounts Mounts `json:"mounts,omitzero"`
}

// Options are the operator's settings.
type Options struct {
	// Write and Read are more paths for runs to use.
	Write, Read []string
	// Private are the files and directories that hold secrets of Furrow's own.
	Private []string
	// Runs are those of the private directories that hold nothing but runs' files.
	Runs []string
}

// NewPolicy makes a worker's policy. inherited is the environment that its programs get, and getenv reads
// its own. A path to write that does not exist is made, as a directory.
func NewPolicy(o Options, shared, inherited []string, getenv func(string) string) (*Policy, error) {
	p := &Policy{Shared: shared, Home: getenv("HOME"), Settings: map[string]string{}, Mounts: DetectMounts()}
	for _, tool := range movableSettings {
		if dir := getenv(tool.variable); filepath.IsAbs(dir) {
			p.Settings[tool.variable] = dir
		}
	}
	var err error
	p.Private, err = absolute(slices.Concat(o.Private, ownSecrets(getenv)))
	if err != nil {
		return nil, err
	}
	p.Read, err = absolute(o.Read)
	if err != nil {
		return nil, err
	}
	write, err := absolute(o.Write)
	if err != nil {
		return nil, err
	}
	for _, path := range write {
		if err := makeIfMissing(path); err != nil {
			return nil, fault.New(fault.Invalid, "FURROW_SANDBOX_ALLOW: %v; make that path, or remove it from the list", err)
		}
	}
	p.Write = existing(write)
	p.Aliases = write
	named := credentials(inherited, p.Home)
	// Other processes' directories are looked for only where a variable would open them.
	known, runs := existing(p.Private), existing(o.Runs)
	refused := func(path string) bool { return !mayOpen(path, p.Home, known, runs) }
	found := neighbours(slices.DeleteFunc(slices.Clone(named), refused), strings.TrimSpace(getenv("FURROW_TOKEN")))
	known = append(known, existing(found)...)
	named = slices.DeleteFunc(named, refused)
	// What a link leads to now stays private, even if a run can replace the link.
	private := existing(p.Private)
	p.Private = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Private, private))))
	for _, path := range slices.Concat(p.Write, existing(p.Read)) {
		if slices.Contains(private, path) {
			return nil, fault.New(fault.Invalid,
				"%s holds Furrow's own secrets, so runs cannot be let into it; "+
					"name another path in FURROW_SANDBOX_ALLOW or FURROW_SANDBOX_READ",
				path)
		}
	}
	p.Read = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Read, versionedPaths(), named))))
	p.Private = append(p.Private, found...)
	return p, nil
}

func absolute(paths []string) ([]string, error) {
	var all []string
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, fmt.Errorf("make an allowed path absolute: %w", err)
		}
		all = append(all, path)
	}
	return all, nil
}

func makeIfMissing(path string) error {
	_, err := os.Stat(path)
	// A directory in the place of a socket would stop its daemon from starting.
	if errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(path, ".sock") {
		return os.MkdirAll(path, 0o755)
	}
	return err
}

// Split lists the paths to write that hold a private one. Landlock cannot take a part away from a directory,
// so runs get the siblings of each directory above the private one, and can create nothing in those directories.
func (p *Policy) Split() []string {
	private := existing(p.Private)
	return slices.DeleteFunc(slices.Clone(p.Write), func(dir string) bool { return !holdsAny(dir, private) })
}

// Hides reports whether a path leads into a private one.
func (p *Policy) Hides(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return p != nil && err == nil && withinAny(resolved, existing(p.Private))
}

// Vouches reports whether a file is the operator's, and meant for runs. Only then may an unconfined
// process use it at a run's request: a file of settings can name other files to send, or programs to start.
func (p *Policy) Vouches(path string) bool {
	if p == nil || slices.Contains(p.Read, path) {
		return true
	}
	resolved, err := filepath.EvalSymlinks(path)
	if path != filepath.Clean(path) || !withinAny(path, p.Read) || withinAny(path, p.Write) {
		return false
	} else if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	private := existing(p.Private)
	return !within(resolved, "/proc") && !withinAny(resolved, p.Write) && slices.ContainsFunc(existing(p.Read),
		func(dir string) bool {
			return within(resolved, dir) && !slices.ContainsFunc(private, func(hidden string) bool {
				return within(hidden, dir) && within(resolved, hidden)
			})
		})
}
