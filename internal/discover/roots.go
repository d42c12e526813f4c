package discover

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/backend"
)

var (
	// exampleDir matches the directories that hold examples or tests.
	exampleDir = regexp.MustCompile(`(?i)^_*(examples|samples|tests|testdata|(test[-_]?)?fixtures|terratest)_*$`)
	// ambiguousDir matches those that may just as well be an environment or an account.
	ambiguousDir = regexp.MustCompile(`(?i)^_*(test|testing|example|sample|fixture)$`)
	// placeholder matches what a script replaces in a template, such as $name, {{name}} or <name>.
	placeholder = regexp.MustCompile(`\$[A-Za-z_]{2}|\{\{|<[A-Za-z_ -]+>|__[A-Z_]+__`)
)

// findRoots returns the modules that somebody applies, and counts the wanted modules of each sort.
func (c *checkout) findRoots(projects map[string][]environment, counts *Result) (roots []*module) {
	called, tested := c.calledModules()
	for _, m := range c.sortedModules() {
		count := &counts.Shared
		switch {
		case c.wrapped[m.dir]:
			continue
		case len(projects[m.dir]) > 0:
			count = &counts.Roots
		case c.isExample(m):
			count = &counts.Examples
		case called[m] != "" && backend.IsOwn(m.backendKind()):
			c.note(m.backend.where, "This module has a backend, but %s calls it, so there is no document. "+
				"If it is also applied by itself, write a Workspace for it.", called[m])
		case called[m] != "" || tested[m] && !c.keepsState(m) || c.wrappedCalls[m.dir] && !backend.IsOwn(m.backendKind()):
		case c.onlyLinkedTo(m):
		case isTemplate(m):
			count = &counts.Examples
			c.note(m.backend.where, "The backend has a placeholder, so this is taken for a template, and has no document.")
		default:
			count = &counts.Roots
		}
		if count == &counts.Roots {
			roots = append(roots, m)
		}
		if c.wanted(m.dir) {
			*count++
		}
	}
	return roots
}

// calledModules returns a caller of each module that is called, and apart from them, those that examples or tests call.
func (c *checkout) calledModules() (called map[*module]string, tested map[*module]bool) {
	called, tested = map[*module]string{}, map[*module]bool{}
	for _, m := range c.sortedModules() {
		example := c.isExample(m)
		for _, call := range sortedBlocks(m.calls) {
			address := newScope(m, nil, "").text(call.arguments["source"])
			child := c.callee(m.dir, address)
			// Teams pin their own modules by calling them through the repository's URL.
			if pinned := c.modules[path.Clean(subdirOf(address))]; child == nil && pinned != nil && !c.keepsState(pinned) {
				child = pinned
			}
			switch {
			case child == nil || child == m:
			case example:
				tested[child] = true
			case called[child] == "":
				called[child] = call.where
			}
		}
	}
	return called, tested
}

// onlyLinkedTo reports whether a directory is no module, but holds files that modules include by links.
func (c *checkout) onlyLinkedTo(m *module) bool {
	return m.backend == nil && !slices.ContainsFunc(m.files, func(file string) bool { return !c.linked[file] })
}

// keepsState reports whether a module shows any sign of having a state.
func (c *checkout) keepsState(m *module) bool {
	return m.backend != nil || c.exists(path.Join(m.dir, localStateFile)) || c.exists(path.Join(m.dir, localWorkspaces))
}

// isExample reports whether a module is an example or a test. Whatever holds the wanted directory is neither.
func (c *checkout) isExample(m *module) bool {
	return slices.ContainsFunc(upwards(m.dir), func(dir string) bool {
		name := path.Base(dir)
		switch {
		case holds(dir, c.within):
			return false
		case ambiguousDir.MatchString(name):
			return !c.isEnvironment(dir, m)
		}
		return exampleDir.MatchString(name)
	})
}

// isEnvironment reports whether a directory with a name such as test is an environment, given a module in it.
func (c *checkout) isEnvironment(dir string, m *module) bool {
	parent := path.Dir(dir)
	if environmentsDir.MatchString(path.Base(parent)) {
		return true
	}
	siblings, _ := os.ReadDir(c.absolute(parent)) // The walk has reported a directory that cannot be listed.
	for _, sibling := range siblings {
		if sibling.IsDir() && environmentName.MatchString(sibling.Name()) && !ambiguousDir.MatchString(sibling.Name()) {
			return true
		}
	}
	remoteState := m.backend != nil && m.backend.kind != "local"
	return remoteState && strings.HasPrefix(strings.ToLower(path.Base(dir)), "test") && c.modules[parent] == nil
}

func isTemplate(m *module) bool {
	if m.backend == nil {
		return false
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(m.backend.arguments)), func(name string) bool {
		return slices.Contains(locatingArguments, name) && placeholder.MatchString(constantText(m.backend.arguments[name]))
	}) && strings.Contains(strings.ToLower(m.dir), "template")
}
