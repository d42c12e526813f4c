package cli

import (
	"context"
	"slices"

	"furrow/internal/console"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// including extends a goal to every workspace that a change affects. watch is nil if the command does not wait.
func (g waitGoal) including(watch *protocol.Watch) waitGoal {
	if watch == nil {
		return g
	}
	named := map[string]bool{}
	for _, name := range g.names {
		named[name] = true
	}
	g.marks = watch.Marks
	g.indirect = map[string]bool{}
	g.flows = map[string]string{}
	for _, name := range watch.Users {
		if !named[name] {
			g.names = append(g.names, name)
			g.indirect[name] = true
		}
	}
	for _, dependent := range watch.Downstream {
		if !named[dependent.Name] {
			g.names = append(g.names, dependent.Name)
			g.indirect[dependent.Name] = true
			g.flows[dependent.Name] = dependent.Flow
		}
	}
	return g
}

// goalLive is the goal of a command that is about to act on one workspace. It must be read before the command acts.
func (s *session) goalLive(ctx context.Context, name string, wait waitFlags) (waitGoal, error) {
	if !wait.on {
		return goalReady(name), nil
	}
	progress, err := s.client.Progress(ctx, protocol.ProgressRequest{Names: []string{name}, Watch: true})
	return goalReady(name).including(progress.Watch), err
}

// goalApplied is goalLive for a command that lets one run go on.
func (s *session) goalApplied(ctx context.Context, r protocol.Run, wait waitFlags) (waitGoal, error) {
	if r.Trigger == run.ByDelete {
		return goalGone(r.Workspace), nil
	}
	goal, err := s.goalLive(ctx, r.Workspace, wait)
	goal.runID = r.ID
	return goal, err
}

// untouched reports whether a workspace is only downstream of the change, and nothing new has reached it.
func (g waitGoal) untouched(row protocol.WorkspaceProgress) bool {
	before, downstream := g.flows[row.Name]
	return downstream && (row.Flow == before || row.Phase == phaseGone)
}

// unsettled reports whether it is too early to judge the workspace.
func (g waitGoal) unsettled(row protocol.WorkspaceProgress, superseded []protocol.Mark) bool {
	switch {
	case isSuperseded(row, superseded):
		return false
	case g.untouched(row):
		return row.Due
	}
	return row.Busy
}

func isSuperseded(row protocol.WorkspaceProgress, superseded []protocol.Mark) bool {
	return slices.ContainsFunc(superseded, func(mark protocol.Mark) bool {
		return mark.Kind == protocol.KindWorkspace && mark.Name == row.Name
	})
}

// judgeRun returns the exit status that the goal's own run calls for, if the goal has one.
func (s *session) judgeRun(ctx context.Context, goal waitGoal) error {
	if goal.runID == "" {
		return nil
	}
	r, err := s.rereadRun(ctx, goal.runID)
	if err != nil {
		return err
	}
	result := exitOfRun(r)
	if result != nil && r.Done {
		s.say("\n%s", console.JoinSet(": ", r.ID+" ended as "+string(r.Status), r.Message))
	}
	return result
}

// exitOfRun returns nil for a run that has ended well, or else the exit status.
func exitOfRun(r protocol.Run) error {
	switch r.Status {
	case run.Applied, run.PlannedAndFinished:
		return nil
	case run.Errored, run.Canceled, run.Discarded:
		return console.ExitFailed
	}
	return console.ExitAttention
}
