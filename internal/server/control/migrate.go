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

// Migrate moves a workspace's state to where its spec and profiles now say.
func (s *Service) Migrate(ctx context.Context, c access.Caller, ref Ref, req protocol.MigrateRequest) (resp protocol.MigrateResponse, err error) {
	var started *run.Run
	var ws *workspace.Workspace
	err = s.change(ctx, c, access.Admin, ref, func(u *unit) error {
		ws, started = u.ws, nil
		in, err := u.migrationInputs()
		if err != nil {
			return err
		}
		from := *ws.State.Pinned
		resp = protocol.MigrateResponse{From: from.String(), To: in.Backend.String()}
		if err := u.audit(c, "state.migrate", "from %s to %s", resp.From, resp.To); err != nil {
			return err
		}
		switch {
		case from.Location == in.Backend.Location && (!req.Accept || from.Hosted()):
			return fault.New(fault.Conflict, "the state of %s is already in %s; to move it, change the workspace's profiles first. If it has vanished or been replaced there, --accept takes it as it is", ws.Name, from)
		case req.Accept || from.Hosted() && ws.State.VersionID == "":
			return u.moveState(in.Backend, nil)
		}
		started = &run.Run{Trigger: run.ByMigrate, Mode: run.Writing, MigrateFrom: &from}
		return u.addRun(started, in, c.Name)
	})
	if err == nil && started != nil {
		resp.Run = new(describeRun(started, ws))
	}
	return resp, err
}

func (u *unit) migrationInputs() (run.Inputs, error) {
	ws := u.ws
	in := run.Inputs{Engine: u.materials.Engine()}
	if ws.Applied != nil {
		in.Engine = ws.Applied.Engine
	}
	// A change that has not been reconciled yet may end a run that holds the lock.
	if err := u.settle(); err != nil {
		return in, err
	}
	if ws.State.Pinned == nil {
		return in, fault.New(fault.Conflict, "workspace %s has no state to move; its first apply will write wherever its profiles say", ws.Name)
	}
	obstacle := u.materials.Credentials(&in)
	shared, err := u.sharedState(in.Backend)
	if obstacle = cmp.Or(obstacle, shared); obstacle != nil {
		return in, fault.New(fault.Conflict, "%s", obstacle.Message)
	}
	if err := cmp.Or(err, ws.LockedError("")); err != nil || ws.AttemptedRunID == "" {
		return in, err
	}
	// The old backend's credentials may have gone with the old profile.
	old, err := inputsOf(ws.AttemptedRunID).Get(u.tx)
	if !ws.State.Hosted() {
		in.Env = mergeMaps(old.Env, in.Env)
	}
	return in, err
}

// moveState records that the state is now at target. summary describes it, if it has been read there.
func (u *unit) moveState(target backend.Target, summary *state.Summary) error {
	ws := u.ws
	moved := workspace.State{Pinned: &target}
	if summary != nil && target.Hosted() {
		moved = ws.State
		moved.Pinned = &target
	}
	ws.State = moved
	ws.Checks.Disown()
	ws.Retry(u.Now)
	if summary == nil {
		// What was applied says nothing about the state that is there.
		ws.Dirty = ws.Spec.Declared()
		if ws.Applied != nil {
			ws.Applied.Partial = true
		}
		return u.tx.DeleteBlob(store.Blob(summaryOf(ws.ID)))
	}
	return u.observeOwnBackend(summary)
}

// observeOwnBackend records what a job found in the user's own backend.
func (u *unit) observeOwnBackend(summary *state.Summary) error {
	if summary == nil || u.ws.State.Hosted() {
		return nil
	}
	// State that has vanished must not unpin its lineage, or the next plan would create everything again.
	if summary.Lineage == "" && u.ws.State.Lineage != "" {
		return nil
	}
	u.ws.State.Observe(*summary)
	return summaryOf(u.ws.ID).Put(u.tx, *summary)
}
