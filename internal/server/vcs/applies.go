package vcs

import (
	"cmp"
	"slices"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/previewreport"
)

// The results of a workspace that has no run.
const (
	notYet    = "not started"
	needless  = "no run needed"
	unapplied = "not applied"
)

// describeApply says what has become of a workspace since the merge, and whether that is final. The messages of runs
// and workspaces are left out, since they may name what the Repository may not read.
func (t *turn) describeApply(g *target, runs []*run.Run, landed bool) (apply previewreport.Apply, final bool) {
	apply.Workspace = g.name()
	if len(runs) == 0 {
		apply.Result, final = t.withoutRun(g, landed)
		if apply.Result == needless {
			apply = g.unmoved()
		}
		return apply, final
	}
	r := runs[len(runs)-1]
	apply.Result = resultOf(r)
	if !g.ws.Removed {
		apply.RunURL = t.pageURL(g.ws.Name, "runs", r.ID)
	}
	if g.previewed == nil && t.p.Previewed() != nil {
		apply.Message = "The preview did not include this workspace."
	}
	if review := r.ReviewOf(t.p.ID); review != nil {
		apply.Match = previewreport.Differed
		if review.Matches {
			apply.Match = previewreport.Matched
		}
		apply.Differences = review.Differences
		apply.Message = cmp.Or(apply.Message, approvalOf(review))
	}
	// A workspace that is ready again has no more to do, as when a later commit has reverted the merge.
	rests := g.ws.Status.Phase == workspace.Ready && !g.ws.Busy(t.Now())
	return apply, succeeded(r) || r.Done() && (rests || g.ws.Removed)
}

// unmoved is the line of a workspace that the merge has not made run.
func (g *target) unmoved() previewreport.Apply {
	if g.previewed != nil && slices.Contains(g.previewed.Waits, preview.NoRun) {
		return previewreport.Apply{Workspace: g.name(), Result: unapplied, Message: preview.NoRun.Message}
	}
	return previewreport.Apply{Workspace: g.name(), Result: needless}
}

// approvalOf says what has come of `approval: reviewed`, if the workspace has it.
func approvalOf(review *run.Review) string {
	if review.ApprovedBy != "" {
		return "Approved by the review of " + review.ApprovedBy + "."
	}
	return review.Unapproved
}

func resultOf(r *run.Run) string {
	switch {
	case r.Status == run.Applied && r.Operation == run.OpTeardown:
		return "destroyed"
	case r.Status == run.Applied:
		return "applied"
	case r.Status == run.PlannedAndFinished:
		return "no changes"
	case r.Status == run.Errored:
		return "failed"
	case r.Done():
		return string(r.Status)
	case r.Confirmable(), r.Overridable():
		return "waits for approval"
	}
	// Every change of this text is a write to the forge, so the steps between are not told apart.
	return "running"
}

func (t *turn) withoutRun(g *target, landed bool) (result string, final bool) {
	status := g.ws.Status
	switch {
	case !landed:
		return notYet, false
	case g.ws.Removed:
		return "deleted", true
	case g.ws.Busy(t.Now()):
		return "running", false
	case status.Phase == workspace.Ready:
		return needless, true
	}
	return notYet + ": " + string(status.Reason), false
}

// unbornApply is the line of a new workspace that does not exist. Once the merge is applied, it never will.
func unbornApply(name string, landed bool) previewreport.Apply {
	if landed {
		return previewreport.Apply{Workspace: name, Result: "not created"}
	}
	return previewreport.Apply{Workspace: name, Result: notYet}
}
