package reconcile

import (
	"slices"
	"strings"

	"furrow/internal/core/notify"
	"furrow/internal/core/state"
)

// recordAssertions keeps the check blocks that fail now, and emits an event when a block begins or ceases to fail.
// A message that merely changes is no event, since it may contain a time or a count.
// It returns the addresses of the blocks that pass again.
func (rc *Reconciler) recordAssertions(runID string, failing []state.Assertion) []string {
	before := rc.Workspace.Checks.Assertions
	rc.Workspace.Checks.Assertions = failing
	if begun := assertionsNotIn(failing, before); len(begun) > 0 {
		rc.emitEvent(notify.AssertionFailed, runID, describeAssertions(begun), nil)
	}
	passing := addressesOf(assertionsNotIn(before, failing))
	if len(passing) > 0 {
		rc.emitEvent(notify.AssertionPassed, runID, describePassing(passing), nil)
	}
	return passing
}

func describePassing(addresses []string) string {
	return strings.Join(addresses, " passes again.\n") + " passes again."
}

func assertionsNotIn(all, others []state.Assertion) []state.Assertion {
	known := addressesOf(others)
	return slices.DeleteFunc(slices.Clone(all), func(a state.Assertion) bool { return slices.Contains(known, a.Address) })
}

func addressesOf(all []state.Assertion) []string {
	var addresses []string
	for _, a := range all {
		addresses = append(addresses, a.Address)
	}
	return slices.Compact(addresses)
}

func describeAssertions(failing []state.Assertion) string {
	lines := make([]string, len(failing))
	for i, a := range failing {
		lines[i] = a.Address + " fails: " + a.Message
	}
	return strings.Join(lines, "\n")
}
