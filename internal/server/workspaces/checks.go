package workspaces

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// StartSync asks for a drift check now. It returns the ID of the request, with which AwaitSync gets the verdict.
func (s *Service) StartSync(
	ctx context.Context, c access.Caller, ref authz.Ref, full bool,
) (requestID string, err error) {
	err = lifecycle.Change(ctx, s.Env, c, access.Plan, ref, func(wtx *lifecycle.WorkspaceTx) error {
		if why := reconcile.NotCheckable(wtx.Workspace); why != "" && !wtx.Workspace.Status.Busy {
			return fault.New(fault.Conflict, "workspace %s cannot be checked. %s", wtx.Workspace.Name, why)
		}
		if err := wtx.Audit(c, "workspace.sync", ""); err != nil {
			return err
		}
		requestID, err = askForCheck(wtx, full)
		return err
	})
	return requestID, err
}

func askForCheck(wtx *lifecycle.WorkspaceTx, full bool) (requestID string, err error) {
	current := &wtx.Workspace.Checks.Current
	requestID = ident.New("check")
	// The request can join a check that has not begun. A check under way may have read the cloud too early.
	if queued := wtx.OpenRun(current.RunID()); queued != nil && queued.Status == run.PlanQueued {
		if err := current.Join(requestID); err != nil {
			return "", err
		}
		return requestID, wtx.Tx.RaisePriority(queued.ID)
	}
	requestID = current.Request(requestID, full)
	// The request waits for any scheduled replay, and a profile's limit on checks may be keeping that in the queue.
	return requestID, wtx.Tx.RaisePriority(current.ReplayID())
}

// StartRepair is StartSync for a check whose drift is repaired, whatever the workspace's sync policy says.
func (s *Service) StartRepair(
	ctx context.Context, c access.Caller, ref authz.Ref, full bool,
) (requestID string, err error) {
	err = lifecycle.Change(ctx, s.Env, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		if why := reconcile.NotRepairable(wtx.Workspace); why != "" {
			return fault.New(fault.Conflict, "workspace %s cannot be repaired. %s", wtx.Workspace.Name, why)
		}
		wtx.Workspace.Checks.AllowRepairs()
		wtx.Workspace.Checks.RepairAsked = true
		requestID, err = askForCheck(wtx, full)
		if err != nil {
			return err
		}
		return wtx.Audit(c, "workspace.repair", "")
	})
	return requestID, err
}

// AwaitSync is a long poll for the verdict of a check, and for the repair that the check may start.
func (s *Service) AwaitSync(
	ctx context.Context, c access.Caller, ref authz.Ref, requestID string,
) (result protocol.SyncResult, err error) {
	found, err := s.Workspace(ctx, c, ref)
	if err != nil {
		return result, err
	}
	err = s.Await(ctx, found.OrgID, usecase.LongPoll, func() (bool, error) {
		result, err = authz.ReadWorkspace(ctx, s.Env, c, authz.Ref{ID: found.ID},
			func(tx *store.Tx, ws *workspace.Workspace) (protocol.SyncResult, error) {
				return syncResult(tx, ws, requestID)
			})
		return result.Done, err
	})
	if err == nil && !result.Done {
		result.Waiting, err = s.WhyCheckWaits(ctx, c, ref)
	}
	return result, err
}

// WhyCheckWaits says so if no worker is there to make a check of the workspace. Otherwise it returns "".
func (s *Service) WhyCheckWaits(ctx context.Context, c access.Caller, ref authz.Ref) (string, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (string, error) {
		return views.MissingWorker(s.Env, tx, ws)
	})
}

// syncResult describes how far the check that answers a request has come.
func syncResult(tx *store.Tx, ws *workspace.Workspace, requestID string) (protocol.SyncResult, error) {
	checks := ws.Checks
	if checks.Current.Requests.Has(requestID) {
		return protocol.SyncResult{Ticket: requestID}, nil
	}
	i := slices.IndexFunc(checks.History, func(c workspace.Check) bool {
		return slices.Contains(c.RequestIDs, requestID)
	})
	if i < 0 {
		return protocol.SyncResult{}, fault.New(fault.NotFound, "check %q not found", requestID)
	}
	check := checks.History[i]
	result := protocol.SyncResult{
		Ticket:  requestID,
		Done:    true,
		Drifted: check.Verdict == workspace.DriftFound,
		Method:  check.Method,
		Why:     check.Why,
		RunID:   check.RunID,
		Error:   check.Message,
	}
	if check.Verdict != workspace.CheckFailed {
		result.Assertions = checks.Assertions
		result.Passing = check.Passing
	}
	if !result.Drifted {
		return result, nil
	}
	repair, err := views.ShownRun(tx, ws)
	if err != nil {
		return result, err
	}
	if repair != nil && repair.Trigger.Operation() == run.OpRepair &&
		(!repair.Done || !repair.Timeline[0].At.Before(check.At)) {
		result.Repair = repair
		result.Done = repair.Done || repair.Confirmable || !ws.Status.Busy
	}
	result.Done = result.Done && !checks.Current.InAudit()
	// The list of drift to ignore may come from a profile.
	sync, err := inputs.LoadSync(tx, ws)
	if err != nil {
		return result, fmt.Errorf("read the sync settings: %w", err)
	}
	changes, err := usecase.Optional(blob.Changes(check.RunID).Get(tx))
	if err != nil {
		return result, fmt.Errorf("read the check's changes: %w", err)
	}
	late, err := usecase.Optional(blob.LateSecrets(ws.ID).Get(tx))
	if err != nil {
		return result, fmt.Errorf("read the late secrets: %w", err)
	}
	if check.Method == workspace.ByPlan && check.Began.After(late.Until) {
		late = run.LateSecrets{}
	}
	result.Changes = run.MaskChanges(sync.Drift(changes), late.Masker())
	return result, nil
}
