package web

import (
	"cmp"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
)

const (
	// mostUnfolded is how many diffs a page opens by itself.
	mostUnfolded = 6
	// maxDiffShown is about how many bytes of one change's diff a page shows unasked.
	maxDiffShown = 128 << 10
)

// abridged returns as much of a change as a page shows unasked.
func abridged(change run.Change) run.Change {
	return run.Abridge([]run.Change{change}, maxDiffShown)[0]
}

// changeURL returns the page that has the whole diff of one of a run's changes, or "" if the run is not known.
func changeURL(at place, runID string, change run.Change) string {
	if runID == "" {
		return ""
	}
	address := withQuery(at.url("runs", runID, "change"), "address", change.Address)
	if change.Action.Outside() {
		return withQuery(address, "outside", "true")
	}
	return address
}

// changeID names a change's fold. A resource may both have changed outside and be changed by the plan.
func changeID(change run.Change) string {
	if change.Action.Outside() {
		return "outside-" + change.Address
	}
	return "change-" + change.Address
}

// changeLook is the look of the change's action, with the order of a replacement's halves.
func changeLook(change run.Change) look {
	l := actionLook(change.Action)
	if len(change.Steps) > 0 {
		l.Icon = strings.ReplaceAll(change.Sign(), "-", "−")
	}
	return l
}

func opLook(op run.Op) look {
	switch op {
	case run.Added:
		return actionLook(run.Create)
	case run.Removed:
		return actionLook(run.Delete)
	case run.Changed:
		return actionLook(run.Update)
	}
	return look{Tone: tonePlain}
}

// margin returns the line's sign, indented for its depth.
func margin(line run.DiffLine) string {
	return strings.Repeat("   ", line.Indent()) + cmp.Or(opLook(line.Op).Icon, " ")
}

func isPlaceholder(text string) bool {
	return text == mask.Placeholder || text == planjson.Unknown || text == planjson.Withheld
}
