package discover

import (
	"cmp"
	"path"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/shortlist"
)

// workspaces returns one for each environment of each root, with its state and variables, but no name yet.
func (c *checkout) workspaces(roots []*module, projects map[string][]environment, objects []string) (all []*Workspace) {
	for _, root := range roots {
		envs := projects[root.dir]
		if len(envs) == 0 {
			envs = c.separateStates(root, c.environments(root, roots))
		}
		for _, env := range envs {
			w := c.newWorkspace(root, env)
			if len(projects) > 0 && env.project == nil {
				w.note(root.dir, "No project in %s runs this root. If nobody applies it, delete its document.", atlantisFile)
			}
			all = append(all, w)
		}
	}
	return c.withCLIWorkspaces(all, objects)
}

func (c *checkout) newWorkspace(root *module, env environment) *Workspace {
	w := &Workspace{root: root, env: env}
	for _, m := range c.family(root) {
		w.Notes = append(w.Notes, m.notes...)
	}
	for _, f := range slices.Concat(env.varFiles, env.backendFiles) {
		if f.problem != nil {
			w.Notes = append(w.Notes, *f.problem)
		}
	}
	w.Spec.VarFiles = pathsFrom(root.dir, env.varFiles)
	if env.cliWorkspace != backend.DefaultWorkspace {
		w.Spec.TerraformWorkspace = env.cliWorkspace
	}
	c.placeState(w)
	if env.project != nil {
		env.project.fillIn(w, c.family(root))
	}
	values := c.variables(root, env)
	if missing := missingVariables(root, values); len(missing) > 0 {
		const most = 8
		w.note(root.dir, "No file gives a value for %s. Add spec.vars or spec.varsFrom, or use `furrow var set`.",
			shortlist.Join(missing, most))
	}
	w.reads = c.stateReads(root.dir, newScope(root, values, cmp.Or(w.Spec.TerraformWorkspace, backend.DefaultWorkspace)))
	return w
}

func pathsFrom(dir string, files []*settingsFile) (paths []string) {
	for _, f := range files {
		paths = append(paths, relativePath(dir, f.path))
	}
	return paths
}

// expectsCLIWorkspaces reports whether a root is written to be run in several CLI workspaces.
func (c *checkout) expectsCLIWorkspaces(root *module) bool {
	return c.usesWorkspace(root) || root.backend != nil && root.backend.arguments["workspace_key_prefix"] != nil
}

// separateStates gives a CLI workspace to each environment whose state nothing else tells from the others'.
func (c *checkout) separateStates(root *module, envs []environment) []environment {
	places, count := make([]string, len(envs)), map[string]int{}
	for i, env := range envs {
		places[i] = locationOf(root.backendKind(), c.backendSettings(root, env), "", root.dir)
		count[places[i]]++
	}
	for i, env := range envs {
		local := c.exists(path.Join(root.dir, localWorkspaces, env.name))
		// An environment with a backend file of its own has said where its state is.
		placed := slices.ContainsFunc(env.backendFiles, func(f *settingsFile) bool {
			return slices.ContainsFunc(envs, func(other environment) bool { return !slices.Contains(other.backendFiles, f) })
		})
		shares := count[places[i]] > 1 && places[i] != "" && !placed
		if env.name != "" && !isRemote(root.backendKind()) && (local || shares || !placed && c.expectsCLIWorkspaces(root)) {
			envs[i].cliWorkspace = env.name
		}
	}
	return envs
}

// withholdSharedStates withholds all the workspaces that would use one state, since nothing says whose it is.
func withholdSharedStates(all []*Workspace) {
	users := map[string][]string{}
	for _, w := range all {
		users[w.place] = append(users[w.place], w.Name)
	}
	for _, w := range all {
		if w.place == "" || len(users[w.place]) == 1 {
			continue
		}
		const most = 3
		others := slices.DeleteFunc(slices.Clone(users[w.place]), func(name string) bool { return name == w.Name })
		w.Withheld = true
		w.note(w.stateDeclaredAt(), "%s would share the state %s with %s, so its document is commented out. "+
			"Give each its own, with spec.backendConfig or spec.terraformWorkspace.",
			w.Name, w.place, shortlist.Join(others, most))
	}
}
