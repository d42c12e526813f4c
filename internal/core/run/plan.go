package run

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

// Change is one planned change. Outputs have the address output.NAME.
type Change struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Attributes lists every attribute that an update or a replacement changes to a known value,
	// or that forces the replacement.
	Attributes []AttributeChange `json:"attributes,omitempty"`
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
}

// OutputPrefix begins the address of a change to an output.
const OutputPrefix = "output."
