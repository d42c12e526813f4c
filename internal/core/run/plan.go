package run

import (
	"slices"
	"strings"
)

// Action is what a plan does to a resource instance or an output.
type Action string

// The actions. Import and Move are used only when the object itself does not change.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Import  Action = "import"
	Move    Action = "move"
	Forget  Action = "forget"
)

// These occur only in Plan.Asides.
const (
	// Read is a data source that is read during the apply.
	Read Action = "read"
	// Invoke is a provider's action that the apply runs.
	Invoke Action = "invoke"
	// ChangedOutside and DeletedOutside are what the engine found when it refreshed a resource.
	ChangedOutside Action = "changed_outside"
	DeletedOutside Action = "deleted_outside"
)

// Words returns the action as it is written in a sentence.
func (a Action) Words() string { return strings.ReplaceAll(string(a), "_", " ") }

// Outside reports whether the action has already happened, without the engine.
func (a Action) Outside() bool { return a == ChangedOutside || a == DeletedOutside }

// Change is one planned change. Outputs have the address output.NAME.
type Change struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Attributes lists every attribute that an update or a replacement changes to a known value,
	// or that forces the replacement. Patterns of sync.ignore are matched against them.
	Attributes []AttributeChange `json:"attributes,omitempty"`

	// Steps are the two halves of a replacement, in order: Create, and either Delete or Forget.
	Steps []Action `json:"steps,omitempty"`
	// Reason is the engine's word for why it chose the action, such as replace_because_tainted.
	Reason string `json:"reason,omitempty"`
	// MovedFrom is the address that the object had before.
	MovedFrom string `json:"movedFrom,omitempty"`
	// ImportedFrom is the ID or identity of the object, if the plan imports it.
	ImportedFrom string `json:"importedFrom,omitempty"`

	// Diff is the change as people read it, and OmittedLines counts the lines that Abridge left out of it.
	Diff         []DiffLine `json:"diff,omitempty"`
	OmittedLines int        `json:"omittedLines,omitempty"`
}

// AttributeChange is safe to show: its values are shortened JSON text, with secrets masked.
type AttributeChange struct {
	// Path has a dot before each key and index, as in tags.Name or ingress.0.port.
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Plan is what a plan would do.
type Plan struct {
	// HasChanges is the engine's own verdict, from -detailed-exitcode.
	HasChanges bool   `json:"hasChanges"`
	Counts     Counts `json:"counts"`
	// Changes leaves out no-ops and reads of data sources.
	Changes []Change `json:"changes,omitempty"`
	// Asides are what the engine shows beside the changes: data sources that it reads and actions that it
	// invokes during the apply, and what has changed outside. They are never drift, and need no repair.
	Asides []Change `json:"asides,omitempty"`
}

// OutputPrefix begins the address of a change to an output.
const OutputPrefix = "output."

// IsOutput reports whether the change is to an output.
func (c Change) IsOutput() bool { return strings.HasPrefix(c.Address, OutputPrefix) }

// Destroys reports whether the change destroys a real object.
func (c Change) Destroys() bool {
	replaces := c.Action == Replace && !slices.Contains(c.Steps, Forget)
	return (replaces || c.Action == Delete) && !c.IsOutput()
}

var actionSigns = map[Action]string{
	Create: "+", Update: "~", Replace: "±", Delete: "-", Forget: ".", Read: "<=", ChangedOutside: "~", DeletedOutside: "-",
}

// Sign returns the engines' symbol for the change, such as "+/-". An import or a move has none.
func (c Change) Sign() string {
	if len(c.Steps) == 2 {
		return actionSigns[c.Steps[0]] + "/" + actionSigns[c.Steps[1]]
	}
	return actionSigns[c.Action]
}

// Warning returns what someone who approves the change might not expect of it, or "".
func (c Change) Warning() string {
	if c.ImportedFrom != "" && c.Destroys() {
		return "This will destroy the imported resource."
	}
	return ""
}

// Notes explains, in whole sentences, what the change's diff does not.
func (c Change) Notes() []string {
	notes := []string{reasonWords(c.Reason)}
	if c.MovedFrom != "" {
		notes = append(notes, "Moved from "+c.MovedFrom+".")
	}
	if c.ImportedFrom != "" {
		notes = append(notes, "Imported from "+c.ImportedFrom+".")
	}
	switch {
	case c.Action == Forget:
		notes = append(notes, "It leaves the state, but is not destroyed.")
	case slices.Contains(c.Steps, Forget):
		notes = append(notes, "The old object leaves the state, but is not destroyed.")
	case slices.Equal(c.Steps, []Action{Create, Delete}):
		notes = append(notes, "The new object is created before the old one is destroyed.")
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func reasonWords(reason string) string {
	switch reason {
	case "", "replace_because_cannot_update":
		return ""
	case "replace_because_tainted":
		return "It is tainted, so it must be replaced."
	case "replace_by_request":
		return "Its replacement was asked for."
	case "replace_by_triggers":
		return "Something in its replace_triggered_by changes."
	case "delete_because_no_resource_config":
		return "It is no longer in the configuration."
	case "delete_because_no_module":
		return "Its module is no longer in the configuration."
	case "delete_because_no_move_target":
		return "It was moved to an address that is not in the configuration."
	case "delete_because_count_index", "delete_because_each_key", "delete_because_wrong_repetition":
		return "Its key is no longer in the block's count or for_each."
	case "read_because_config_unknown":
		return "It is read during the apply, because its configuration has values that are not known yet."
	case "read_because_dependency_pending":
		return "It is read during the apply, because it depends on something that changes."
	case "read_because_check_nested":
		return "It is read again during the apply, for its check block."
	}
	return "The engine's reason: " + strings.ReplaceAll(reason, "_", " ") + "."
}
