package backend

import (
	"cmp"
	"fmt"
)

// DefaultWorkspace is the CLI workspace that every backend has.
const DefaultWorkspace = "default"

// Target is the place of one workspace's state. The zero Target is Furrow's own store.
type Target struct {
	// Type is the name of the engine's backend.
	Type string `json:"type,omitempty"`
	// Location names the place to people, and holds no secret.
	Location string `json:"location,omitempty"`
	// HCL is a terraform block that holds the backend block.
	HCL string `json:"hcl,omitempty"`
	// Workspace is the CLI workspace, if the spec names one.
	Workspace string `json:"workspace,omitempty"`
	// Digest is the same for all spellings of one place. Older targets have none.
	Digest string `json:"digest,omitempty"`
	// Generated says that Furrow wrote the HCL from a Profile's fields, and so may reword it for an engine.
	Generated bool `json:"generated,omitempty"`
	// FromModule says that the HCL is what init made of the module's own block and its settings.
	FromModule bool `json:"fromModule,omitempty"`
	// Lookup is set while the place is not known, because a worker has yet to read the module's block.
	Lookup *Lookup `json:"lookup,omitempty"`
}

// Hosted reports whether Furrow keeps the state, as far as is known.
func (t Target) Hosted() bool { return t.Type == "" }

func (t Target) String() string { return cmp.Or(t.Location, "Furrow") }

// Same reports whether both targets are one place.
func (t Target) Same(other Target) bool {
	if t.Digest != "" && t.Digest == other.Digest {
		return true
	}
	// A module's location may have parts masked or left out, so it proves nothing.
	if t.FromModule && other.FromModule {
		return false
	}
	return t.Location == other.Location
}

// Claim returns the key under which a workspace reserves the place, or "" for hosted state.
func (t Target) Claim() string { return cmp.Or(t.Digest, t.Location) }

// Declared returns only the fields that users chose. Fingerprints cover just these, so a field that Furrow derives, or
// that a plan discovers, never starts a run.
func (t Target) Declared() Target {
	declared := Target{Type: t.Type, Location: t.Location, HCL: t.HCL, Workspace: t.Workspace}
	if t.Lookup != nil && t.Lookup.Required {
		declared.Lookup = t.Lookup
	}
	return declared
}

// EngineWorkspace returns the value of terraform.workspace in the Furrow workspace with this name.
func (t Target) EngineWorkspace(name string) string {
	if t.Hosted() {
		return cmp.Or(t.Workspace, name)
	}
	return cmp.Or(t.Workspace, DefaultWorkspace)
}

// MovedAdvice tells the users of the named workspace that its state is not where runs would look.
func MovedAdvice(name string, from, to Target) string {
	cause := "the spec and profiles now say"
	if to.FromModule || from.FromModule {
		cause = "the module's backend, the spec and profiles now say"
	}
	return fmt.Sprintf("The state is in %s, but %s %s. Runs are stopped, since they would create everything again. "+
		"Undo the change, or copy the state with `furrow state migrate %s`, "+
		"or take what is there with `furrow state migrate %[4]s --accept`.",
		from, cause, to, name)
}
