package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

const waitHelp = `--wait shows progress until every workspace has settled. It exits 0 if the change is live in
every workspace that it affects, 1 if any has failed, is held or cannot fetch its source, and
otherwise 2, as when a plan needs approval, another change has superseded this one, or
--timeout has passed.`

type waitFlags struct {
	on      bool
	timeout time.Duration
}

func (f *waitFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "wait", false, "show progress until the work has settled")
	console.DurationVar(cmd, &f.timeout, "timeout", 0, "stop waiting after this long, such as 10m; the work goes on")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case f.timeout < 0:
			return fault.New(fault.Invalid, "--timeout must not be negative")
		case cmd.Flags().Changed("timeout") && !f.on:
			return fault.New(fault.Invalid, "--timeout bounds --wait; add --wait, or remove --timeout")
		}
		return nil
	}
}

// waitGoal is what a command waits for: its workspaces are Ready, or else gone.
type waitGoal struct {
	names []string
	gone  map[string]bool
	// indirect are the workspaces that the command did not name. For each one that is only downstream of the change,
	// flows has the hash of the upstream outputs that it used before.
	indirect map[string]bool
	flows    map[string]string
	// marks identify the versions of the documents that were applied. runID, if set, is a run that must be applied.
	marks []protocol.Mark
	runID string
}

func goalReady(name string) waitGoal { return waitGoal{names: []string{name}} }

func goalGone(names ...string) waitGoal {
	goal := waitGoal{names: names, gone: map[string]bool{}}
	for _, name := range names {
		goal.gone[name] = true
	}
	return goal
}

// phaseGone is shown for a workspace that does not exist.
const phaseGone workspace.Phase = "Deleted"

// rows returns one row for each of the goal's workspaces, in order.
func (g waitGoal) rows(progress protocol.Progress) []protocol.WorkspaceProgress {
	byName := map[string]protocol.WorkspaceProgress{}
	for _, row := range progress.Workspaces {
		byName[row.Name] = row
	}
	rows := make([]protocol.WorkspaceProgress, len(g.names))
	for i, name := range g.names {
		row, ok := byName[name]
		if !ok {
			row.Name = name
			row.Phase = phaseGone
		}
		rows[i] = row
	}
	return rows
}

func (g waitGoal) met(row protocol.WorkspaceProgress) bool {
	if g.gone[row.Name] {
		return row.Phase == phaseGone
	}
	if row.SourceError != "" && g.runID == "" {
		return false
	}
	// For a workspace that the command did not name, drift or a failed check does not mean that the change failed.
	if g.indirect[row.Name] && (row.Phase == workspace.Drifted || row.Reason == workspace.ReasonCheckFailed ||
		row.Phase == phaseGone) {
		return !row.Busy
	}
	// The plain CLI only warns of a check block that fails.
	return (row.Phase == workspace.Ready || row.Reason == workspace.ReasonAssertionFailed) && !row.Busy
}

func hasFailed(row protocol.WorkspaceProgress) bool {
	return row.Phase == workspace.Failed || row.Phase == workspace.Held ||
		row.Phase == workspace.Deleting && row.Reason == workspace.ReasonDestroyFailed
}

// verdict returns nil if the goal is met, or else the exit status.
func (g waitGoal) verdict(rows []protocol.WorkspaceProgress) error {
	unmet := slices.DeleteFunc(slices.Clone(rows), g.met)
	switch {
	case slices.ContainsFunc(unmet, func(row protocol.WorkspaceProgress) bool {
		return hasFailed(row) || row.SourceError != ""
	}):
		return console.ExitFailed
	case len(unmet) > 0:
		return console.ExitAttention
	}
	return nil
}

// follow shows each change of the goal's workspaces until enough says to stop.
// It returns the last that it saw, even with an error, with a row for each workspace that the change has touched.
func (s *session) follow(
	ctx context.Context, goal waitGoal, view progressView, enough func(protocol.Progress) bool,
) (protocol.Progress, error) {
	defer view.close()
	var seen protocol.Progress
	// Remember the runs that ended before the wait began, so that they are not shown as its result.
	var earlier map[string]bool
	request := protocol.ProgressRequest{Names: goal.names, Marks: goal.marks}
	lost := func(err error) {
		view.lost(err)
		// Ask without a long poll, so that the first answer shows at once that the server is back.
		request.Since = ""
	}
	for {
		progress, err := persist(ctx, lost, func(ctx context.Context) (protocol.Progress, error) {
			return s.client.Progress(ctx, request)
		})
		if err != nil {
			return seen, err
		}
		request.Since = progress.Version
		progress.Workspaces = goal.rows(progress)
		if earlier == nil {
			earlier = finishedRuns(progress.Workspaces)
		}
		seen = progress
		seen.Workspaces = slices.DeleteFunc(slices.Clone(progress.Workspaces), goal.untouched)
		view.show(withoutRuns(seen.Workspaces, earlier))
		if enough(progress) {
			return seen, nil
		}
	}
}

func finishedRuns(rows []protocol.WorkspaceProgress) map[string]bool {
	ids := map[string]bool{}
	for _, row := range rows {
		if row.Run != nil && row.Run.Done {
			ids[row.Run.ID] = true
		}
	}
	return ids
}

func withoutRuns(rows []protocol.WorkspaceProgress, ids map[string]bool) []protocol.WorkspaceProgress {
	rows = slices.Clone(rows)
	for i, row := range rows {
		if row.Run != nil && ids[row.Run.ID] {
			rows[i].Run = nil
		}
	}
	return rows
}

// await does what --wait asks, if it was given.
func (s *session) await(ctx context.Context, goal waitGoal, flags waitFlags) error {
	if !flags.on || len(goal.names) == 0 {
		return nil
	}
	waiting := ctx
	if flags.timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, flags.timeout)
		defer cancel()
	}
	seen, err := s.follow(waiting, goal, s.newProgressView(), func(now protocol.Progress) bool {
		return !slices.ContainsFunc(now.Workspaces, func(row protocol.WorkspaceProgress) bool {
			return goal.unsettled(row, now.Superseded)
		})
	})
	var result error
	if err != nil {
		if !errors.Is(waiting.Err(), context.DeadlineExceeded) {
			return err
		}
		s.note("Stopped waiting after %s. The work goes on.", flags.timeout)
		result = console.ExitAttention
	}
	// Leave out the workspaces that someone else has changed since, because their results are not this command's.
	rows := slices.DeleteFunc(seen.Workspaces, func(row protocol.WorkspaceProgress) bool {
		return isSuperseded(row, seen.Superseded)
	})
	s.printComplaints(rows)
	s.printOutputs(ctx, goal, rows)
	s.printUnmet(goal, rows)
	for _, mark := range seen.Superseded {
		s.say("\n%s was changed by another apply meanwhile, so this change is not what is live. "+
			"`furrow get %[1]s -o yaml` shows what it says now.", documentRef(mark.Kind, mark.Name))
		result = console.ExitAttention
	}
	if verdict := goal.verdict(rows); verdict != nil {
		return verdict
	}
	if result != nil {
		return result
	}
	return s.judgeRun(ctx, goal)
}

// These limits keep the summary short enough for what needs attention to stand out.
const (
	fewWorkspaces = 5
	fewOutputs    = 20
)

func (s *session) printOutputs(ctx context.Context, goal waitGoal, rows []protocol.WorkspaceProgress) {
	ready := slices.DeleteFunc(slices.Clone(rows), func(row protocol.WorkspaceProgress) bool {
		return goal.gone[row.Name] || goal.indirect[row.Name] || !goal.met(row)
	})
	if len(ready) > fewWorkspaces {
		s.say("\n%d workspaces are Ready. `furrow output NAME` shows the outputs of one.", len(ready))
		return
	}
	for _, row := range ready {
		ws, err := s.workspace(ctx, row.Name)
		switch {
		case err != nil:
			// The work is done, so this must not change the exit status.
			s.note("Warning: could not read the outputs of %s: %v", row.Name, err)
		case len(ws.Status.Outputs) > fewOutputs:
			s.say("\n`furrow output %[1]s` shows the %[2]d outputs of %[1]s.", row.Name, len(ws.Status.Outputs))
		default:
			console.PrintSection(s.stdout, "Outputs of "+row.Name, outputRows(ws.Status.Outputs))
		}
	}
}

func (s *session) printUnmet(goal waitGoal, rows []protocol.WorkspaceProgress) {
	for _, row := range rows {
		if row.Behind != "" {
			s.note("Warning: %s: %s", row.Name, row.Behind)
		}
		if goal.met(row) {
			if row.Reason == workspace.ReasonAssertionFailed || len(row.Undeclared) > 0 {
				s.note("Warning: %s: %s", row.Name, row.Message)
			}
			continue
		}
		if row.SourceError != "" && !hasFailed(row) {
			s.say("\n%s still has what was applied before. %s", row.Name, row.SourceError)
			continue
		}
		s.say("\n%s", console.JoinSet(": ", row.Name+" is "+string(row.Phase), row.Message))
		if step := nextStep(row); step != "" {
			s.say("  Next: %s", step)
		}
	}
}

// nextStep returns advice on what to do about a workspace, unless the workspace's message gives that advice already.
func nextStep(row protocol.WorkspaceProgress) string {
	latest := orZero(row.Run)
	switch {
	case row.Phase == phaseGone:
		return ""
	case row.Phase != workspace.Held && hasFailed(row) && latest.Status == run.Errored:
		return fmt.Sprintf("`furrow logs %s` shows the run's log.", row.Name)
	case strings.Contains(row.Message, "`furrow "):
		return ""
	case row.Busy && latest.ID != "" && !latest.Done:
		return fmt.Sprintf("follow it with `furrow logs %s -f`.", row.Name)
	}
	return fmt.Sprintf("`furrow get workspace %s` shows more.", row.Name)
}
