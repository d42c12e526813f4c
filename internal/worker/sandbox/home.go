package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Beyond these limits, a file among the credentials is linked to and not copied, so that runs start quickly.
const (
	largestCopy = 1 << 20
	mostCopies  = 500
)

// placement is a directory, a copy or a link in the scratch space that stands for something of the worker's.
type placement struct {
	source    string
	dir, link bool
	// seen describes the source of a copy, and made is the file as it was placed.
	seen, made fs.FileInfo
}

func same(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// Refresh brings the scratch space up to date with the worker's credentials, which an agent may renew
// during a long apply. A copy that the run has changed or removed stays as the run has left it.
func (s *Scratch) Refresh() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.survey()
	var due []string
	for name, want := range wanted {
		have, ok := s.placed[name]
		if !ok || have.link != want.link || want.seen != nil && !same(have.seen, want.seen) {
			due = append(due, name)
		}
	}
	for name, have := range s.placed {
		if _, ok := wanted[name]; !ok && !have.dir {
			due = append(due, name)
		}
	}
	if len(due) == 0 {
		return nil
	}
	slices.Sort(due)
	// With only the run's rights, no link can make this copy a file that the run may not read.
	err := s.Box().Do(func() error {
		root, err := os.OpenRoot(s.dir)
		if err != nil {
			return err
		}
		defer root.Close()
		for _, name := range due {
			if err := s.place(root, name, wanted); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("prepare the run's home: %w", err)
	}
	return nil
}

// place makes, renews or removes one entry.
func (s *Scratch) place(root *os.Root, name string, wanted map[string]placement) error {
	want, needed := wanted[name]
	have, known := s.placed[name]
	present, err := root.Lstat(name)
	free := errors.Is(err, fs.ErrNotExist) && !known
	if parent, err := root.Lstat(filepath.Dir(name)); err != nil || !parent.IsDir() {
		free = false
	}
	ours := same(have.made, present)
	switch {
	case !needed:
		delete(s.placed, name)
		if ours {
			return root.Remove(name)
		}
		return nil
	case free && want.dir:
		err = root.Mkdir(name, 0o700)
	case !want.dir && (free || ours):
		want.made, err = want.write(root, name)
	default:
		err = nil
	}
	if err == nil {
		s.placed[name] = want
	}
	return err
}

// write puts the copy or link in place in one step, since a program may be reading the last.
func (p placement) write(root *os.Root, name string) (fs.FileInfo, error) {
	const next = "placing"
	if err := root.RemoveAll(next); err != nil {
		return nil, err
	}
	var err error
	if content, ok := p.content(); ok {
		err = root.WriteFile(next, content, p.seen.Mode().Perm()&0o100|0o600)
	} else {
		err = root.Symlink(p.source, next)
	}
	if err != nil {
		return nil, err
	}
	made, err := root.Lstat(next)
	if err != nil {
		return nil, err
	}
	return made, root.Rename(next, name)
}

// content reports false if the source is to be linked to. For one that cannot be read, the program then gets the
// reason.
func (p placement) content() ([]byte, bool) {
	if p.link {
		return nil, false
	}
	content, err := readRegular(p.source)
	return content, err == nil
}

// survey lists what the scratch space should hold now.
func (s *Scratch) survey() map[string]placement {
	wanted := map[string]placement{tempDir: {dir: true}}
	if s.ownTemp() && s.policy.Mounts.UserNamespace {
		for _, path := range s.policy.sshSettings() {
			if info, err := os.Stat(path); err == nil {
				wanted[sshDir] = placement{dir: true}
				wanted[sshCopy(path)] = placement{source: path, seen: info}
			}
		}
	}
	if !s.ownHome {
		return wanted
	}
	wanted[homeDir] = placement{dir: true}
	h := homeSurvey{policy: s.policy, wanted: wanted, credentials: strings.Fields(homeCredentials)}
	if home := filepath.Clean(s.policy.Home); filepath.IsAbs(home) && home != "/" {
		h.walk(home)
	}
	for _, tool := range movableSettings {
		if dir := s.policy.Settings[tool.variable]; dir != "" {
			maps.DeleteFunc(wanted, func(name string, _ placement) bool {
				return within(name, filepath.Join(homeDir, tool.usual))
			})
			h.copy(dir, tool.usual, true)
		}
	}
	return wanted
}

// homeSurvey works out a run's home from the worker's. Names are relative to either.
type homeSurvey struct {
	policy      *Policy
	wanted      map[string]placement
	credentials []string
	// granted are the names in the home that runs may reach.
	granted []string
	copies  int
}

func (h *homeSurvey) walk(home string) {
	spellings := append(existing([]string{home}), home)
	whole := false
	for _, path := range slices.Concat(h.policy.Read, h.policy.Write, h.policy.Shared, h.policy.Aliases) {
		for _, spelling := range spellings {
			whole = whole || within(spelling, path)
			if name, ok := strings.CutPrefix(path, spelling+"/"); ok {
				h.granted = append(h.granted, name)
			}
		}
	}
	h.descend(home, "", whole)
}

// descend visits what runs may reach in a directory: all of it if it is open, or else only the ways to what is granted.
func (h *homeSurvey) descend(source, dir string, open bool) {
	children := map[string]bool{}
	if open {
		entries, _ := os.ReadDir(source) // What cannot be listed is left out.
		for _, entry := range entries {
			children[entry.Name()] = true
		}
	}
	for _, name := range h.granted {
		if rest, ok := strings.CutPrefix(name, dir); ok {
			first, _, _ := strings.Cut(rest, "/")
			children[first] = true
		}
	}
	for _, child := range slices.Sorted(maps.Keys(children)) {
		h.visit(filepath.Join(source, child), dir+child, open)
	}
}

func (h *homeSurvey) visit(source, name string, open bool) {
	if _, err := os.Stat(source); err != nil || slices.Contains(h.policy.Private, source) {
		return
	}
	open = open || slices.Contains(h.granted, name)
	switch {
	case slices.Contains(h.credentials, name):
		h.copy(source, name, true)
	case h.shared(source), open && !holdsAny(name, h.credentials):
		h.add(name, placement{source: source, link: true})
	default:
		h.descend(source, name+"/", open)
	}
}

// shared reports whether the operator has named this very path for runs to write.
func (h *homeSurvey) shared(source string) bool {
	return slices.Contains(h.policy.Aliases, source) || slices.Contains(h.policy.Write, source)
}

// copy adds a credential, or a directory of them. Below the top, a link to a directory stays a link.
func (h *homeSurvey) copy(source, name string, top bool) {
	info, err := os.Stat(source)
	if err != nil || slices.Contains(h.policy.Private, source) || slices.Contains(strings.Fields(homeLogs), name) {
		return
	}
	own, err := os.Lstat(source)
	if err != nil {
		return
	}
	h.copies++
	copied := h.copies <= mostCopies || top
	switch {
	case h.shared(source), !copied, slices.Contains(strings.Fields(homeTools), name):
		h.add(name, placement{source: source, link: true})
	case info.IsDir() && (top || own.IsDir()):
		h.add(name, placement{dir: true})
		entries, err := os.ReadDir(source)
		if err != nil {
			h.add(name, placement{source: source, link: true})
		}
		for _, entry := range entries {
			h.copy(filepath.Join(source, entry.Name()), filepath.Join(name, entry.Name()), false)
		}
	case info.Mode().IsRegular() && info.Size() <= largestCopy:
		h.add(name, placement{source: source, seen: info})
	default:
		h.add(name, placement{source: source, link: true})
	}
}

// add records that the home should hold an entry, and the directories above it.
func (h *homeSurvey) add(name string, p placement) {
	h.wanted[filepath.Join(homeDir, name)] = p
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if _, ok := h.wanted[filepath.Join(homeDir, dir)]; !ok {
			h.wanted[filepath.Join(homeDir, dir)] = placement{dir: true}
		}
	}
}
