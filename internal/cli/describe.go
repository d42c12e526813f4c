package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// describeWorkspace answers, in this order: is it fine, what does it give, and what would change?
func describeWorkspace(w io.Writer, ws protocol.Workspace, now time.Time) {
	status := orZero(ws.Status)
	console.PrintTable(w, "NAME PHASE RESOURCES CHECKED AGE", []protocol.Workspace{ws},
		func(ws protocol.Workspace) []string {
			return workspaceCells(ws, now)
		})
	printMessage(w, status.Message)
	console.PrintSection(w, "Outputs", outputRows(status.Outputs))

	sync, latest := orZero(status.Sync), orZero(status.Run)
	console.PrintSection(w, "Details", filledRows([][]string{
		{"Source", sourceText(ws.Spec)},
		{"Revision", status.Revision},
		{"Current to", console.TextIf(status.CurrentRevision != status.Revision, status.CurrentRevision)},
		{"Engine", engineText(status.Engine)},
		{"Stack", ws.Metadata.Stack},
		{"After", strings.Join(status.Upstreams, ", ")},
		{"Reads state of", strings.Join(status.ReadsStateOf, ", ")},
		{"State", status.State.Location},
		{"Run", console.JoinSet(" ", latest.ID, string(latest.Status), latest.Counts.Short())},
		{"Locked by", status.LockedBy},
		{"Paused", console.TextIf(status.Paused, "yes")},
		{"Next retry", console.Moment(status.RetryAt, now)},
		{
			"Last check",
			console.JoinSet(
				", ", console.Moment(sync.Last, now),
				console.TextIf(sync.Verdict != workspace.Unknown, string(sync.Verdict)),
				console.TextIf(sync.Method != "", "by "+checkMethod(sync.Method, sync.Why)),
			),
		},
		{
			"Drift",
			console.TextIf(
				sync.Verdict == workspace.Unknown,
				console.JoinSet(": ", "unknown", status.Condition(workspace.Synchronized).Message),
			),
		},
		{"Checking", runningText(sync.Running, now)},
		{"Next check", console.Moment(sync.Next, now)},
	}))

	printCause(w, latest.ID, latest.Cause)
	printReads(w, status.Reads)
	printFailure(w, status.Failure)
	if drift := status.Drift; drift != nil {
		fmt.Fprintf(w, "\nDrift since %s; a repair would:\n", console.Moment(drift.Since, now))
		printChanges(w, drift.Changes)
		if more := drift.Total - len(drift.Changes); more > 0 {
			fmt.Fprintln(w, "  "+shortlist.More(more))
		}
	}
	if latest.Confirmable {
		fmt.Fprintln(w)
		printPlan(w, *latest)
		fmt.Fprintf(w, "\nRun `furrow approve %[1]s` to apply this plan, or `furrow discard %[1]s`.\n",
			console.OneLine(latest.ID))
	}
}

func runningText(check *protocol.RunningCheck, now time.Time) string {
	if check == nil {
		return ""
	}
	return console.JoinSet(
		", ", "by "+string(check.Method), check.RunID,
		console.TextIf(!check.Due.IsZero(), "due "+console.Moment(check.Due, now)),
	)
}

// printFailure lists what a failed apply did, what failed and what it did not begin.
func printFailure(w io.Writer, failure *workspace.Failure) {
	for _, group := range orZero(failure).Effects.Groups() {
		var rows [][]string
		for _, step := range group.Steps.Steps {
			rows = append(rows, []string{step.Address, step.Action.Words(), step.Note()})
		}
		if more := group.Total - len(rows); more > 0 {
			rows = append(rows, []string{shortlist.More(more), "", ""})
		}
		console.PrintSection(w, group.Title+" in "+console.OneLine(failure.RunID), rows)
	}
}

func sourceText(spec workspace.Spec) string {
	switch {
	case spec.Module != "":
		return "inline module"
	case !spec.Declared():
		return "the tofu or terraform CLI"
	}
	return spec.Source
}

func describeStack(w io.Writer, stack protocol.Stack, now time.Time) {
	printStacks(w, []protocol.Stack{stack}, now)
	var rows [][]string
	for _, member := range orZero(stack.Status).Workspaces {
		rows = append(rows, []string{member.Name, string(member.Phase), console.Clip(member.Message, console.MaxCell)})
	}
	console.PrintSection(w, "Workspaces", rows)
}

func describeRun(w io.Writer, r protocol.Run, now time.Time) {
	console.PrintTable(w, "ID STATUS TRIGGER CHANGES AGE", []protocol.Run{r}, func(r protocol.Run) []string {
		return runCells(r, now)
	})
	printMessage(w, r.Message)
	printMessage(w, r.WaitsFor)
	console.PrintSection(w, "Details", filledRows([][]string{
		{"Workspace", r.Workspace},
		{"Mode", string(r.Mode)},
		{"Options", optionsText(r.Options)},
		{"Revision", r.Revision},
		{"Commit", r.Commit.String()},
		{"Engine", engineText(r.Engine)},
	}))
	printCause(w, r.ID, r.Cause)
	var steps [][]string
	for _, event := range r.Timeline {
		steps = append(steps, []string{event.At.UTC().Format(time.RFC3339), string(event.Status), event.By})
	}
	console.PrintSection(w, "Timeline", steps)
	printStages(w, r.Stages)
	printGates(w, r)
	printReviews(w, r.Reviews)
	if r.HasChanges {
		fmt.Fprintln(w)
		printPlan(w, r)
	} else {
		printVersionChanges(w, r.VersionChanges)
	}
}

// optionsText gives planning options as the engine's flags.
func optionsText(o run.Options) string {
	flags := []string{
		console.TextIf(o.Destroy, "-destroy"), console.TextIf(o.RefreshOnly, "-refresh-only"),
		console.TextIf(o.SkipRefresh, "-refresh=false"), console.TextIf(o.Upgrade, "-upgrade"),
	}
	for _, address := range o.Targets {
		flags = append(flags, "-target="+address)
	}
	for _, address := range o.Replace {
		flags = append(flags, "-replace="+address)
	}
	return console.JoinSet(" ", flags...)
}

func printMessage(w io.Writer, message string) {
	if message != "" {
		fmt.Fprintf(w, "\n%s\n", strings.TrimSpace(console.Printable(message)))
	}
}

func filledRows(rows [][]string) [][]string {
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func outputRows(outputs map[string]json.RawMessage) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		rows = append(rows, []string{name, console.Clip(valueText(outputs[name]), 2*console.MaxCell)})
	}
	return rows
}

// valueText gives a JSON value on one line, and a masked one without quotes.
func valueText(raw json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return string(raw)
	}
	if value == workspace.Masked {
		return workspace.Masked
	}
	// Encoding it again undoes the escapes of <, > and &.
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return string(raw)
	}
	return strings.TrimSpace(text.String())
}

func printPlan(w io.Writer, r protocol.Run) {
	fmt.Fprintf(w, "Plan %s for %s: %s.\n", console.OneLine(r.ID), console.OneLine(r.Workspace), r.Counts)
	printChanges(w, r.Changes)
	printChanges(w, r.Asides)
	if len(r.Affects) > 0 {
		fmt.Fprintf(w, "It changes outputs, and so affects: %s\n", console.OneLine(strings.Join(r.Affects, ", ")))
	}
	printVersionChanges(w, r.VersionChanges)
}

func printVersionChanges(w io.Writer, changes []run.VersionChange) {
	var rows [][]string
	for _, change := range changes {
		rows = append(rows, []string{change.Name, change.From + " -> " + change.To})
	}
	console.PrintSection(w, "Version changes", rows)
}

func printChanges(w io.Writer, changes []run.Change) {
	for _, change := range changes {
		change.Address = console.OneLine(change.Address)
		for line := range strings.Lines(console.Printable(change.Text())) {
			fmt.Fprint(w, "  ", line)
		}
	}
}
