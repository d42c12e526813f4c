package planjson

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// undone lists what was changed outside the engine, and what the plan would put back.
func (p evidencePlan) undone(m *mask.Masker) []run.Change {
	planned := map[string]evidenceChange{}
	for _, r := range p.Changes {
		if r.Deposed == "" {
			planned[r.Address] = r
		}
	}
	var undone []run.Change
	for _, drifted := range p.Drift {
		next := planned[drifted.Address].Change
		creates := slices.Contains(next.Actions, "create")
		if drifted.Mode != "managed" || !creates && !slices.Contains(next.Actions, "update") {
			continue
		}
		change := run.Change{Address: m.Text(drifted.Address), Action: run.Create}
		if slices.Contains(drifted.Change.Actions, "delete") {
			undone = append(undone, change)
			continue
		}
		values := history{
			stored:  decoded(drifted.Change.Before),
			actual:  decoded(drifted.Change.After),
			planned: decoded(next.After),
			unknown: decoded(next.AfterUnknown),
		}
		change.Action = run.Update
		for _, path := range values.reverted(nil) {
			change.Attributes = append(change.Attributes, run.AttributeChange{Path: m.Text(path)})
		}
		if len(change.Attributes) > 0 {
			undone = append(undone, change)
		}
	}
	return undone
}

func decoded(raw json.RawMessage) any {
	var value any
	_ = decode(raw, &value) // It is part of a document that has been read, or is absent.
	return value
}

// history is one value as the state has it, as it really is, and as the plan would make it.
// Only a provider knows its shape.
type history struct{ stored, actual, planned, unknown any }

// reverted returns the paths at which the plan puts back what the state has.
// A value that the code itself changes is an edit, and is not among them.
func (h history) reverted(path []string) []string {
	if h.unknown == true || alike(h.stored, h.actual) || alike(h.actual, h.planned) {
		return nil
	}
	stored, storedIsMap := h.stored.(map[string]any)
	actual, actualIsMap := h.actual.(map[string]any)
	if storedIsMap || actualIsMap {
		planned, _ := h.planned.(map[string]any)
		unknown, _ := h.unknown.(map[string]any)
		keys := slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(actual))
		slices.Sort(keys)
		var paths []string
		for _, key := range slices.Compact(keys) {
			inner := history{stored[key], actual[key], planned[key], unknown[key]}
			paths = append(paths, inner.reverted(append(slices.Clip(path), key))...)
		}
		return paths
	}
	_, storedIsList := h.stored.([]any)
	_, actualIsList := h.actual.([]any)
	if storedIsList || actualIsList {
		return h.revertedInList(path)
	}
	if alike(h.stored, h.planned) || h.revertedInJSON() {
		return []string{strings.Join(path, ".")}
	}
	return nil
}

func (h history) revertedInList(path []string) []string {
	stored, _ := h.stored.([]any)
	actual, _ := h.actual.([]any)
	planned, _ := h.planned.([]any)
	unknown, _ := h.unknown.([]any)
	// A nested block appears as a list with one element.
	if len(stored) == 1 && len(actual) == 1 && len(planned) == 1 {
		inner := history{stored: stored[0], actual: actual[0], planned: planned[0]}
		if len(unknown) == 1 {
			inner.unknown = unknown[0]
		}
		return inner.reverted(append(slices.Clip(path), "0"))
	}
	holds := func(list []any, item any) bool {
		return slices.ContainsFunc(list, func(other any) bool { return alike(other, item) })
	}
	takenAway := slices.ContainsFunc(actual, func(item any) bool { return !holds(stored, item) && !holds(planned, item) })
	putBack := slices.ContainsFunc(stored, func(item any) bool { return !holds(actual, item) && holds(planned, item) })
	if takenAway || putBack || alike(h.stored, h.planned) {
		return []string{strings.Join(path, ".")}
	}
	return nil
}

// revertedInJSON looks into a policy or the like, which a provider may store in another spelling than the code's.
func (h history) revertedInJSON() bool {
	var documents [3]any
	for i, value := range []any{h.stored, h.actual, h.planned} {
		text, _ := value.(string)
		if !strings.HasPrefix(text, "{") || decode([]byte(text), &documents[i]) != nil {
			return false
		}
	}
	return len(history{stored: documents[0], actual: documents[1], planned: documents[2]}.reverted(nil)) > 0
}

// alike compares two values, and treats null and empty as equal, since providers swap them at their first refresh.
func alike(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		if b, ok := b.(map[string]any); ok {
			return alikeMaps(a, b)
		}
	case []any:
		if b, ok := b.([]any); ok {
			return slices.EqualFunc(a, b, alike)
		}
	}
	return vacant(a) && vacant(b) || reflect.DeepEqual(a, b)
}

func alikeMaps(a, b map[string]any) bool {
	for key, value := range a {
		if !alike(value, b[key]) {
			return false
		}
	}
	for key, value := range b {
		if _, compared := a[key]; !compared && !vacant(value) {
			return false
		}
	}
	return true
}

func vacant(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == false || value == json.Number("0")
}
