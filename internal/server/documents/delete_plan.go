package documents

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// PlanDelete refuses what Delete would refuse, and otherwise starts a speculative plan of the workspace's destroy.
func (s *Service) PlanDelete(
	ctx context.Context, c access.Caller, ref authz.Ref, req protocol.DeletePlanRequest,
) (plan protocol.DeletePlan, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		plan = protocol.DeletePlan{}
		b, err := beginBatch(s.Env, tx, c, ref.Org)
		if err != nil {
			return err
		}
		d := newDeleter(b)
		ws, err := ref.FindFor(tx, c, access.Admin, tx.LockWorkspace)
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
		if err := d.protections.Check(ws); err != nil {
			return err
		}
		if warning := leftInOwnBackend(ws, false); warning != "" {
			plan.Warnings = []string{warning}
		}
		return lifecycle.WithLockedWorkspace(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			return planDelete(wtx, c, req, &plan)
		})
	})
	return plan, err
}

func planDelete(
	wtx *lifecycle.WorkspaceTx, c access.Caller, req protocol.DeletePlanRequest, plan *protocol.DeletePlan,
) (err error) {
	ws := wtx.Workspace
	plan.Blockers, err = deleteBlockers(wtx, req.WithStack)
	if err != nil || ws.NothingToDestroy() {
		return err
	}
	if !req.Again {
		ws.FetchAfter = wtx.Now.UTC()
	}
	r, err := wtx.StartRun(lifecycle.ByCaller(c), lifecycle.DeletePlan{})
	if errors.Is(err, lifecycle.ErrFetching) {
		plan.Fetching = true
		return nil
	}
	if err != nil {
		return err
	}
	plan.RunID = r.ID
	plan.NeedsApproval = ws.DestroyWaits(false, run.Counts{Destroy: 1})
	return wtx.Audit(c, "run.create", "%s", r.ID)
}

// deleteBlockers says what a delete would wait for, apart from approval and runs that end by themselves.
func deleteBlockers(wtx *lifecycle.WorkspaceTx, withStack bool) ([]string, error) {
	ws := wtx.Workspace
	dependents, err := wtx.Tx.Dependents(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
	if err != nil {
		return nil, fmt.Errorf("list the dependents: %w", err)
	}
	dependents = slices.DeleteFunc(dependents, func(other *workspace.Workspace) bool {
		return other.Deletion != nil || withStack && ws.Stack != "" && other.Stack == ws.Stack
	})
	var blockers []string
	for _, dependent := range dependents {
		blockers = append(blockers, fmt.Sprintf("It is still used by workspace %s.", ws.NameOf(dependent)))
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
	return blockers, nil
}

// leftInOwnBackend says what a delete leaves in the user's own backend, or returns "" if that is nothing.
func leftInOwnBackend(ws *workspace.Workspace, orphan bool) string {
	known := ws.State
	switch {
	case orphan && !known.Hosted() && !known.Empty:
		return "the resources of " + ws.Name + " still exist, and their state stays in " + known.Pinned.String()
	case ws.OnlySeenState() && !known.Empty:
		return "Furrow never applied " + ws.Name + ", so the plan that destroys the resources in " + known.Pinned.String() +
			" waits for approval; to leave them, use `furrow delete workspace " + ws.Name + " --orphan`"
	case known.Pinned != nil:
		return ""
	case known.Found != nil && !known.Found.Target.Hosted():
		return "Furrow never applied " + ws.Name + ", so it destroys nothing; whatever is in " +
			known.Found.Target.String() + " stays"
	case known.Found == nil && (ws.Spec.Backend == workspace.ModuleBackend || ws.Spec.ConfiguresBackend() ||
		known.MayFollowModule && ws.Spec.Backend == ""):
		return "Furrow never read the state of " + ws.Name +
			", so it destroys nothing; if the module has a backend of its own, whatever is there stays"
	}
	return ""
}
