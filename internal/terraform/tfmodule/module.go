// Package tfmodule reads what Furrow must know about a module before an engine runs.
// It picks and merges files as that engine does, and evaluates only constants.
package tfmodule

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/engine"
)

// Module is what a root module declares.
type Module struct {
	Variables map[string]Variable
	// RequiredVersions are those of the root and of LocalModules. Their files are relative to the root.
	RequiredVersions []engine.Requirement
	// LocalModules are the directories of the modules that the root calls by a constant local path, directly or not.
	// They are absolute, free of symlinks and sorted.
	LocalModules []string
	// Encrypted says that the root has an encryption block in a terraform block.
	Encrypted bool
	// Backend is the root's backend or cloud block.
	Backend Backend
	// Invalid is the first *SyntaxError in the root or in LocalModules, or nil. Its file is relative to the root.
	Invalid error
}

// Variable is an input variable of the root module.
type Variable struct {
	Sensitive, Ephemeral bool
	// Literal says that `-var name=value` takes value as text, because the type is primitive or not given.
	// Otherwise the engine parses value as HCL.
	Literal bool
}

// Load reads the module in dir as the given engine would; the empty Binary is tofu. It fails only on I/O errors.
// Whatever is invalid or missing in the module is passed over, for the engine to report in its own words.
func Load(dir string, binary engine.Binary) (*Module, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, fmt.Errorf("read module: %w", err)
	}
	var m Module
	seen := map[string]bool{root: true}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		d, err := readDir(root, queue[0], binary != engine.Terraform)
		if err != nil {
			return nil, fmt.Errorf("read module: %w", err)
		}
		if queue[0] == root {
			m.Variables = d.variables
			m.Encrypted = d.encrypted
			m.Backend = d.backend
		}
		if m.Invalid == nil {
			m.Invalid = d.invalid
		}
		m.RequiredVersions = slices.Concat(m.RequiredVersions, d.required, d.compatible)
		for _, call := range slices.Sorted(maps.Keys(d.calls)) {
			if child, ok := localDir(queue[0], d.calls[call].source); ok && !seen[child] {
				seen[child] = true
				queue = append(queue, child)
				m.LocalModules = append(m.LocalModules, child)
			}
		}
	}
	slices.Sort(m.LocalModules)
	return &m, nil
}

// localDir returns the directory that a module's source names, if it is a local path to one.
func localDir(caller, source string) (string, bool) {
	source = strings.ReplaceAll(source, `\`, "/")
	if !strings.HasPrefix(source, "./") && !strings.HasPrefix(source, "../") {
		return "", false
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(caller, source))
	if err != nil {
		return "", false
	}
	info, err := os.Stat(dir)
	return dir, err == nil && info.IsDir()
}
