package planjson

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

const (
	// MaxValueLength is the most characters that a run.AttributeChange keeps of a value. A diff has no such limit.
	MaxValueLength = 120
	// Unknown stands for a value that only the apply will tell.
	Unknown = "(known after apply)"
)

// differ sorts a change's differences into causes and side effects. A value that only becomes unknown
// is a side effect: listing it would keep an ignore pattern for the cause from covering the change.
type differ struct {
	masker *mask.Masker
	// marked finds the change's own sensitive values where a provider has copied them
	// without their marks, as from tags to tags_all.
	marked *mask.Masker
	// forcing holds the paths that force a replacement.
	forcing         [][]string
	causes, effects []run.AttributeChange
}

func newDiffer(before, after side, replacePaths [][]any, m *mask.Masker) *differ {
	d := &differ{masker: m, marked: mask.New(after.sensitiveLeaves(before.sensitiveLeaves(nil)))}
	for _, path := range replacePaths {
		steps := make([]string, len(path))
		for i, step := range path {
			steps[i] = fmt.Sprint(step)
		}
		d.forcing = append(d.forcing, steps)
	}
	return d
}

func (d *differ) differences(root []string, s *shape, before, after side) []run.AttributeChange {
	d.walk(root, s, before, after)
	if len(d.causes) > 0 {
		return d.causes
	}
	return d.effects
}

func (d *differ) walk(path []string, s *shape, before, after side) {
	same := !anyTrue(after.unknown) && reflect.DeepEqual(before.value, after.value)
	switch {
	case same:
	case before.sensitive() || after.sensitive() || after.isUnknown():
		d.add(path, before, after)
	case bothAre[map[string]any](before, after):
		for _, key := range fieldNames(before, after) {
			d.walk(append(path, key), s.child(key), before.field(key), after.field(key))
		}
	case bothAre[[]any](before, after) && s.set:
		for _, p := range pairAlike(before, after) {
			index := strconv.Itoa(p.index())
			d.walk(append(path, index), s.child(index), before.item(p.before), after.item(p.after))
		}
	case bothAre[[]any](before, after):
		for i := range max(len(asArray(before.value)), len(asArray(after.value))) {
			index := strconv.Itoa(i)
			d.walk(append(path, index), s.child(index), before.item(i), after.item(i))
		}
	default:
		d.add(path, before, after)
	}
}

// maxCompared bounds how many pairs of a set's elements are compared to find those that are most alike.
const maxCompared = 10_000

// pairAlike matches the elements that differ between two sets, the most alike first. So a pattern such as
// ingress.*.description covers a rule whose description alone changes, wherever that moves the rule.
func pairAlike(before, after side) []pair {
	var removed, added []int
	for _, p := range pairEqual(before, after) {
		if p.after < 0 {
			removed = append(removed, p.before)
		} else if p.before < 0 {
			added = append(added, p.after)
		}
	}
	var candidates []pair
	for n, i := range removed {
		for m, j := range added {
			if n == m || len(removed)*len(added) <= maxCompared {
				candidates = append(candidates, pair{before: i, after: j})
			}
		}
	}
	distances := map[pair]int{}
	for _, p := range candidates {
		distances[p] = distance(before.item(p.before), after.item(p.after))
	}
	slices.SortStableFunc(candidates, func(a, b pair) int { return cmp.Compare(distances[a], distances[b]) })
	for _, i := range removed {
		candidates = append(candidates, pair{before: i, after: -1})
	}
	for _, j := range added {
		candidates = append(candidates, pair{before: -1, after: j})
	}

	var pairs []pair
	usedBefore, usedAfter := map[int]bool{}, map[int]bool{}
	for _, p := range candidates {
		if usedBefore[p.before] || usedAfter[p.after] {
			continue
		}
		usedBefore[p.before] = p.before >= 0
		usedAfter[p.after] = p.after >= 0
		pairs = append(pairs, p)
	}
	return pairs
}

// distance counts the fields in which two objects differ.
func distance(before, after side) (n int) {
	for _, key := range fieldNames(before, after) {
		if changesToKnown(before.field(key), after.field(key)) {
			n++
		}
	}
	return n
}

// bothAre reports whether the sides can be compared part by part: each is a T or null, and they have parts. Treating
// null as an empty T gives a resource's first tag the same kind of path as its later tags.
func bothAre[T map[string]any | []any](before, after side) bool {
	b, beforeIs := before.value.(T)
	a, afterIs := after.value.(T)
	return (beforeIs || before.value == nil) && (afterIs || after.value == nil) && (len(b)+len(a) > 0 ||
		anyTrue(after.unknown))
}

// show returns a difference with its whole values, and its secrets masked.
func (d *differ) show(path []string, before, after side) run.AttributeChange {
	steps := slices.Clone(path)
	for i := 1; i < len(steps); i++ {
		steps[i] = d.marked.Text(d.masker.Text(steps[i]))
	}
	a := run.AttributeChange{Path: strings.Join(steps, "."), Before: encode(before.value), After: encode(after.value)}
	// If either side is secret, hide both: the other side is probably the same secret before or after a rotation.
	both := []byte("[" + a.Before + "," + a.After + "]")
	if anyTrue(before.marks) || anyTrue(after.marks) || d.masker.Contains(both) || d.marked.Contains(both) {
		if before.value != nil {
			a.Before = mask.Placeholder
		}
		if after.value != nil {
			a.After = mask.Placeholder
		}
	}
	return a
}

func (d *differ) add(path []string, before, after side) {
	a := d.show(path, before, after)
	a.Before, a.After = shorten(a.Before, a.After), shorten(a.After, a.Before)
	if after.isUnknown() {
		a.After = Unknown
	}
	if changesToKnown(before, after) || d.forces(path) {
		d.causes = append(d.causes, a)
	} else {
		d.effects = append(d.effects, a)
	}
}

// changesToKnown reports whether any part gets a new, known value. Null and empty count as equal, because providers
// swap them freely.
func changesToKnown(before, after side) bool {
	switch {
	case after.isUnknown():
		return false
	case anyTrue(after.unknown) && bothAre[map[string]any](before, after):
		return slices.ContainsFunc(fieldNames(before, after), func(key string) bool {
			return changesToKnown(before.field(key), after.field(key))
		})
	case anyTrue(after.unknown) && bothAre[[]any](before, after):
		for i := range max(len(asArray(before.value)), len(asArray(after.value))) {
			if changesToKnown(before.item(i), after.item(i)) {
				return true
			}
		}
		return false
	case isEmpty(before.value) && isEmpty(after.value):
		return false
	}
	return !reflect.DeepEqual(before.value, after.value)
}

func isEmpty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil || value == ""
}

func (d *differ) forces(path []string) bool {
	return slices.ContainsFunc(d.forcing, func(forcing []string) bool {
		n := min(len(path), len(forcing))
		return slices.Equal(path[:n], forcing[:n])
	})
}

// shorten cuts text to MaxValueLength, keeping the place where it first differs from other.
func shorten(text, other string) string {
	const lead = 20
	runes, otherRunes := []rune(text), []rune(other)
	if len(runes) <= MaxValueLength {
		return text
	}
	common := 0
	for common < min(len(runes), len(otherRunes)) && runes[common] == otherRunes[common] {
		common++
	}
	if common > MaxValueLength-lead {
		runes = append([]rune("…"), runes[common-lead:]...)
	}
	if len(runes) > MaxValueLength {
		runes = append(runes[:MaxValueLength-1], '…')
	}
	return string(runes)
}
