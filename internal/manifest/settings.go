package manifest

import (
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/manifest/converge"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/firestartr"
	"furrow/internal/manifest/node"
)

// settingsExtensions are tried one by one, because listing each directory above each file would be slow.
var settingsExtensions = []string{".yaml", ".yml", ".json", ".YAML", ".YML", ".JSON", ".Yaml", ".Yml", ".Json"}

// is reports whether f is the settings file with the given name, and not documents that happen to be called so.
func (f *file) is(name string) bool {
	extension, ok := strings.CutPrefix(filepath.Base(f.name), name)
	return ok && slices.Contains(settingsExtensions, extension) &&
		!slices.ContainsFunc(f.docs, func(doc *node.Node) bool { return doc.Get("kind") != nil })
}

// settings reports whether f holds settings for the documents around it.
func (f *file) settings() bool { return f.is(converge.AppName) || f.is(firestartr.DefaultsName) }

func (l *loader) contentOf(f *file) *node.Node {
	if len(f.docs) > 1 {
		l.draft.ErrorAt(f.docs[1].Pos, "the file takes one document; merge or remove the others")
	}
	if len(f.docs) == 0 {
		return nil
	}
	return f.docs[0]
}

type nearbyKey struct{ dir, top, name string }

// nearest returns the settings that govern f. They are looked for upwards as far as the root of its git
// repository, so that a file means the same alone as with its directory. Outside a repository the search
// ends at the directory that the user gave.
func (l *loader) nearest(f *file, name string) *node.Node {
	if f.path == "" {
		return nil
	}
	key := nearbyKey{f.dir, f.top, name}
	if found, ok := l.nearby[key]; ok {
		return found
	}
	last := l.fsys.Top(f.top)
	for dir := f.dir; within(last, dir); dir = filepath.Dir(dir) {
		l.nearby[key] = l.settingsIn(dir, f, name)
		if l.nearby[key] != nil || dir == last {
			break
		}
	}
	return l.nearby[key]
}

func (l *loader) settingsIn(dir string, from *file, name string) *node.Node {
	var paths []string
	for _, folder := range []string{".", ".config"} {
		for _, extension := range settingsExtensions {
			paths = append(paths, filepath.Join(dir, folder, name+extension))
		}
	}
	for _, path := range paths {
		if _, err := l.fsys.Stat(path); err != nil {
			continue
		}
		rel, _ := filepath.Rel(from.dir, path) // both are absolute
		f := &file{name: filepath.Join(filepath.Dir(from.name), rel)}
		f.parse(filesys.ReadFile(l.fsys, path))
		if f.is(name) {
			l.draft.Absorb(&f.report)
			return l.contentOf(f)
		}
	}
	return nil
}

// loadedDefaults returns the claims' defaults that the user named, or that lie in a directory of their own.
func (l *loader) loadedDefaults(files []*file) *node.Node {
	var found *file
	for _, f := range files {
		governs := func(other *file) bool {
			return within(f.dir, other.dir) && slices.ContainsFunc(other.docs, firestartr.Recognizes)
		}
		if !f.is(firestartr.DefaultsName) || !f.named && slices.ContainsFunc(files, governs) {
			continue
		}
		if found != nil {
			l.draft.ErrorAt(node.Pos{File: f.name, Line: 1},
				"%s also gives defaults for all claims; keep one, or put each above its own claims", found.name)
		}
		found = f
	}
	if found == nil {
		return nil
	}
	return l.contentOf(found)
}

// app returns the converge app whose documents the files are, for pruning. Only a converge.yaml at the top of what was
// loaded counts: a file further up covers more than was loaded, and a file further down covers less.
func (l *loader) app(files []*file) string {
	var apps []string
	for _, f := range files {
		if f.is(converge.AppName) && f.dir == f.top && len(f.docs) > 0 {
			apps = append(apps, f.docs[0].TextAt("app"))
		}
	}
	apps = slices.Compact(apps)
	if len(apps) != 1 {
		return ""
	}
	return apps[0]
}
