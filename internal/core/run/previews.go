package run

import (
	"encoding/json"
	"maps"
)

// OfPreview reports whether the run plans a workspace as a preview's change would leave it.
func (r *Run) OfPreview() bool { return r.Origin == FromPreview }

// UseCodeOf gives the inputs the code of others, but for the files that a spec adds.
func (in *Inputs) UseCodeOf(other Inputs) {
	in.Archive = other.Archive
	in.Subdir = other.Subdir
	in.Revision = other.Revision
	in.Commit = other.Commit
	in.Identity = other.Identity
	in.Context = other.Context
}

// WithUnknownVars returns the inputs with some value in each variable that a preview does not wholly know, for rules
// that ask which variables are given.
func (in Inputs) WithUnknownVars() Inputs {
	if in.Preview == nil {
		return in
	}
	vars := map[string]json.RawMessage{}
	maps.Copy(vars, in.Vars)
	for name := range in.Preview.Vars {
		vars[name] = json.RawMessage(`"(known after apply)"`)
	}
	in.Vars = vars
	return in
}
