package control

import (
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// StartSync asks for a drift check now, and returns the ticket with which AwaitSync gets its verdict.
func (s *Service) StartSync(ctx context.Context, c access.Caller, ref Ref, full bool) (ticket string, err error) {
	err = s.change(ctx, c, access.Plan, ref, func(u *unit) error {
		if why := reconcile.NotCheckable(u.ws); why != "" && !u.ws.Status.Busy {
			return fault.New(fault.Conflict, "workspace %s cannot be checked. %s", u.ws.Name, why)
		}
		if err := u.audit(c, "workspace.sync", ""); err != nil {
			return err
		}
		ticket, err = u.askForCheck(full)
		return err
	})
	return ticket, err
}

func (u *unit) askForCheck(full bool) (ticket string, err error) {
	current := &u.ws.Checks.Current
	ticket = ident.New("check")
	// A check that has not begun will do. One that has may have read the cloud too early.
	if queued := u.openRun(current.RunID()); queued != nil && queued.Status == run.PlanQueued {
		if err := current.Join(ticket); err != nil {
			return "", err
		}
		return ticket, u.tx.RaisePriority(queued.ID)
	}
	ticket = current.Request(ticket, full)
	// A scheduled replay that is in the way may be waiting at a profile's cap.
	return ticket, u.tx.RaisePriority(current.ReplayID())
}

// StartRepair is StartSync for a check whose drift is repaired, whatever the workspace's sync policy says.
func (s *Service) StartRepair(ctx context.Context, c access.Caller, ref Ref, full bool) (ticket string, err error) {
	err = s.change(ctx, c, access.Write, ref, func(u *unit) error {
		if why := reconcile.NotRepairable(u.ws); why != "" {
			return fault.New(fault.Conflict, "workspace %s cannot be repaired. %s", u.ws.Name, why)
		}
		u.ws.Checks.AllowRepairs()
		u.ws.Checks.RepairAsked = true
		if ticket, err = u.askForCheck(full); err != nil {
			return err
		}
		return u.audit(c, "workspace.repair", "")
	})
	return ticket, err
}

// AwaitSync waits a while for the verdict of a check, and for the repair that it may start.
func (s *Service) AwaitSync(ctx context.Context, c access.Caller, ref Ref, ticket string) (result protocol.SyncResult, err error) {
	found, err := s.Workspace(ctx, c, ref)
	if err != nil {
		return result, err
	}
	err = s.await(ctx, found.OrgID, longPoll, func() (bool, error) {
		result, err = read(ctx, s, c, Ref{ID: found.ID}, func(tx *store.Tx, ws *workspace.Workspace) (protocol.SyncResult, error) {
			return syncResult(tx, ws, ticket)
		})
		return result.Done, err
	})
	if err == nil && !result.Done {
		result.Waiting, err = s.WhyCheckWaits(ctx, c, ref)
	}
	return result, err
}

// WhyCheckWaits says so if no worker is there to make a check of the workspace. Otherwise it returns "".
func (s *Service) WhyCheckWaits(ctx context.Context, c access.Caller, ref Ref) (string, error) {
	return read(ctx, s, c, ref, s.missingWorker)
}

func syncResult(tx *store.Tx, ws *workspace.Workspace, ticket string) (protocol.SyncResult, error) {
	checks := ws.Checks
	if checks.Current.Requests.Has(ticket) {
		return protocol.SyncResult{Ticket: ticket}, nil
	}
	i := slices.IndexFunc(checks.History, func(c workspace.Check) bool { return slices.Contains(c.Tickets, ticket) })
	if i < 0 {
		return protocol.SyncResult{}, fault.New(fault.NotFound, "check %q not found", ticket)
	}
	check := checks.History[i]
	result := protocol.SyncResult{Ticket: ticket, Done: true, Drifted: check.Verdict == workspace.DriftFound, Method: check.Method, Why: check.Why, RunID: check.RunID, Error: check.Message}
	if check.Verdict != workspace.CheckFailed {
		result.Assertions, result.Passing = checks.Assertions, check.Passing
	}
	if !result.Drifted {
		return result, nil
	}
	repair, err := shownRun(tx, ws)
	if err != nil {
		return result, err
	}
	if repair != nil && repair.Trigger.Operation() == run.OpRepair &&
		(!repair.Done || !repair.Timeline[0].At.Before(check.At)) {
		result.Repair, result.Done = repair, repair.Done || repair.Confirmable || !ws.Status.Busy
	}
	result.Done = result.Done && !checks.Current.InAudit()
	// What to ignore may come from a profile.
	sync, err := loadSync(tx, ws)
	if err != nil {
		return result, err
	}
	changes, err := optional(changesOf(check.RunID).Get(tx))
	if err != nil {
		return result, err
	}
	late, err := optional(lateSecretsOf(ws.ID).Get(tx))
	if check.Method == workspace.ByPlan && check.Began.After(late.Until) {
		late = run.LateSecrets{}
	}
	result.Changes = run.MaskChanges(sync.Drift(changes), late.Masker())
	return result, err
}
