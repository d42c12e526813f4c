package discover

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/backend"
)

// environment is one way in which a root module is run.
type environment struct {
	// name is empty if the root is run in only one way.
	name string
	// chosenName is what the team calls the workspace, if it has a name for it.
	chosenName string
	// cliWorkspace is empty if nothing has named one.
	cliWorkspace           string
	varFiles, backendFiles []*settingsFile
	// project is nil unless the environment comes from atlantis.yaml.
	project *project
}

// environments returns a root's environments, from the names of its variable and backend files. There is at least one.
func (c *checkout) environments(root *module, roots []*module) []environment {
	var shared environment
	byName := map[string]*environment{}
	add := func(f *settingsFile, name string) {
		env := &shared
		if name != "" {
			if byName[name] == nil {
				byName[name] = &environment{name: name}
			}
			env = byName[name]
		}
		if !f.backend {
			env.varFiles = append(env.varFiles, f)
		} else if root.backend != nil {
			env.backendFiles = append(env.backendFiles, f)
		}
	}
	for _, f := range c.settings {
		if name, ok := c.environmentOf(f, root, roots); ok && (!f.backend || root.backend != nil) {
			add(f, name)
		}
	}
	if len(byName) == 0 {
		for _, f := range c.commonVariables(root, shared) {
			add(f, nameBelow(path.Dir(f.path), f))
		}
	}
	if len(byName) == 0 {
		return []environment{c.withSharedBackendFile(root, shared)}
	}
	var all []environment
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		env := *byName[name]
		env.varFiles = slices.Concat(shared.varFiles, c.sharedBeside(root, env.varFiles, shared.varFiles), env.varFiles)
		env.backendFiles = slices.Concat(shared.backendFiles, env.backendFiles)
		all = append(all, c.withSharedBackendFile(root, env))
	}
	return all
}

// environmentOf says whether a file is a root's, and for which environment. An empty name means all of them.
func (c *checkout) environmentOf(f *settingsFile, root *module, roots []*module) (string, bool) {
	stem, dir := f.stem(), path.Dir(f.path)
	if asideName.MatchString(stem) || slices.ContainsFunc(upwards(dir), func(dir string) bool {
		return !holds(dir, root.dir) && exampleDir.MatchString(path.Base(dir))
	}) {
		return "", false
	}
	if owner := c.owner(f.path); owner != nil && (owner == root || !holds(owner.dir, root.dir)) {
		return nameBelow(root.dir, f), owner == root
	}
	// Files that are kept apart from the roots are named after them, so the name must be of one root only.
	base := path.Base(root.dir)
	if slices.ContainsFunc(roots, func(other *module) bool { return other != root && path.Base(other.dir) == base }) {
		return "", false
	}
	switch whole := settingsExtension.ReplaceAllString(path.Base(f.path), ""); {
	case whole == base && !settingsDir.MatchString(path.Base(dir)) && !holds(dir, root.dir):
		return path.Base(dir), true
	case whole == base:
		return "", true
	case path.Base(dir) == base:
		return nameBelow(dir, f), true
	}
	return "", false
}

// nameBelow names the environment of a file in or below dir, as prod for env/prod.tfvars or env/prod/terraform.tfvars.
func nameBelow(dir string, f *settingsFile) string {
	words := slices.DeleteFunc(strings.Split(relativePath(dir, path.Dir(f.path)), "/"), func(word string) bool {
		return word == "." || settingsDir.MatchString(word)
	})
	if stem := f.stem(); !sharedName.MatchString(stem) && !slices.Contains(words, stem) {
		words = append(words, stem)
	}
	return strings.Join(words, "-")
}

// sharedBeside returns the files such as common.tfvars that lie beside an environment's own, outside the root,
// and that set some variable which it declares.
func (c *checkout) sharedBeside(root *module, own, taken []*settingsFile) (shared []*settingsFile) {
	declared := slices.Collect(maps.Keys(root.variables))
	for _, f := range c.settings {
		beside := slices.ContainsFunc(own, func(o *settingsFile) bool { return path.Dir(o.path) == path.Dir(f.path) })
		if beside && f.setsAny(declared) && !f.backend && sharedName.MatchString(f.stem()) && c.owner(f.path) != root &&
			!slices.Contains(own, f) && !slices.Contains(taken, f) {
			shared = append(shared, f)
		}
	}
	return shared
}

// commonVariables returns the files, in a directory such as ../vars, that give a root the variables which it lacks.
func (c *checkout) commonVariables(root *module, env environment) (files []*settingsFile) {
	missing := missingVariables(root, c.variables(root, env))
	for _, above := range upwards(root.dir)[1:] {
		for _, f := range c.settings {
			dir := path.Dir(f.path)
			near := dir == above || path.Dir(dir) == above && settingsDir.MatchString(path.Base(dir))
			if near && f.setsAny(missing) && !f.backend && c.modules[dir] == nil && !asideName.MatchString(f.stem()) {
				files = append(files, f)
			}
		}
		if len(files) > 0 {
			break
		}
	}
	return files
}

// withSharedBackendFile completes a partial backend with the nearest file above the root, such as ../backend.hcl,
// that is for this environment or for all, and that has something which the block lacks.
func (c *checkout) withSharedBackendFile(root *module, env environment) environment {
	missing := backend.Missing(root.backendKind(), slices.Collect(maps.Keys(c.backendSettings(root, env))), nil)
	for _, above := range upwards(root.dir)[1:] {
		for _, f := range c.settings {
			dir := path.Dir(f.path)
			near := dir == above || path.Dir(dir) == above && settingsDir.MatchString(path.Base(dir))
			name := nameBelow(dir, f)
			fits := name == "" || name == env.name || slices.Contains(strings.Split(root.dir, "/"), name)
			if f.backend && near && fits && f.setsAny(missing) && c.modules[dir] == nil {
				env.backendFiles = slices.Concat([]*settingsFile{f}, env.backendFiles)
				return env
			}
		}
	}
	return env
}

// variables returns the values that an environment gives a root, in the engines' order of precedence.
func (c *checkout) variables(root *module, env environment) map[string]cty.Value {
	values := map[string]cty.Value{}
	entries, _ := os.ReadDir(c.absolute(root.dir)) // The walk has reported a directory that cannot be listed.
	for _, auto := range []bool{false, true} {
		for _, entry := range entries {
			if isAutomatic(entry.Name()) && strings.Contains(entry.Name(), ".auto.") == auto {
				maps.Copy(values, c.loadSettings(path.Join(root.dir, entry.Name())).values)
			}
		}
	}
	for _, f := range env.varFiles {
		maps.Copy(values, f.values)
	}
	if env.project != nil {
		for name, text := range env.project.variables {
			values[name] = cty.StringVal(text)
		}
	}
	return values
}

func missingVariables(root *module, given map[string]cty.Value) (missing []string) {
	for _, name := range slices.Sorted(maps.Keys(root.variables)) {
		if _, ok := given[name]; !ok && root.variables[name].arguments["default"] == nil {
			missing = append(missing, name)
		}
	}
	return missing
}
