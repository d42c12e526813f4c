package control

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// PlanDelete refuses what Delete would refuse, and otherwise starts a speculative plan of the workspace's destroy.
func (s *Service) PlanDelete(ctx context.Context, c access.Caller, ref Ref, req protocol.DeletePlanRequest) (plan protocol.DeletePlan, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		plan = protocol.DeletePlan{}
		b, err := s.newBatch(tx, c, ref.Org)
		if err != nil {
			return err
		}
		ws, err := ref.findFor(tx, c, access.Admin, tx.LockWorkspace)
		if err != nil {
			return err
		}
		if !req.WithStack {
			if err := ownedByStackError(ws); err != nil {
				return err
			}
		}
		if err := ws.DeleteError(); err != nil {
			return err
		}
		if err := b.protectedError(ws); err != nil {
			return err
		}
		if warning := leftBehind(ws, false); warning != "" {
			plan.Warnings = []string{warning}
		}
		return s.with(tx, ws, func(u *unit) error { return u.planDelete(c, req, &plan) })
	})
	return plan, err
}

func (u *unit) planDelete(c access.Caller, req protocol.DeletePlanRequest, plan *protocol.DeletePlan) (err error) {
	ws := u.ws
	plan.Blockers, err = u.deleteBlockers(req.WithStack)
	if err != nil || ws.NothingToDestroy() {
		return err
	}
	if !req.Again {
		ws.FetchAfter = u.Now.UTC()
	}
	// The facts are those of a delete only for this moment. Settling loads the true ones.
	actual := ws.Deletion
	ws.Deletion = &workspace.Deletion{}
	err = u.loadFacts()
	ws.Deletion = actual
	switch {
	case err != nil:
		return err
	case u.Obstacle != nil && u.Obstacle.Busy:
		plan.Fetching = true
		return nil
	case u.Obstacle != nil:
		return fault.New(fault.Conflict, "the destroy of workspace %s cannot be planned. %s", ws.Name, u.Obstacle.Message)
	}
	r := &run.Run{
		Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Speculative,
		Options: run.Options{Destroy: true}, Comment: "A dry run of a delete.",
	}
	r.CreatorID = c.ID
	if err := u.addRun(r, u.desired, c.Name); err != nil {
		return err
	}
	plan.RunID = r.ID
	plan.NeedsApproval = ws.DestroyWaits(false, run.Counts{Destroy: 1})
	return u.audit(c, "run.create", "%s", r.ID)
}

// deleteBlockers says what a delete would wait for, apart from approval and runs that end by themselves.
func (u *unit) deleteBlockers(withStack bool) ([]string, error) {
	ws := u.ws
	dependents, err := u.tx.Users(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
	dependents = slices.DeleteFunc(dependents, func(other *workspace.Workspace) bool {
		return other.Deletion != nil || withStack && ws.Stack != "" && other.Stack == ws.Stack
	})
	var blockers []string
	for _, dependent := range dependents {
		blockers = append(blockers, fmt.Sprintf("It is still used by workspace %s.", u.nameOf(dependent)))
	}
	if ws.Hold != nil {
		blockers = append(blockers, "It is held. "+ws.HoldAdvice())
	}
	if ws.Lock != nil && ws.Lock.RunID == "" {
		blockers = append(blockers, "It is locked by "+ws.Lock.User+".")
	}
	if ws.Halted() && !ws.NothingToDestroy() {
		blockers = append(blockers, ws.PauseAdvice())
	}
	return blockers, err
}
