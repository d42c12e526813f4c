package reads

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/engine"
	"furrow/internal/terraform/partial"
	"furrow/internal/terraform/tfmodule"
)

// maxModules bounds the calls of modules, which may multiply at each level or form a cycle.
const maxModules = 5000

// module is one call of a module, or the root module.
type module struct {
	*partial.Module
	place string
	// key begins the keys of its own calls in init's manifest.
	key string
	// callers are the places of the modules that it is called through.
	callers []string
}

// loadModules finds every module, and counts its files.
func (s *scan) loadModules() {
	root := s.job.Root
	installed := s.installedModules()
	s.modules = []module{{Module: partial.NewRoot(s.config(root), s.rootValues()), place: root}}
	for i := 0; i < len(s.modules); i++ {
		if i > maxModules {
			s.everything = "the configuration calls too many modules to follow"
			s.modules = nil
			return
		}
		caller := s.modules[i]
		for _, block := range caller.Blocks {
			if block.Type == "module" {
				s.loadCall(caller, block, installed)
			}
		}
	}
}

func (s *scan) loadCall(caller module, block *partial.Block, installed map[string]string) {
	key := caller.key + block.Label()
	var places []string
	for _, source := range caller.Scope(block).Texts(block.Arguments["source"]...) {
		source = strings.ReplaceAll(source, `\`, "/")
		switch {
		case !partial.Known(source):
			// init may have found nothing there, or have got there through any link.
			if isRelativePath(source) || strings.HasPrefix(source, partial.Unknown) {
				l := s.listing(caller.place, regionOf(source))
				s.computed = append(s.computed, l)
				if s.failed {
					l.Pattern = ""
					s.addListing(l)
				}
			}
		case isRelativePath(source):
			places = append(places, s.reach(caller.place, path.Clean(source)))
		}
	}
	if dir, ok := installed[key]; ok {
		places = append(places, s.reach(s.job.Root, dir))
	}
	slices.Sort(places)
	callers := append(slices.Clone(caller.callers), caller.place)
	for _, place := range slices.Compact(places) {
		dir, err := filepath.Rel(s.job.Root, place)
		if place == "" || err != nil || slices.Contains(callers, place) {
			continue
		}
		// Even an empty directory is a module.
		s.addPresence(place)
		child := caller.Call(block, s.config(place), dir)
		s.modules = append(s.modules, module{Module: child, place: place, key: key + ".", callers: callers})
	}
}

// installedModules returns the directory of each module that init installed, relative to the root module, by its key.
func (s *scan) installedModules() map[string]string {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	content, _ := s.read(path.Join(s.installed, "modules", "modules.json"), maxFile)
	_ = json.Unmarshal(content, &manifest) // There is none if init failed, or found no module block.
	dirs := map[string]string{}
	for _, m := range manifest.Modules {
		dirs[m.Key] = m.Dir
	}
	return dirs
}

// config counts and parses the files that the engine loads from a directory.
func (s *scan) config(dir string) *partial.Config {
	if config, ok := s.configs[dir]; ok {
		return config
	}
	config := &partial.Config{}
	s.configs[dir] = config
	extensions := []string{".tf", ".tf.json"}
	if s.job.Binary != engine.Terraform {
		extensions = append(extensions, ".tofu", ".tofu.json")
	}
	for _, extension := range extensions {
		// The engines pass over hidden files.
		s.search(dir, "[^.]*"+extension)
	}
	for _, entry := range s.entries(dir) {
		name := entry.Name()
		// A .tf file that a .tofu file hides is read all the same, since older versions of OpenTofu load it.
		if !tfmodule.IsLoaded(name, s.job.Binary != engine.Terraform) || entry.IsDir() {
			continue
		}
		src, ok := s.read(s.follow(dir, name).place, maxFile)
		file, err := partial.Parse(name, src)
		config.Add(file)
		if (!ok || err != nil) && !s.failed {
			// The engine has read what Furrow cannot, and it may look for any file.
			s.addAnyNewFile()
		}
	}
	return config
}
