package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Migrate moves a workspace's state to where its spec, profiles and module now say, or takes what is there.
func (s *Service) Migrate(ctx context.Context, c access.Caller, ref Ref, req protocol.MigrateRequest) (resp protocol.MigrateResponse, err error) {
	if req.DryRun && !req.Accept {
		return resp, fault.New(fault.Invalid, "--dry-run says what --accept would take; give both")
	}
	var started *run.Run
	var ws *workspace.Workspace
	err = s.change(ctx, c, access.Admin, ref, func(u *unit) error {
		ws, started = u.ws, nil
		in, err := u.migrationInputs(req)
		if err != nil {
			return err
		}
		from, to := *ws.State.Pinned, in.Backend
		resp = protocol.MigrateResponse{From: from.String(), To: to.String()}
		if err := u.audit(c, "state.migrate", "from %s to %s%s", resp.From, resp.To, describeMigrateFlags(req)); err != nil {
			return err
		}
		switch {
		case from.Same(to) && (!req.Accept || from.Hosted()):
			return fault.New(fault.Conflict, "the state of %s is already in %s; to move it, first change the workspace's profiles or backend. "+
				"If it has vanished or been replaced there, --accept takes it as it is", ws.Name, from)
		case req.Accept && to.Hosted():
			resp.Found, err = u.acceptHosted(to, req.DryRun)
			return err
		case req.Accept, from.Hosted() && ws.State.VersionID == "":
			// A migration from a place to itself only reads it.
			from = to
		}
		started = &run.Run{
			Origin: run.FromAPI, Operation: run.OpMigrate, Mode: run.Writing, MigrateFrom: &from, DryRun: req.DryRun,
		}
		if err := u.reserveDestination(to); err != nil {
			return err
		}
		return u.addRun(started, in, c.Name)
	})
	if err == nil && started != nil {
		resp.Run = new(describeRun(started, ws))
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

func (u *unit) migrationInputs(req protocol.MigrateRequest) (run.Inputs, error) {
	ws := u.ws
	in := run.Inputs{Engine: u.materials.Engine()}
	if ws.Applied != nil {
		in.Engine = ws.Applied.Engine
	}
	if ws.Restored() && !req.DespiteRestore && !req.DryRun {
		return in, fault.New(fault.Conflict, "workspace %s was restored from a backup, so its state may have been written or moved since, "+
			"and a migration could put an old copy in its place. If you have checked that, add --despite-restore", ws.Name)
	}
	// A change that has not been reconciled yet may end a run that holds the lock.
	if err := u.settle(); err != nil {
		return in, err
	}
	if ws.State.Pinned == nil {
		return in, fault.New(fault.Conflict, "workspace %s has no state to move; its first apply will write wherever its profiles or its module say", ws.Name)
	}
	if obstacle := u.materials.Credentials(&in); obstacle != nil {
		return in, fault.New(fault.Conflict, "%s", obstacle.Message)
	}
	if err := ws.LockedError(""); err != nil {
		return in, err
	}
	if err := u.findDestination(&in); err != nil {
		return in, err
	}
	if err := u.checkUnshared(in.Backend); err != nil || ws.AttemptedRunID == "" {
		return in, err
	}
	// The old backend's credentials may have gone with the old profile.
	old, err := inputsOf(ws.AttemptedRunID).Get(u.tx)
	if !ws.State.Hosted() {
		in.Env, in.Secrets = mergeMaps(old.Env, in.Env), append(in.Secrets, old.Secrets...)
	}
	return in, err
}

// findDestination replaces a lookup of the module's backend by the place that a plan found.
func (u *unit) findDestination(in *run.Inputs) error {
	if in.Backend.Lookup == nil {
		return nil
	}
	found := u.foundBackend()
	switch {
	case found != nil:
		in.Backend, in.Engine = found.Target, cmp.Or(found.Engine, in.Engine)
	case u.ws.State.Pinned.FromModule && u.ws.Deletion != nil:
		in.Backend = *u.ws.State.Pinned
	default:
		return fault.New(fault.Conflict, "no plan has read the backend block of today's code yet, so the destination is not known; "+
			"see `furrow get workspace %s`, and migrate once a plan has run", u.ws.Name)
	}
	return nil
}

func (u *unit) checkUnshared(target backend.Target) error {
	shared, err := u.sharedState(target)
	if shared != nil {
		return fault.New(fault.Conflict, "%s", shared.Message)
	}
	return err
}

// acceptHosted goes back to the copy that the workspace left in Furrow, if there is one, and says what that is.
func (u *unit) acceptHosted(target backend.Target, dryRun bool) (string, error) {
	version, err := u.lastHostedVersion()
	if err != nil {
		return "", err
	}
	var found state.Summary
	if version != nil {
		found, err = summaryOf(version.ID).Get(u.tx)
		if err != nil {
			return "", err
		}
	}
	text := "Furrow holds " + found.Describe() + "."
	if dryRun {
		return text, nil
	}
	if err := u.acceptState(target, found); err != nil || version == nil {
		return text, err
	}
	u.ws.State.VersionID = version.ID
	return text, u.publishAccepted()
}

// lastHostedVersion returns the newest state version that was ever current, or nil.
func (u *unit) lastHostedVersion() (*state.Version, error) {
	for window := (store.Window{Limit: pageSize}); ; window.Offset += window.Limit {
		versions, err := u.tx.StateVersions(u.ws.ID, window)
		if err != nil || len(versions) == 0 {
			return nil, err
		}
		for _, v := range versions {
			if !v.Pending && !v.SetAside {
				return v, nil
			}
		}
	}
}

// afterMigration records where a migration that succeeded has left the state.
func (u *unit) afterMigration(r *run.Run, target backend.Target, res *run.Result) error {
	if r.DryRun {
		return nil
	}
	// The reservation keeps others away, except one that claimed the place at the very same moment.
	shared, err := u.sharedState(target)
	if err != nil {
		return err
	}
	if shared != nil {
		res.Outcome, res.Message = run.Failed, shared.Message
		return nil
	}
	found := *cmp.Or(res.State, &state.Summary{})
	if r.MigrateFrom.Same(target) {
		if err := u.acceptState(target, found); err != nil || found.Lineage == "" {
			return err
		}
		if err := summaryOf(u.ws.ID).Put(u.tx, found); err != nil {
			return err
		}
		return u.publishAccepted()
	}
	ws := u.ws
	ws.State.Pinned = &target
	if target.Hosted() {
		ws.State.Seen = false
	} else {
		ws.State.VersionID = ""
	}
	ws.Checks.Disown()
	ws.Retry(u.Now)
	return u.observeOwnBackend(&found)
}

// acceptState makes the state at target the workspace's, although Furrow did not put it there.
func (u *unit) acceptState(target backend.Target, found state.Summary) error {
	ws := u.ws
	before := ws.State
	ws.State.MoveTo(target)
	ws.State.Seen = before.Seen && !target.Hosted()
	switch {
	case found.Lineage != "":
		ws.State.Lineage, ws.State.Serial, ws.State.Resources = before.Lineage, before.Serial, before.Resources
		ws.State.Adopted, ws.State.WentBack = before.Adopted, before.WentBack
		ws.State.Notice(found, u.Now)
	case !found.Encrypted && ws.Outputs != nil:
		ws.Outputs = state.Outputs{}
	}
	ws.Checks.Disown()
	ws.Retry(u.Now)
	// What was applied says nothing about the state that is there.
	ws.Dirty = ws.Spec.Declared()
	if ws.Spec.Policy == workspace.Observe {
		ws.Last = nil
	}
	if ws.Applied != nil {
		ws.Applied.Partial = true
	}
	return u.forgetOwnState()
}

func (u *unit) publishAccepted() error {
	in, err := u.attemptedInputs()
	if err != nil {
		return err
	}
	return u.publishLatest(in)
}
