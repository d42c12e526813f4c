//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// errGone says that the workspace has been deleted, and has left nothing behind.
var errGone = errors.New("the workspace is gone")

// follow watches the workspace, and deals with its holds and stale locks, until step says that it is done.
func (t *team) follow(ctx context.Context, step func(*protocol.WorkspaceStatus) (bool, error)) error {
	for ; ; sleep.For(ctx, 300*time.Millisecond) {
		st, err := t.observe(ctx)
		if err == nil && t.habit == ownBackend {
			err = t.freeStaleLock(ctx)
		}
		done := false
		switch {
		case err != nil:
		case st.Phase == workspace.Held:
			err = t.recover(ctx, st)
		default:
			if t.held != "" {
				t.counts.add("Holds", "lifted by the worker's return")
				t.held = ""
			}
			done, err = step(st)
		}
		if done || err != nil {
			return err
		}
	}
}

func (t *team) get(ctx context.Context) (protocol.Workspace, error) {
	return persist(ctx, func() (protocol.Workspace, error) {
		return protocol.Get[protocol.Workspace](ctx, t.client, protocol.KindWorkspace, t.name)
	})
}

// observe reads the workspace's status from any server, and checks its serial and its lock.
func (t *team) observe(ctx context.Context) (*protocol.WorkspaceStatus, error) {
	ws, err := t.get(ctx)
	if fault.Is(err, fault.NotFound) {
		if err := t.checker.checkSettled(&design{Owner: t.owner()}, t.cloud.Live(t.owner()), nil); err != nil {
			return nil, err
		}
		return nil, errGone
	}
	if err != nil {
		return nil, err
	}
	if ws.Metadata.ID != t.id || t.wentBack {
		t.id = ws.Metadata.ID
		t.serial = 0
	}
	st := ws.Status
	t.said = fmt.Sprintf("%s, %s: %s", st.Phase, st.Reason, st.Message)
	if err := t.checker.observe(t.owner(), t.id, st, t.serial, t.locking); err != nil {
		return nil, err
	}
	t.serial = st.State.Serial
	return st, context.Cause(ctx)
}

// rest returns the first status that will not change unless a person acts.
func (t *team) rest(ctx context.Context) (last *protocol.WorkspaceStatus, err error) {
	err = t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		last = st
		return t.atRest(ctx, st), nil
	})
	return last, err
}

// atRest also cuts short the back-off after a failure, while there are faults to come. That is no repair:
// a failure that would not be retried unaided is left as it is, and nothing is hurried at the end.
func (t *team) atRest(ctx context.Context, st *protocol.WorkspaceStatus) bool {
	backsOff := !st.RetryAt.IsZero() || st.Reason == "StateLocked" && t.lock.content == nil
	if backsOff && !st.Busy && !t.isCalm() {
		// It is refused if the workspace has moved on meanwhile.
		_, _ = t.client.Act(ctx, t.name, protocol.Retry)
		t.counts.add("Workload", "back-offs cut short")
	}
	return !st.Busy && !backsOff && st.Reason != "StateLocked"
}

func waits(st *protocol.WorkspaceStatus) bool { return st.Run != nil && st.Run.Confirmable }

// settle returns when the workspace is Ready, and then compares the cloud with its state and design.
func (t *team) settle(ctx context.Context) error {
	st, err := t.awaitReady(ctx)
	if err != nil {
		return err
	}
	saved, err := t.saved(ctx)
	if err != nil {
		return err
	}
	// A workspace that is taken for empty is deleted with no destroy.
	if st.State.Resources < len(saved) {
		return t.checker.violate(t.owner(), accounted, "Furrow counts %d resources in the state of %s, which has %d",
			st.State.Resources, t.owner(), len(saved))
	}
	if err := t.checker.checkSettled(t.design, t.cloud.Live(t.owner()), saved); err != nil {
		return err
	}
	t.checker.history.settled(t.design)
	if len(t.design.imports) == 0 {
		return nil
	}
	for range t.design.imports {
		t.counts.add("Recovery", "resources adopted by the printed import blocks")
	}
	// The blocks have done their work, and would fail a later plan that finds their object gone.
	t.design.imports = nil
	if t.habit == uploads {
		return inTurn(t.uploadAll, t.settle)(ctx)
	}
	return inTurn(t.declare, t.settle)(ctx)
}

func (t *team) awaitReady(ctx context.Context) (*protocol.WorkspaceStatus, error) {
	for {
		st, err := t.rest(ctx)
		switch {
		case err != nil:
			return nil, err
		case waits(st) && t.habit == uploads && !t.deleting:
			_, _ = t.client.ActOnRun(ctx, st.Run.ID, protocol.Discard) // It is one whose answer was lost.
		case waits(st):
			t.review(ctx, st.Run.ID)
			sleep.For(ctx, 100*time.Millisecond)
		case st.Phase == workspace.Ready:
			return st, nil
		case st.Reason == "RepairFailed", st.Reason == "RepairStopped" && st.Failure != nil:
			// A failed apply stays in the status even after a clean check, and the status says to do this.
			if _, err := t.client.Act(ctx, t.name, protocol.Retry); err == nil {
				t.counts.add("Recovery", "failed repairs retried")
			}
			sleep.For(ctx, 100*time.Millisecond)
		case st.Phase == workspace.Drifted, st.Reason == "CheckFailed":
			if err := t.checkClean(ctx); err != nil {
				return nil, err
			}
		default:
			return nil, t.checker.violate(t.owner(), settles, "%s waits for a person, and is not held: %s", t.owner(), t.said)
		}
	}
}

// pull returns the current state file, or nothing if there is none.
func (t *team) pull(ctx context.Context) ([]byte, error) {
	if t.habit == ownBackend {
		return t.bucket.read(ctx, t.stateKey())
	}
	raw, err := persist(ctx, func() ([]byte, error) { return t.client.PullState(ctx, t.name, "") })
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return raw, err
}

// saved returns the objects in the current state file.
func (t *team) saved(ctx context.Context) (values, error) {
	raw, err := t.pull(ctx)
	if err != nil || raw == nil {
		return nil, err
	}
	file, err := readStateFile(raw)
	return file.values(), err
}

// snapshot is a settled workspace, as people keep it: a printout, a state file, and the ID of that state if it is
// hosted.
type snapshot struct {
	printout protocol.Workspace
	state    []byte
	version  string
}

func (t *team) snapshot(ctx context.Context) (*snapshot, error) {
	printout, err := t.get(ctx)
	if err != nil {
		return nil, err
	}
	printout.Status = nil
	s := &snapshot{printout: printout}
	s.state, err = t.pull(ctx)
	if err != nil || t.habit == ownBackend {
		return s, err
	}
	versions, err := persist(ctx, func() ([]protocol.StateVersion, error) { return t.client.StateVersions(ctx, t.name) })
	for _, v := range versions {
		if v.Current {
			s.version = v.ID
		}
	}
	return s, err
}
