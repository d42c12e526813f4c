// Package previewreport words a preview for a terminal, a program or a pull request's comment. It does no I/O.
package previewreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// Headline sums a preview up in one line, which holds no name or other text of a user's.
func Headline(p protocol.Preview) string {
	tally := map[preview.Result]int{}
	for _, ws := range p.Workspaces {
		tally[ws.Result]++
	}
	total := len(p.Workspaces)
	switch {
	case p.State == preview.Canceled:
		return "The preview was canceled"
	case p.State == preview.Errored:
		return "The preview failed"
	case p.State == preview.Fetching:
		return "Fetching the code"
	case p.State == preview.Planning:
		return fmt.Sprintf("Planning: %d of %s done", total-tally[preview.Pending], console.CountOf(total, "workspace"))
	case total == 0:
		return "No workspace is affected"
	case tally[preview.None] == total:
		return "No changes in " + console.CountOf(total, "workspace")
	}
	count := func(result preview.Result, words string) string {
		return console.TextIf(tally[result] > 0, fmt.Sprintf("%d %s", tally[result], words))
	}
	results := console.JoinSet(
		", ", count(preview.Failed, "failed"), count(preview.Changes, "with changes"),
		count(preview.Deferred, "deferred"), count(preview.None, "unchanged"),
	)
	return console.JoinSet("; ", console.CountOf(total, "workspace")+": "+results, totals(p.Workspaces))
}

// totals counts what all the plans do to resources, the gravest first.
func totals(workspaces []protocol.PreviewWorkspace) string {
	var sum run.Counts
	for _, ws := range workspaces {
		sum.Destroy += ws.Counts.Destroy
		sum.Forget += ws.Counts.Forget
		sum.Change += ws.Counts.Change
		sum.Add += ws.Counts.Add
	}
	count := func(n int, verb string) string { return console.TextIf(n > 0, fmt.Sprintf("%d to %s", n, verb)) }
	return console.JoinSet(
		", ", count(sum.Destroy, "destroy"), count(sum.Forget, "forget"), count(sum.Change, "change"),
		count(sum.Add, "add"),
	)
}

// ByUrgency returns the workspaces in the order in which a reviewer should see them: those that lose resources, those
// that failed, the deferred, those with other changes, and the rest.
func ByUrgency(workspaces []protocol.PreviewWorkspace) []protocol.PreviewWorkspace {
	results := []preview.Result{preview.Failed, preview.Deferred, preview.Changes, preview.Pending, preview.None}
	rank := func(ws protocol.PreviewWorkspace) int {
		if ws.Counts.Destructive() {
			return -1
		}
		return slices.Index(results, ws.Result)
	}
	return slices.SortedStableFunc(slices.Values(workspaces), func(a, b protocol.PreviewWorkspace) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.Name, b.Name))
	})
}

// ByGravity returns the changes with deletes and replacements first, and outputs last.
func ByGravity(changes []run.Change) []run.Change {
	return slices.SortedStableFunc(slices.Values(changes), func(a, b run.Change) int {
		return cmp.Compare(gravity(a), gravity(b))
	})
}

func gravity(c run.Change) int {
	order := []run.Action{run.Delete, run.Replace, run.Forget, run.Update, run.Create}
	i := slices.Index(order, c.Action)
	switch {
	case c.IsOutput():
		return len(order) + 1
	case i < 0:
		return len(order)
	}
	return i
}

// Loss is a resource that a plan would delete, replace or forget.
type Loss struct {
	Workspace string
	run.Change
}

// Losses returns those of all the workspaces, deletes first.
func Losses(workspaces []protocol.PreviewWorkspace) []Loss {
	var losses []Loss
	for _, ws := range workspaces {
		for _, c := range ws.Changes {
			if !c.IsOutput() && (c.Action == run.Delete || c.Action == run.Replace || c.Action == run.Forget) {
				losses = append(losses, Loss{Workspace: ws.Name, Change: c})
			}
		}
	}
	slices.SortStableFunc(losses, func(a, b Loss) int { return cmp.Compare(gravity(a.Change), gravity(b.Change)) })
	return losses
}

// CutShort reports whether a workspace is deferred because its preview was stopped, and not because of an upstream.
func CutShort(state preview.State, ws preview.Outcome) bool {
	stopped := state == preview.Canceled || state == preview.Errored
	return stopped && ws.Result == preview.Deferred && ws.RunStatus != run.PlannedAndFinished
}

// ResultWords says in a word or two where a workspace stands in a preview that is in the given state.
func ResultWords(state preview.State, ws preview.Outcome) string {
	switch {
	case ws.Result == preview.None:
		return "no changes"
	case CutShort(state, ws):
		return "not planned"
	case ws.Result != preview.Pending:
		return string(ws.Result)
	case ws.RunID == "":
		return "waiting"
	case ws.RunStatus == run.Pending || ws.RunStatus == run.PlanQueued:
		return "queued"
	}
	return "planning"
}

// objection is a policy or a run task that did not pass.
type objection struct {
	// kind is "policy" or "run task".
	kind, name  string
	enforcement run.Enforcement
	status      run.Verdict
	messages    []string
}

// verdicts returns a workspace's objections, mandatory ones first, and how many policies and run tasks passed.
func verdicts(ws protocol.PreviewWorkspace) (objections []objection, passed int) {
	add := func(o objection) {
		if o.status.Bad() {
			objections = append(objections, o)
		} else if o.status == run.StagePassed {
			passed++
		}
	}
	for _, stage := range ws.Stages {
		for _, set := range stage.PolicySets {
			for _, p := range set.Policies {
				add(objection{"policy", set.Name + "/" + p.Name, p.Enforcement, p.Status, p.Messages})
			}
		}
		for _, t := range stage.Tasks {
			add(objection{"run task", t.Name, t.Enforcement, t.Status, []string{t.Message}})
		}
	}
	// In the alphabet, "mandatory" comes after "advisory".
	slices.SortStableFunc(objections, func(a, b objection) int { return cmp.Compare(b.enforcement, a.enforcement) })
	return objections, passed
}

func passedWords(passed int) string { return console.CountOf(passed, "check") + " passed." }
