package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	systemTemp = "/tmp"

	// These are the parts of a scratch directory.
	homeDir  = "home"
	tempDir  = "tmp"
	sshDir   = "ssh"
	cacheDir = "cache"
)

// Scratch is the directory that holds one run's home and its temporary files.
// All the programs of the run share it.
type Scratch struct {
	policy *Policy
	dir    string

	mu      sync.Mutex
	ownHome bool
	// placed is what has been put there for the run, by its path in dir.
	placed map[string]placement
	// mountPoints are the names in its /tmp that stand for something in the worker's.
	mountPoints map[string]bool
}

// Scratch returns the scratch space in dir, which must exist and be free of symlinks.
// Unless ownHome is set, the run keeps the worker's home. A nil Policy gives a nil Scratch.
func (p *Policy) Scratch(dir string, ownHome bool) *Scratch {
	if p == nil {
		return nil
	}
	return &Scratch{policy: p, dir: dir, ownHome: ownHome &&
		!p.sharesHome(), placed: map[string]placement{}, mountPoints: map[string]bool{}}
}

// Box returns a sandbox whose programs use the scratch space, and may also write the given directories.
func (s *Scratch) Box(own ...string) *Box {
	if s == nil {
		return nil
	}
	return &Box{policy: s.policy, own: append(slices.Clone(own), s.dir), scratch: s}
}

// sharesHome reports whether the operator has given runs the worker's home itself.
func (p *Policy) sharesHome() bool {
	home, err := filepath.EvalSymlinks(p.Home)
	return err == nil && slices.Contains(p.Write, home)
}

// sharesTemp reports whether the operator has given runs the worker's /tmp itself.
func (p *Policy) sharesTemp() bool { return withinAny(systemTemp, p.Write) }

// LacksTemp reports whether /tmp is closed to runs, for want of a way to mount their own.
func (p *Policy) LacksTemp() bool { return p.Mounts.Obstacle != "" && !p.sharesTemp() }

// ownTemp reports whether the scratch space is mounted at /tmp.
func (s *Scratch) ownTemp() bool {
	return s != nil && s.policy.Mounts.Usable() && !s.policy.sharesTemp()
}

// environ points a program at the scratch space. A home that the run's own variables name is left alone.
func (s *Scratch) environ(env []string) []string {
	if s == nil {
		return env
	}
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	env = append(slices.Clip(env), "TMPDIR="+filepath.Join(s.dir, tempDir))
	if values["HOME"] != s.policy.Home || s.policy.sharesHome() {
		return env
	}
	if !s.ownHome {
		// The worker's home is read-only, and Helm cannot do without a cache.
		cache := cmp.Or(values["XDG_CACHE_HOME"], filepath.Join(s.dir, cacheDir))
		return append(env, "XDG_CACHE_HOME="+cache)
	}
	home := filepath.Join(s.dir, homeDir)
	env = append(env, "HOME="+home)
	for _, tool := range movableSettings {
		if dir := s.policy.Settings[tool.variable]; dir != "" && values[tool.variable] == dir {
			env = append(env, tool.variable+"="+filepath.Join(home, tool.usual))
		}
	}
	return env
}

// Locate returns where a file is kept that a program of the run knows by path, which may begin with "~/".
// It reports false for a file that is not the run's own work in the scratch space.
func (s *Scratch) Locate(path string) (string, bool) {
	if s == nil {
		return "", false
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(s.dir, homeDir, rest)
	}
	path = filepath.Clean(path)
	if !within(path, s.dir) && within(path, systemTemp) && s.ownTemp() {
		path = filepath.Join(s.dir, tempDir, strings.TrimPrefix(path, systemTemp))
	}
	name, ok := strings.CutPrefix(path, s.dir+"/")
	if !ok || !strings.Contains(name, "/") || s.Withholds(name) {
		return "", false
	}
	return path, true
}

// Withholds reports whether a path in the scratch directory must stay on this worker: a credential,
// whatever a tool has put beside one, or something that stands for a file of the worker's.
func (s *Scratch) Withholds(name string) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	part, rest, _ := strings.Cut(name, "/")
	switch part {
	case tempDir:
		first, _, _ := strings.Cut(rest, "/")
		return s.mountPoints[first]
	case homeDir:
		for dir := name; dir != homeDir; dir = filepath.Dir(dir) {
			if placed, ok := s.placed[dir]; ok && placed.link {
				return true
			}
		}
		return withinAny(rest, strings.Fields(homeCredentials+" "+savedLogins))
	}
	return part == sshDir || part == cacheDir
}

// HasHome reports whether a scratch directory, as an earlier job left it, holds a home.
func HasHome(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, homeDir))
	return err == nil && info.IsDir()
}

// IsCache reports whether a path in the scratch directory is one that its tools would fill again.
func IsCache(name string) bool {
	return withinAny(name, []string{homeDir + "/.cache", homeDir + "/.npm"})
}

// LeaveHome gives the worker's home to the programs that start from now on. None may be running.
func (s *Scratch) LeaveHome() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ownHome = false
	maps.DeleteFunc(s.placed, func(name string, _ placement) bool { return within(name, homeDir) })
	return Dir(s.dir).RemoveAll(filepath.Join(s.dir, homeDir))
}

// Reset undoes all that programs have done to the home and the temporary files, so that a program
// which keeps running can serve another workspace. Its sockets stay.
func (s *Scratch) Reset() error {
	if s == nil {
		return nil
	}
	return errors.Join(s.removeWritten(), s.Refresh())
}

func (s *Scratch) removeWritten() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	intact := map[string]placement{}
	visit := func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || name == homeDir || name == tempDir || entry.Type() == fs.ModeSocket {
			return err
		}
		placed, known := s.placed[name]
		info, _ := root.Lstat(name) // A file that has gone is not intact.
		switch {
		case known && (placed.dir && entry.IsDir() || same(placed.made, info)):
			intact[name] = placed
			return nil
		case filepath.Dir(name) == tempDir && s.mountPoints[entry.Name()]:
			// To remove it would unmount what it stands for.
		default:
			err = root.RemoveAll(name)
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}
	err = errors.Join(fs.WalkDir(root.FS(), homeDir, visit), fs.WalkDir(root.FS(), tempDir, visit))
	s.placed = intact
	return err
}
