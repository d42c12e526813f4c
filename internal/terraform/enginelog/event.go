// Package enginelog reads what tofu and terraform print, as -no-color text or as -json lines.
// It masks nothing but outputs marked sensitive: mask each line before giving it to this package,
// which wraps and shortens text and so could split a secret.
package enginelog

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Type says what an Event reports.
type Type string

// The types that carry more than a message, or that the CLIs do not print.
const (
	TypeVersion           Type = "version"
	TypeChangeSummary     Type = "change_summary"
	TypeOutputs           Type = "outputs"
	TypeApplyStart        Type = "apply_start"
	TypeApplyComplete     Type = "apply_complete"
	TypeApplyErrored      Type = "apply_errored"
	TypeProvisionStart    Type = "provision_start"
	TypeProvisionComplete Type = "provision_complete"
	TypeProvisionErrored  Type = "provision_errored"
	TypeRefreshComplete   Type = "refresh_complete"
)

// Event is one -json line.
type Event struct {
	Type    Type   `json:"type"`
	Level   string `json:"@level"`
	Message string `json:"@message"`

	Hook       *Hook             `json:"hook"`
	Diagnostic *Diagnostic       `json:"diagnostic"`
	Outputs    map[string]Output `json:"outputs"`
}

// Hook tells of progress on one resource instance.
type Hook struct {
	Resource struct {
		Address string `json:"addr"`
	} `json:"resource"`
	// Action is the engine's word for the step, such as create or read. Actions that a
	// configuration invokes have an object here, which is ignored.
	Action Word `json:"action"`
	// IDKey is the attribute by which the engine names the object, if it has one, and IDValue its value.
	IDKey   Word `json:"id_key"`
	IDValue Word `json:"id_value"`
}

// Word is a JSON string, or "" where the JSON is something else.
type Word string

// UnmarshalJSON implements json.Unmarshaler.
func (w *Word) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		return nil
	}
	if err := json.Unmarshal(data, (*string)(w)); err != nil {
		return fmt.Errorf("decode a word of an event: %w", err)
	}
	return nil
}

// Output is a root module's output. A plan gives it no type or value.
type Output struct {
	Sensitive bool            `json:"sensitive"`
	Type      json.RawMessage `json:"type,omitempty"`
	Value     json.RawMessage `json:"value,omitempty"`
}

// Diagnostic is an error or a warning.
type Diagnostic struct {
	// Severity is "error" or "warning".
	Severity string   `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	Address  string   `json:"address"`
	Range    *Range   `json:"range"`
	Snippet  *Snippet `json:"snippet"`
}

// Range is where in the configuration a Diagnostic points.
type Range struct {
	Filename string `json:"filename"`
	Start    struct {
		Line int `json:"line"`
	} `json:"start"`
}

// Snippet is the code that a Diagnostic points at, and what its references stood for.
type Snippet struct {
	Context   string `json:"context"`
	Code      string `json:"code"`
	StartLine int    `json:"start_line"`
	Values    []struct {
		Traversal string `json:"traversal"`
		Statement string `json:"statement"`
	} `json:"values"`
}

// Parse reads a -json line. It returns false for any other line, JSON or not.
func Parse(line []byte) (Event, bool) {
	var e Event
	if !bytes.HasPrefix(line, []byte("{")) || !bytes.Contains(line, []byte(`"@message"`)) ||
		json.Unmarshal(line, &e) != nil {
		return Event{}, false
	}
	return e, true
}
