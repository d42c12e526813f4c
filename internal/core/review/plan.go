// Package review decides whether a real plan is the one that a pull request's preview showed. It never sees a value of
// a plan, but only keyed digests. The JSON names of its types are stored.
package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
)

// Plan is what a plan does, by the digests of its addresses. An address may hold a secret.
type Plan map[string]Change

// Change is what a plan does to a resource instance or an output, or one of the providers' actions that it invokes.
type Change struct {
	// Address is for people, and has its secrets masked.
	Address string `json:"address"`
	// Action is empty if the object itself stays as it is. Steps are the halves of a replacement, in order.
	Action run.Action   `json:"action,omitempty"`
	Steps  []run.Action `json:"steps,omitempty"`
	// MovedFrom and ImportedFrom are digests.
	MovedFrom    string `json:"movedFrom,omitempty"`
	ImportedFrom string `json:"importedFrom,omitempty"`
	// ForcedByUnknown says that only values which are not known yet force a replacement.
	ForcedByUnknown bool `json:"forcedByUnknown,omitempty"`
	// Triggered says that the change of another resource causes this one.
	Triggered bool `json:"triggered,omitempty"`
	// Before and After are by attribute. An output has the one attribute OutputValue.
	Before map[string]Value `json:"before,omitempty"`
	After  map[string]Value `json:"after,omitempty"`
}

// OutputValue is the attribute that holds an output's value.
const OutputValue = "value"

// Pruned returns as little of a preview's plan as Compare needs.
func (p Plan) Pruned() Plan {
	pruned := Plan{}
	for key, c := range p {
		c.Before = prunedAll(c.Before)
		c.After = prunedAll(c.After)
		pruned[key] = c
	}
	return pruned
}

func (c Change) idle() bool { return c.Action == "" && c.MovedFrom == "" && c.ImportedFrom == "" }

func (c Change) hasUnknown() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.After)), func(v Value) bool { return !v.known() })
}

// shrinksTo reports whether the action is caused by an unknown, and the actual one is what is left of it.
func (c Change) shrinksTo(actual Change) bool {
	switch c.Action {
	case run.Update:
		return c.hasUnknown() && actual.Action == ""
	case run.Replace:
		return c.ForcedByUnknown && actual.isLessThanReplace()
	case run.Create:
		// An output whose value turns out to be null is never made.
		return strings.HasPrefix(c.Address, run.OutputPrefix) && c.After[OutputValue].Unknown && actual.Action == ""
	}
	return false
}

func (c Change) isLessThanReplace() bool { return c.Action == "" || c.Action == run.Update }

func (c Change) words() string {
	if len(c.Steps) == 2 {
		return fmt.Sprintf("replace (%s, then %s)", c.Steps[0], c.Steps[1])
	}
	switch {
	case c.Action != "":
		return c.Action.Words()
	case c.ImportedFrom != "":
		return run.Import.Words()
	case c.MovedFrom != "":
		return run.Move.Words()
	}
	return "no change"
}

// comparePlans says how the actual plan differs, by address. It must have the idle objects that the preview changes.
func comparePlans(previewed, actual Plan) (differences []string) {
	anyShrinks := false
	for key, c := range previewed {
		anyShrinks = anyShrinks || c.shrinksTo(actual[key])
	}
	for key, c := range actual {
		if _, shown := previewed[key]; !shown && !c.idle() {
			differences = append(differences, c.Address+": "+c.words()+", which the preview did not have.")
		}
	}
	for key, c := range previewed {
		if difference := compareChanges(c, actual[key], anyShrinks); difference != "" {
			differences = append(differences, c.Address+": "+difference+".")
		}
	}
	slices.Sort(differences)
	return differences
}

// compareChanges returns "" if the changes agree. anyShrinks says that some other action of the preview has shrunk.
func compareChanges(previewed, actual Change, anyShrinks bool) string {
	sameAction := previewed.Action == actual.Action && slices.Equal(previewed.Steps, actual.Steps)
	untriggered := previewed.Triggered && anyShrinks && actual.isLessThanReplace()
	switch {
	case previewed.idle() && actual.idle():
		return ""
	case !sameAction && !untriggered && !previewed.shrinksTo(actual):
		return actual.words() + ", where the preview had " + previewed.words()
	case previewed.MovedFrom != actual.MovedFrom:
		return "it is not moved as in the preview"
	case previewed.ImportedFrom != actual.ImportedFrom:
		return "it is not imported as in the preview"
	case actual.Address == "":
		// An output that is not made, or an action that is not invoked, has no values.
		return ""
	}
	if names := differing(previewed.Before, actual.Before); len(names) > 0 {
		return "the present value of " + shortlist.Join(names, mostNamed) + " differs"
	}
	names := differing(previewed.After, actual.After)
	if !sameAction {
		// A new object would have begun without what the old one has, and keeps.
		names = slices.DeleteFunc(names, func(name string) bool {
			return previewed.Action == run.Replace && previewed.After[name].Null &&
				actual.After[name].known() && actual.After[name].Digest == actual.Before[name].Digest
		})
	}
	if len(names) > 0 {
		return "the planned value of " + shortlist.Join(names, mostNamed) + " differs"
	}
	return ""
}

// differing names the attributes of which something that the preview knew is otherwise now.
func differing(previewed, actual map[string]Value) []string {
	return slices.DeleteFunc(keysOfBoth(previewed, actual), func(name string) bool {
		expected, ok := previewed[name]
		return ok && expected.admits(actual[name])
	})
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
