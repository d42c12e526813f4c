package workspace

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// Naming is what Furrow remembers of a workspace's other names.
type Naming struct {
	// First is the name that the workspace had until it was first renamed.
	First string `json:"first,omitempty"`
	// Former are the earlier names that still lead to the workspace.
	Former []string `json:"former,omitempty"`
	// LikelyFrom and LikelyTo join a new workspace to an old one with the same source and inputs,
	// whose document went as the new one's came. That is probably a rename without renamedFrom.
	LikelyFrom string `json:"likelyFrom,omitempty"`
	LikelyTo   string `json:"likelyTo,omitempty"`
}

// Rename gives the workspace another name, and keeps the old one leading to it.
func (w *Workspace) Rename(name string) {
	w.Naming.First = w.EngineName()
	w.Naming.Former = append(w.Naming.Former, w.Name)
	w.GiveUpName(name)
	w.Name = name
}

// GiveUpName stops a former name from leading to the workspace.
func (w *Workspace) GiveUpName(name string) {
	w.Naming.Former = slices.DeleteFunc(w.Naming.Former, func(former string) bool { return former == name })
}

// EngineName returns the name that the module sees, as terraform.workspace and in its environment.
// A rename leaves it alone, because modules put it in the names of their resources.
func (w *Workspace) EngineName() string { return cmp.Or(w.Naming.First, w.Name) }

// DocumentGeneration returns the metadata.generation of the workspace's document, which every edit raises.
func (w *Workspace) DocumentGeneration() int64 { return w.Generation + w.QuietEdits }

// Renames maps former names of workspaces to their present ones.
type Renames map[string]string

// One returns the present name.
func (r Renames) One(name string) string { return cmp.Or(r[name], name) }

// All returns the present names, in a new list.
func (r Renames) All(names []string) []string {
	present := slices.Clone(names)
	for i, name := range names {
		present[i] = r.One(name)
	}
	return present
}

// Spec returns a spec that calls other workspaces by their present names.
func (r Renames) Spec(s Spec) Spec {
	s.DependsOn = r.All(s.DependsOn)
	s.VarsFrom = r.refs(s.VarsFrom)
	s.Refs = r.refs(s.Refs)
	if s.ShareState != nil {
		s.ShareState = &Sharing{With: s.ShareState.With, Workspaces: r.All(s.ShareState.Workspaces)}
	}
	return s
}

func (r Renames) refs(refs map[string]Ref) map[string]Ref {
	present := maps.Clone(refs)
	for key, ref := range refs {
		ref.Workspace = r.One(ref.Workspace)
		present[key] = ref
	}
	return present
}

// Work returns a text that is equal for two specs that run the same code with the same inputs.
func (s Spec) Work() string {
	if s.Upload != nil {
		// A directory is known by its content: "." means many, and one that is renamed is still the same.
		s.Source = ""
	}
	var none Spec
	s.RenamedFrom = none.RenamedFrom
	s.SourceSecret = none.SourceSecret
	s.Engine = none.Engine
	s.Execution = none.Execution
	s.ShareState = none.ShareState
	s.DependsOn = none.DependsOn
	s.Policy = none.Policy
	s.Approval = none.Approval
	s.Timeout = none.Timeout
	s.Retry = none.Retry
	s.Sync = none.Sync
	s.Gateway = none.Gateway
	text, _ := json.Marshal(s) // A spec is stored as JSON.
	return string(text)
}
