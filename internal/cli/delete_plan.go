package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// deletePlanPoll is how often a dry run asks whether its fetch or its plan has ended.
const deletePlanPoll = 250 * time.Millisecond

// planDeleteWithin is planDelete with the time limit of --timeout, if that was given.
func (s *session) planDeleteWithin(
	ctx context.Context, kind protocol.Kind, name string, workspaces []string, timeout time.Duration,
) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err := s.planDelete(ctx, kind, name, workspaces)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.note("Stopped waiting for the plan after %s. Nothing is deleted.", timeout)
		return console.ExitAttention
	}
	return err
}

// planDelete shows what deleting the workspaces would do. Its error is the exit status.
func (s *session) planDelete(ctx context.Context, kind protocol.Kind, name string, workspaces []string) error {
	var refused, blocked bool
	// All are started first, so that a stack's plans run side by side.
	plans := map[string]protocol.DeletePlan{}
	for _, member := range workspaces {
		plan, err := s.startDeletePlan(ctx, member, kind == protocol.KindStack)
		switch {
		case err == nil:
			plans[member] = plan
		case kind == protocol.KindStack && (fault.Is(err, fault.Forbidden) || fault.Is(err, fault.Conflict)):
			refused = true
			s.note("Error: %v", err)
		default:
			return err
		}
	}
	for _, member := range workspaces {
		plan, started := plans[member]
		if !started {
			continue
		}
		passed, err := s.showDeletePlan(ctx, member, plan)
		if err != nil {
			return err
		}
		refused = refused || !passed
		blocked = blocked || len(plan.Blockers) > 0
	}
	ref := documentRef(kind, name)
	switch {
	case refused:
		s.say("%s would not be deleted (dry run)", ref)
		return console.ExitFailed
	case blocked:
		s.say("%s would wait, with its delete armed (dry run)", ref)
		return console.ExitAttention
	}
	s.say("%s would be deleted (dry run)", ref)
	return nil
}

func (s *session) startDeletePlan(ctx context.Context, name string, withStack bool) (protocol.DeletePlan, error) {
	req := protocol.DeletePlanRequest{WithStack: withStack}
	for {
		plan, err := s.client.PlanDelete(ctx, name, req)
		if err != nil || !plan.Fetching {
			return plan, err
		}
		if !req.Again {
			s.note("Fetching the source of %s.", name)
		}
		req.Again = true
		if !sleep.For(ctx, deletePlanPoll) {
			return plan, ctx.Err()
		}
	}
}

// showDeletePlan waits for one workspace's plan, prints it, and reports whether it succeeded.
func (s *session) showDeletePlan(ctx context.Context, name string, plan protocol.DeletePlan) (passed bool, err error) {
	s.warn(plan.Warnings)
	var r protocol.Run
	if plan.RunID != "" {
		s.note("Planning the destroy of %s in %s.", name, plan.RunID)
		r, err = s.awaitDeletePlan(ctx, plan.RunID)
		if err != nil {
			return false, err
		}
	}
	passed = plan.RunID == "" || r.Status == run.PlannedAndFinished
	switch {
	case plan.RunID == "":
		s.say("Workspace %s has nothing to destroy.", name)
	case passed:
		printPlan(s.stdout, r)
		printStages(s.stdout, r.Stages)
		s.warn(r.Warnings)
		if plan.NeedsApproval && r.HasChanges {
			s.say("The destroy of %s would wait for approval.", name)
		}
	default:
		printMessage(
			s.stdout, fmt.Sprintf("The plan of %s is %s: %s\nSee `furrow logs %s`.", name, r.Status, r.Message, r.ID),
		)
	}
	for _, blocker := range plan.Blockers {
		s.say("The delete of %s would be blocked. %s", name, blocker)
	}
	return passed, nil
}

func (s *session) awaitDeletePlan(ctx context.Context, id string) (protocol.Run, error) {
	for {
		r, err := s.rereadRun(ctx, id)
		if err != nil || r.Done || r.Overridable {
			return r, err
		}
		if !sleep.For(ctx, deletePlanPoll) {
			return r, ctx.Err()
		}
	}
}
