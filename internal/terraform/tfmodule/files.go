package tfmodule

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// file is a configuration file, as far as its name tells.
type file struct {
	name     string
	override bool
	tofuOnly bool
}

// configFiles lists the files that the engine loads from dir, in the order in which it merges them.
// For OpenTofu, x.tofu takes the place of x.tf, and x.tofu.json that of x.tf.json.
func configFiles(dir string, tofu bool) ([]file, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, e := range entries {
		if !e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return loadedFiles(names, tofu), nil
}

// loadedFiles is configFiles for the sorted names of a directory's files.
func loadedFiles(names []string, tofu bool) []file {
	// Editors' backups (x.tf~, #x.tf#) need no rule: their extension is not a known one.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, ".") })
	var primary, overrides []file
	for _, name := range names {
		base, isJSON := strings.CutSuffix(name, ".json")
		ext := filepath.Ext(base)
		stem := strings.TrimSuffix(base, ext)
		twin := stem + ".tofu"
		if isJSON {
			twin += ".json"
		}
		loaded := ext == ".tf"
		if tofu && slices.Contains(names, twin) {
			loaded = name == twin
		}
		f := file{name: name, override: stem == "override" || strings.HasSuffix(stem, "_override"), tofuOnly: name == twin}
		switch {
		case loaded && f.override:
			overrides = append(overrides, f)
		case loaded:
			primary = append(primary, f)
		}
	}
	return append(primary, overrides...)
}

// readFiles gives visit each file that the engine loads from dir, in the order in which it merges them.
func readFiles(dir string, tofu bool, visit func(f file, src []byte)) error {
	files, err := configFiles(dir, tofu)
	if err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		// A dangling link is the engine's to report, and reading a pipe would never end.
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		src, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		visit(f, src)
	}
	return nil
}

// readDir merges the files of one module. Diagnostics name files relative to root.
func readDir(root, dir string, tofu bool) (*declarations, error) {
	place, err := filepath.Rel(root, dir)
	if err != nil {
		return nil, fmt.Errorf("locate a module within the code: %w", err)
	}
	d := newDeclarations(tofu)
	err = readFiles(dir, tofu, func(f file, src []byte) {
		body, err := parse(filepath.Join(place, f.name), src)
		if d.invalid == nil {
			d.invalid = err
		}
		if body != nil {
			d.merge(f, body)
		}
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}
