package planjson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// Diff is every attribute that differs in one resource instance or output. It is safe to show.
type Diff struct {
	Attributes []Attribute
	// Unchanged counts the attributes that have a value and keep it.
	Unchanged int
	// Reason is the engine's word for why it chose the action, such as replace_because_tainted.
	Reason string
	// MovedFrom is the earlier address, and ImportID the object that is imported.
	MovedFrom, ImportID string
}

// Attribute is one value that differs. Before and After are whole JSON text, mask.Placeholder or
// Unknown, or empty where there is no value.
type Attribute struct {
	Path, Before, After string
	// Forces says that the difference forces a replacement.
	Forces bool
}

// Detail returns the diff of the change that Summarize lists under an address. The document is the
// output of `show -json`, or of Render.
func Detail(document []byte, address string, m *mask.Masker) (Diff, error) {
	// Of a plan with thousands of resources, only one is decoded.
	var p struct {
		Resources []struct {
			Address  string          `json:"address"`
			Previous string          `json:"previous_address"`
			Deposed  string          `json:"deposed"`
			Reason   string          `json:"action_reason"`
			Change   json.RawMessage `json:"change"`
		} `json:"resource_changes"`
		Outputs map[string]json.RawMessage `json:"output_changes"`
	}
	if err := json.Unmarshal(document, &p); err != nil {
		return Diff{}, fmt.Errorf("read the plan's JSON: %w", err)
	}
	if name, ok := strings.CutPrefix(address, run.OutputPrefix); ok && p.Outputs[name] != nil {
		return detail(p.Outputs[name], []string{"value"}, m)
	}
	for _, r := range p.Resources {
		if instanceAddress(maskAddress(r.Address, m), r.Deposed) != address {
			continue
		}
		diff, err := detail(r.Change, nil, m)
		if diff.Reason = r.Reason; r.Previous != r.Address {
			diff.MovedFrom = maskAddress(r.Previous, m)
		}
		return diff, err
	}
	return Diff{}, fault.New(fault.NotFound, "the plan does not change %s", address)
}

func instanceAddress(address, deposed string) string {
	if deposed != "" {
		address += " (deposed object " + deposed + ")"
	}
	return address
}

func detail(encoded []byte, root []string, m *mask.Masker) (Diff, error) {
	var c change
	if err := decode(encoded, &c); err != nil {
		return Diff{}, err
	}
	l := lister{differ: newDiffer(c, m)}
	before, after := c.sides()
	if l.list(root, before, after); c.Importing != nil {
		l.ImportID = m.Text(c.Importing.ID)
	}
	return l.Diff, nil
}

// lister lists every difference between two sides, where a differ looks only for the causes.
type lister struct {
	differ
	Diff
}

func (l *lister) list(path []string, before, after side) {
	unknown := anyTrue(after.unknown)
	switch {
	case !unknown && before.value == nil && after.value == nil:
	case !unknown && len(path) > 0 && reflect.DeepEqual(before.value, after.value):
		l.Unchanged++
	case before.sensitive() || after.sensitive() || after.isUnknown():
		l.note(path, before, after)
	case bothAre[map[string]any](before, after):
		for _, key := range fieldNames(before, after) {
			l.list(append(path, key), before.field(key), after.field(key))
		}
	case bothAre[[]any](before, after):
		for _, p := range pairItems(before, after) {
			index := p.after
			if index < 0 {
				index = p.before
			}
			l.list(append(path, strconv.Itoa(index)), before.item(p.before), after.item(p.after))
		}
	case len(path) > 0:
		l.note(path, before, after)
	}
}

func (l *lister) note(path []string, before, after side) {
	shown := l.show(path, before, after)
	a := Attribute{Path: shown.Path, Before: shown.Before, After: shown.After, Forces: l.forces(path)}
	// A key can be a secret too, unless it is one of the schema's own names.
	if top, below, nested := strings.Cut(a.Path, "."); nested {
		a.Path = top + "." + l.marked.Text(below)
	}
	if before.value == nil {
		a.Before = ""
	}
	if after.isUnknown() {
		a.After = Unknown
	} else if after.value == nil {
		a.After = ""
	}
	l.Attributes = append(l.Attributes, a)
}
