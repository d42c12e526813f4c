// Package modules reads what init has installed in .terraform/modules, and puts it back for a later run.
// Given the files and the manifest, init downloads nothing, so it needs neither a module's host nor its tag.
package modules

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/terraform/tfmodule"
)

const (
	// Dir is where init installs modules, relative to the root module.
	Dir = ".terraform/modules"
	// ManifestFile lists them.
	ManifestFile = Dir + "/" + manifestName
	manifestName = "modules.json"
)

// manifest is the engines' format.
type manifest struct {
	Modules []record `json:"Modules"`
}

type record struct {
	Key     string `json:"Key"`
	Source  string `json:"Source"`
	Version string `json:"Version,omitempty"`
	Dir     string `json:"Dir"`
}

// ReadManifest returns the modules that the manifest of a root module lists, apart from the root module itself.
func ReadManifest(root fs.FS) ([]run.Module, error) {
	data, err := fs.ReadFile(root, ManifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the manifest of modules: %w", err)
	}
	var m manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("read %s: %w", ManifestFile, err)
	}
	var installed []run.Module
	for _, r := range m.Modules {
		if r.Key != "" {
			installed = append(installed, run.Module{Key: r.Key, Source: r.Source, Version: r.Version, Dir: path.Clean(r.Dir)})
		}
	}
	slices.SortFunc(installed, func(a, b run.Module) int { return strings.Compare(a.Key, b.Key) })
	return installed, nil
}

// Manifest returns the file that tells init that the modules are installed.
func Manifest(installed []run.Module) []byte {
	m := manifest{Modules: []record{{Dir: "."}}}
	for _, module := range installed {
		m.Modules = append(m.Modules, record{module.Key, module.Source, module.Version, module.Dir})
	}
	data, _ := json.Marshal(m) // Strings always encode.
	return data
}

// ForEngine returns modules that one engine installed as the other would name them. Each engine writes its own
// registry into a source that names none, and downloads a module again if its source seems to have changed.
func ForEngine(installed []run.Module, from, to engine.Binary) []run.Module {
	installed = slices.Clone(installed)
	for i, m := range installed {
		if rest, ok := strings.CutPrefix(m.Source, from.Registry()+"/"); ok {
			installed[i].Source = to.Registry() + "/" + rest
		}
	}
	return installed
}

// PackageDir returns the directory, relative to the root module, into which the module was downloaded together with
// the rest of its repository or archive. It is empty for a module of the workspace's own code.
func PackageDir(m run.Module) string {
	below, ok := strings.CutPrefix(m.Dir, Dir+"/")
	if !ok {
		return ""
	}
	first, _, _ := strings.Cut(below, "/")
	return path.Join(Dir, first)
}

func isLocal(m run.Module) bool {
	return strings.HasPrefix(m.Source, "./") || strings.HasPrefix(m.Source, "../")
}

// Installation is what init has left of modules.
type Installation struct {
	// Files are those of Dir, without the manifest and the repositories that they were cloned from.
	Files   tree.Tree
	Modules []run.Module
	// Downloaded are the addresses of the modules that were not there before init.
	Downloaded []string
}

// Read describes the modules of an initialised root module. before are those that were in place before init.
func Read(root fs.FS, before []run.Module) (Installation, error) {
	listed, err := ReadManifest(root)
	if err != nil {
		return Installation{}, err
	}
	// The engine links to a module that is given by an absolute path. That one is whatever the worker has there.
	listed = slices.DeleteFunc(listed, func(m run.Module) bool {
		info, err := fs.Lstat(root, PackageDir(m))
		return PackageDir(m) != "" && (err != nil || !info.IsDir())
	})
	if !slices.ContainsFunc(listed, func(m run.Module) bool { return PackageDir(m) != "" }) {
		return Installation{}, nil
	}
	in := Installation{Modules: listed}
	in.Files, err = hash(root, listed)
	if err != nil {
		return Installation{}, err
	}
	for i, m := range listed {
		if PackageDir(m) == "" || isLocal(m) {
			continue
		}
		// A manifest that came with an upload may list a module that is no longer called, and whose files are gone.
		if _, entry, err := in.Files.Resolve(strings.TrimPrefix(m.Dir, Dir+"/")); err == nil {
			listed[i].Content = entry.Digest.String()
		}
		old := slices.IndexFunc(before, func(b run.Module) bool {
			return b.Key == m.Key && b.Source == m.Source && b.Version == m.Version
		})
		if old >= 0 {
			listed[i].Commit = before[old].Commit
			continue
		}
		listed[i].Commit = commitOf(root, m, listed)
		in.Downloaded = append(in.Downloaded, address(m))
	}
	return in, nil
}

// hash leaves out .git and .hg, which can hold the credentials of the download, and differ from one to the next.
func hash(root fs.FS, listed []run.Module) (tree.Tree, error) {
	dir, err := fs.Sub(root, Dir)
	if err != nil {
		return tree.Tree{}, fmt.Errorf("open %s: %w", Dir, err)
	}
	return tree.Build(dir, func(name string, entry fs.DirEntry) bool {
		if !strings.Contains(name, "/") {
			return !slices.ContainsFunc(listed, func(m run.Module) bool { return PackageDir(m) == path.Join(Dir, name) })
		}
		return entry.Name() == ".git" || entry.Name() == ".hg"
	})
}

func address(m run.Module) string { return tfmodule.ModuleAddress(m.Key) }
