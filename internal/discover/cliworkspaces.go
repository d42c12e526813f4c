package discover

import (
	"os"
	"path"
	"slices"
	"strings"

	"furrow/internal/core/backend"
)

// nameMarker stands for a CLI workspace's name in the name of a state.
const nameMarker = "\x01"

// withCLIWorkspaces adds the CLI workspaces that no file is named after: those with a local state, those in the list of
// state objects, and those that another root reads.
func (c *checkout) withCLIWorkspaces(all []*Workspace, objects []string) (result []*Workspace) {
	users := map[string]int{}
	var placesRead []string
	for _, w := range all {
		users[w.place]++
		for _, read := range w.reads {
			placesRead = append(placesRead, read.place)
		}
	}
	for _, w := range all {
		if w.env.name != "" || w.env.project != nil {
			result = append(result, w)
			continue
		}
		listed, hasDefault := c.listedStates(w, objects)
		names := slices.Concat(listed, c.statesRead(w, placesRead))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			env := w.env
			env.name = name
			env.cliWorkspace = name
			if other := c.newWorkspace(w.root, env); users[other.place] == 0 {
				result = append(result, other)
			}
		}
		// Roots that only their workspace_key_prefix keeps apart have the same default object, which is none of theirs.
		sure := hasDefault && users[w.place] == 1
		if len(listed) == 0 && !sure && backend.IsOwn(w.root.backendKind()) && c.expectsCLIWorkspaces(w.root) {
			w.note(w.root.backend.where, "This root is written for CLI workspaces, whose names only its backend knows. "+
				"Give --state-list, or copy the document for each name that `workspace list` prints, as spec.terraformWorkspace.")
		}
		if len(listed) == 0 || sure {
			result = append(result, w)
		}
	}
	return result
}

// listedStates returns the names of a root's CLI workspaces that have a local state or a listed object.
// The default workspace is reported apart.
func (c *checkout) listedStates(w *Workspace, objects []string) (names []string, hasDefault bool) {
	switch kind := w.root.backendKind(); {
	case w.place == "":
	case kind == "" || kind == "local":
		entries, _ := os.ReadDir(c.absolute(path.Join(w.root.dir, localWorkspaces))) // Most roots have none.
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return names, c.exists(strings.TrimPrefix(w.place, localScheme))
	case kind == "s3" || kind == "gcs" || kind == "azurerm":
		settings := c.backendSettings(w.root, w.env).texts()
		names = namesIn(objects, backend.ObjectName(kind, settings, nameMarker))
		return names, slices.Contains(objects, backend.ObjectName(kind, settings, ""))
	}
	return nil, false
}

// statesRead returns the names of a root's CLI workspaces that are among the places that other roots read.
func (c *checkout) statesRead(w *Workspace, places []string) []string {
	kind := w.root.backendKind()
	if !backend.IsOwn(kind) || w.place == "" {
		return nil
	}
	return namesIn(places, locationOf(kind, c.backendSettings(w.root, w.env), nameMarker, w.root.dir))
}

// namesIn returns what stands in the place of the pattern's marker, in each of the states that match it.
func namesIn(states []string, pattern string) (names []string) {
	before, after, marked := strings.Cut(pattern, nameMarker)
	for _, state := range states {
		rest, begins := strings.CutPrefix(state, before)
		name, ends := strings.CutSuffix(rest, after)
		if marked && begins && ends && name != "" && name != backend.DefaultWorkspace && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return names
}
