package discover

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/workspace"
)

// maxModuleInstances bounds the search for readers, since calls can nest and repeat without end.
const maxModuleInstances = 2000

// stateRead is a data source's read of another state.
type stateRead struct {
	// where is the block's file and line.
	where string
	// place is empty if only a plan can tell.
	place string
}

// stateReads returns the states that a root reads, by itself or through the local modules that it calls.
func (c *checkout) stateReads(dir string, root *scope) (reads []stateRead) {
	queue := []*scope{root}
	for i := 0; i < min(len(queue), maxModuleInstances); i++ {
		s := queue[i]
		for _, reader := range sortedBlocks(s.module.readers) {
			for _, instance := range s.instances(reader) {
				reads = append(reads, stateRead{where: reader.where, place: placeRead(instance, reader, dir)})
			}
		}
		for _, call := range sortedBlocks(s.module.calls) {
			child := c.callee(s.module.dir, s.text(call.arguments["source"]))
			if child == nil || len(queue) > maxModuleInstances || !c.readsState(child) {
				continue
			}
			for _, instance := range s.instances(call) {
				given := map[string]cty.Value{}
				for name, expr := range call.arguments {
					given[name] = instance.value(expr)
				}
				queue = append(queue, newScope(child, given, s.workspace))
			}
		}
	}
	return reads
}

func (c *checkout) readsState(m *module) bool {
	return slices.ContainsFunc(c.family(m), func(m *module) bool { return len(m.readers) > 0 })
}

func placeRead(s *scope, reader *block, dir string) string {
	cliWorkspace := s.value(reader.arguments["workspace"])
	name, _ := textOf(cliWorkspace)
	kind := s.text(reader.arguments["backend"])
	config := s.value(reader.arguments["config"])
	switch {
	case reader.kind == "tfe_outputs":
		return remoteLocation(s.text(reader.arguments["organization"]), name)
	case kind == "" || !cliWorkspace.IsKnown() || !config.IsKnown():
		return ""
	}
	settings := attributesOf(config)
	for inner, value := range attributesOf(settings["workspaces"]) {
		settings["workspaces."+inner] = value
	}
	return locationOf(kind, settings, name, dir)
}

func attributesOf(value cty.Value) backendSettings {
	settings := backendSettings{}
	if value == cty.NilVal || !value.IsKnown() || value.IsNull() {
		return settings
	}
	if value.Type().IsObjectType() || value.Type().IsMapType() {
		maps.Copy(settings, value.AsValueMap())
	}
	maps.DeleteFunc(settings, func(_ string, v cty.Value) bool { return v.IsNull() })
	return settings
}

// dependency is one workspace's need of another, with the file and line that show it.
type dependency struct {
	on    *Workspace
	where string
}

// linkDependencies fills in dependsOn and shareState. Of all the workspaces, only the wanted ones get documents.
func linkDependencies(wanted, all []*Workspace) {
	needs := map[*Workspace][]dependency{}
	for _, w := range wanted {
		for _, d := range slices.Concat(w.readDependencies(all), w.projectDependencies(all)) {
			switch {
			case d.on == w:
			case d.on.Withheld || !slices.Contains(wanted, d.on):
				w.note(d.where, "This needs %s, which has no document yet. Add it to spec.dependsOn once it has.", d.on.Name)
			default:
				needs[w] = append(needs[w], d)
			}
		}
	}
	for _, w := range wanted {
		for _, d := range needs[w] {
			if way := wayTo(needs, d.on, w, map[*Workspace]bool{}); way != nil {
				w.note(d.where, "This is part of a cycle, %s -> %s, so it is not in spec.dependsOn. "+
					"Add the dependencies that should decide the order.", w.Name, strings.Join(way, " -> "))
			} else {
				w.Spec.DependsOn = append(w.Spec.DependsOn, d.on.Name)
			}
		}
		slices.Sort(w.Spec.DependsOn)
		w.Spec.DependsOn = slices.Compact(w.Spec.DependsOn)
	}
}

// wayTo returns the names on a chain of dependencies between two workspaces, or nil if there is none.
func wayTo(needs map[*Workspace][]dependency, from, to *Workspace, seen map[*Workspace]bool) []string {
	if from == to {
		return []string{to.Name}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, d := range needs[from] {
		if way := wayTo(needs, d.on, to, seen); way != nil {
			return append([]string{from.Name}, way...)
		}
	}
	return nil
}

func (w *Workspace) readDependencies(all []*Workspace) (found []dependency) {
	for _, read := range w.reads {
		writers := slices.DeleteFunc(slices.Clone(all), func(other *Workspace) bool {
			return cmp.Or(other.place, other.usualPlace) != read.place
		})
		switch {
		case read.place == "":
			w.note(read.where, "Only a plan can tell which state this reads. Add its workspace to spec.dependsOn.")
		case len(writers) != 1:
			w.note(read.where, "This reads %s, which is not the state of any one workspace here, so there is no dependency.",
				read.place)
		default:
			found = append(found, dependency{on: writers[0], where: read.where})
			w.shareHostedState(writers[0], read)
		}
	}
	return found
}

// shareHostedState lets w go on reading a state that moves into Furrow.
func (w *Workspace) shareHostedState(writer *Workspace, read stateRead) {
	if writer.Spec.Backend == workspace.ModuleBackend || writer == w {
		return
	}
	w.note(read.where, "Furrow will host the state that this reads. Once it does, read it there with the remote backend, "+
		"or take its outputs with spec.varsFrom.")
	if writer.place == "" {
		w.Remarks = append(w.Remarks, "Only the likeness of the names says that "+read.place+" is "+writer.Name+".")
	}
	if writer.Spec.ShareState == nil {
		writer.Spec.ShareState = &workspace.Sharing{}
	}
	readers := &writer.Spec.ShareState.Workspaces
	if !w.Withheld && !slices.Contains(*readers, w.Name) && len(*readers) < workspace.MaxConsumers {
		*readers = append(*readers, w.Name)
	}
}

func (w *Workspace) projectDependencies(all []*Workspace) (found []dependency) {
	if w.env.project == nil {
		return nil
	}
	for _, entry := range w.env.project.dependsOn {
		i := slices.IndexFunc(all, func(other *Workspace) bool {
			return other.env.project != nil && other.env.project.name == entry.Text
		})
		if i < 0 || entry.Text == "" {
			w.note(entry.String(), "No project with a document is named %q, so there is no dependency.", entry.Text)
			continue
		}
		found = append(found, dependency{on: all[i], where: entry.String()})
	}
	return found
}
