package states

import (
	"cmp"
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Migrate moves a workspace's state to where its spec, profiles and module now say, or takes what is there.
func (s *Service) Migrate(
	ctx context.Context, c access.Caller, ref authz.Ref, req protocol.MigrateRequest,
) (resp protocol.MigrateResponse, err error) {
	if req.DryRun && !req.Accept {
		return resp, fault.New(fault.Invalid, "--dry-run says what --accept would take; give both")
	}
	var started *run.Run
	var ws *workspace.Workspace
	err = lifecycle.Change(ctx, s.Env, c, access.Admin, ref, func(wtx *lifecycle.WorkspaceTx) error {
		ws = wtx.Workspace
		started = nil
		in, err := migrationInputs(wtx, req)
		if err != nil {
			return err
		}
		from, to := *ws.State.Pinned, in.Backend
		resp = protocol.MigrateResponse{From: from.String(), To: to.String()}
		flags := describeMigrateFlags(req)
		if err := wtx.Audit(c, "state.migrate", "from %s to %s%s", resp.From, resp.To, flags); err != nil {
			return err
		}
		switch {
		case from.Same(to) && (!req.Accept || from.Hosted()):
			return fault.New(fault.Conflict,
				"the state of %s is already in %s; to move it, first change the workspace's profiles or backend. "+
					"If it has vanished or been replaced there, --accept takes it as it is",
				ws.Name, from,
			)
		case req.Accept && to.Hosted():
			resp.Found, err = acceptHosted(wtx, to, req.DryRun)
			return err
		case req.Accept, from.Hosted() && ws.State.VersionID == "":
			// A migration from a place to itself only reads it.
			from = to
		}
		started, err = wtx.StartRun(lifecycle.ByCaller(c), lifecycle.Migration{From: from, Inputs: in, DryRun: req.DryRun})
		return err
	})
	if err == nil && started != nil {
		resp.Run = new(views.DescribeRun(started, ws))
	}
	return resp, err
}

func describeMigrateFlags(req protocol.MigrateRequest) (text string) {
	if req.Accept {
		text += ", accepting what is there"
	}
	if req.DryRun {
		text += ", as a dry run"
	}
	if req.DespiteRestore {
		text += ", despite a restore"
	}
	return text
}

// migrationInputs returns the inputs of a migration's run, or says why the state cannot be moved now.
func migrationInputs(wtx *lifecycle.WorkspaceTx, req protocol.MigrateRequest) (run.Inputs, error) {
	ws := wtx.Workspace
	in := run.Inputs{Engine: wtx.Sources.Engine()}
	if ws.Applied != nil {
		in.Engine = ws.Applied.Engine
	}
	if ws.Restored() && !req.DespiteRestore && !req.DryRun {
		return in, fault.New(
			fault.Conflict,
			"workspace %s was restored from a backup, so its state may have been written or moved since, "+
				"and a migration could put an old copy in its place. If you have checked that, add --despite-restore", ws.Name,
		)
	}
	// A change that has not been reconciled yet may end the run that owns the lock.
	if err := wtx.Reconcile(); err != nil {
		return in, err
	}
	if ws.State.Pinned == nil {
		return in, fault.New(fault.Conflict,
			"workspace %s has no state to move; its first apply will write wherever its profiles or its module say", ws.Name)
	}
	if blocker := wtx.Sources.Credentials(&in); blocker != nil {
		return in, fault.New(fault.Conflict, "%s", blocker.Message)
	}
	if err := ws.LockedError(""); err != nil {
		return in, err
	}
	if err := findDestination(wtx, &in); err != nil {
		return in, err
	}
	if err := checkUnshared(wtx, in.Backend); err != nil || ws.AttemptedRunID == "" {
		return in, err
	}
	// The old backend's credentials may have gone with the old profile.
	old, err := blob.RunInputs(ws.AttemptedRunID).Get(wtx.Tx)
	if err != nil {
		return in, fmt.Errorf("read the inputs of the last apply: %w", err)
	}
	if !ws.State.Hosted() {
		in.Env = usecase.MergeMaps(old.Env, in.Env)
		in.Secrets = append(in.Secrets, old.Secrets...)
	}
	return in, nil
}

// findDestination replaces a lookup of the module's backend by the place that a plan found.
func findDestination(wtx *lifecycle.WorkspaceTx, in *run.Inputs) error {
	if in.Backend.Lookup == nil {
		return nil
	}
	found := wtx.FoundBackend()
	switch {
	case found != nil:
		in.Backend = found.Target
		in.Engine = cmp.Or(found.Engine, in.Engine)
	case wtx.Workspace.State.Pinned.FromModule && wtx.Workspace.Deletion != nil:
		in.Backend = *wtx.Workspace.State.Pinned
	default:
		return fault.New(
			fault.Conflict,
			"no plan has read the backend block of today's code yet, so the destination is not known; "+
				"see `furrow get workspace %s`, and migrate once a plan has run",
			wtx.Workspace.Name)
	}
	return nil
}

func checkUnshared(wtx *lifecycle.WorkspaceTx, target backend.Target) error {
	shared, err := wtx.Locations().Shared(target)
	if shared != nil {
		return fault.New(fault.Conflict, "%s", shared.Message)
	}
	return err
}

// AfterMigration records where a migration that succeeded has left the state.
func AfterMigration(wtx *lifecycle.WorkspaceTx, r *run.Run, target backend.Target, res *run.Result) error {
	if r.DryRun {
		return nil
	}
	// The reservation keeps other workspaces away, unless one of them claimed the place at the very same moment.
	shared, err := wtx.Locations().Shared(target)
	if err != nil {
		return err
	}
	if shared != nil {
		res.Outcome = run.Failed
		res.Message = shared.Message
		return nil
	}
	found := ptr.Deref(res.State, state.Summary{})
	if r.MigrateFrom.Same(target) {
		if err := acceptState(wtx, target, found); err != nil || found.Lineage == "" {
			return err
		}
		if err := blob.StateSummary(wtx.Workspace.ID).Put(wtx.Tx, found); err != nil {
			return fmt.Errorf("save the state's summary: %w", err)
		}
		return publishAccepted(wtx)
	}
	ws := wtx.Workspace
	ws.State.Pinned = &target
	if target.Hosted() {
		ws.State.Seen = false
	} else {
		ws.State.VersionID = ""
	}
	ws.Checks.InvalidateCheck()
	ws.Retry(wtx.Now)
	return ObserveOwnBackend(wtx, &found)
}
