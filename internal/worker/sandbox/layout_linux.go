package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// layout is how a program's mount namespace differs from the worker's.
type layout struct {
	// Frozen are made read-only, unless they hold one of Writable.
	Frozen, Writable []string
	// Temp, if set, is the directory to mount at /tmp.
	Temp string
	// Kept are the parts of the worker's /tmp that stay where they are, each after those that hold it.
	Kept []grant
	// Links are the symlinks in the worker's /tmp that stay, with their targets.
	Links map[string]string
	// Copies are files to cover, each with its copy.
	Copies map[string]string
}

// grant is a path that a program may reach in whole. It is free of symlinks.
type grant struct {
	Path     string
	Writable bool
}

// layout plans the namespace of a program whose environment is env.
func (b *Box) layout(rules *ruleset, env []string) layout {
	l := layout{
		Frozen:   slices.Concat(rules.private, existing(b.policy.Shared), b.lent),
		Writable: slices.Concat(b.own, b.policy.Write),
	}
	s := b.scratch
	if !s.ownTemp() {
		return l
	}
	l.Temp = filepath.Join(s.dir, tempDir)
	grants := rules.granted
	if rules.handled&connecting == 0 {
		grants = append(grants, openSockets(env, rules.private)...)
	}
	l.Kept = keptInTemp(grants)
	l.Links = map[string]string{}
	for _, path := range slices.Concat(b.policy.Read, b.policy.Shared, b.policy.Aliases, b.lent, rules.links) {
		l.keepLinks(path)
	}
	if b.policy.Mounts.UserNamespace {
		l.Copies = map[string]string{}
		for _, path := range b.policy.sshSettings() {
			l.Copies[path] = filepath.Join(s.dir, sshCopy(path))
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kept := range l.Kept {
		first, _ := splitTemp(kept.Path)
		s.mountPoints[first] = true
	}
	for link := range l.Links {
		first, _ := splitTemp(link)
		s.mountPoints[first] = true
	}
	return l
}

// splitTemp returns the first name of a path below /tmp, and the rest.
func splitTemp(path string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimPrefix(path, systemTemp+"/"), "/")
	return first, rest
}

// keptInTemp returns the grants below /tmp that add something to those above them.
func keptInTemp(grants []grant) []grant {
	var below []grant
	for _, g := range grants {
		switch {
		case within(systemTemp, g.Path):
			entries, _ := os.ReadDir(systemTemp) // What cannot be listed stays closed.
			for _, entry := range entries {
				below = append(below, grant{Path: filepath.Join(systemTemp, entry.Name())})
			}
		case within(g.Path, systemTemp):
			below = append(below, g)
		}
	}
	slices.SortStableFunc(below, func(a, b grant) int { return strings.Compare(a.Path, b.Path) })
	var kept []grant
	for _, g := range below {
		covers := func(above grant) bool { return within(g.Path, above.Path) && (above.Writable || !g.Writable) }
		if !slices.ContainsFunc(kept, covers) {
			kept = append(kept, g)
		}
	}
	return kept
}

// openSockets lists the sockets in /tmp that a run may expect where Landlock does not guard sockets:
// a database's at the top, and those that its variables name.
func openSockets(env, private []string) []grant {
	paths := credentials(env, "")
	entries, _ := os.ReadDir(systemTemp) // What cannot be listed stays closed.
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket {
			paths = append(paths, filepath.Join(systemTemp, entry.Name()))
		}
	}
	var sockets []grant
	for _, path := range existing(paths) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Type() == fs.ModeSocket && !withinAny(path, private) {
			sockets = append(sockets, grant{Path: path})
		}
	}
	return sockets
}

// keepLinks keeps the symlinks in /tmp through which a path leads.
func (l *layout) keepLinks(path string) {
	const mostLinks = 40
	if resolved, err := filepath.EvalSymlinks(path); err != nil || resolved == path {
		return
	}
	at, ahead := "/", strings.Split(path, "/")
	for followed := 0; len(ahead) > 0 && followed < mostLinks; {
		next := filepath.Join(at, ahead[0])
		ahead = ahead[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		holds := func(g grant) bool { return within(next, g.Path) }
		if within(at, systemTemp) && !slices.ContainsFunc(l.Kept, holds) {
			l.Links[next] = target
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		ahead = append(strings.Split(target, "/"), ahead...)
		followed++
	}
}
