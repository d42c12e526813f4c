//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// team owns one workspace at a time. It edits it, recovers it when it is held, and at last deletes it and makes another.
type team struct {
	*trial
	number int
	random *rand.Rand
	binary coreengine.Binary
	// uploads says that the team works as the stock CLI does, rather than by declaration.
	uploads bool

	design   *design
	id       string
	deleting bool
	// submitted is the run of the team's latest upload.
	submitted string
	// locking says that the team may hold the workspace's lock.
	locking bool
	serial  int64
	// held is the run of the hold that was last seen, until that is over.
	held string
}

func newTeam(t *trial, number int) *team {
	return &team{
		trial: t, number: number, random: rand.New(rand.NewPCG(t.seed, uint64(1+number))),
		binary: coreengine.Binary(engines[number%2]), uploads: number%4 == 1 || number%8 == 6,
	}
}

func (t *team) name() string { return t.design.Owner }

func (t *team) isCalm() bool {
	select {
	case <-t.calm:
		return true
	default:
		return false
	}
}

// persist repeats a request until a server gives its own answer.
func persist[T any](ctx context.Context, request func() (T, error)) (value T, err error) {
	for {
		if value, err = request(); err == nil || fault.CodeOf(err) != "" || !sleep.For(ctx, 100*time.Millisecond) {
			return value, err
		}
	}
}

func (t *team) work(ctx context.Context) error {
	for life := 1; !t.isCalm() || life == 1; life++ {
		t.design, t.deleting, t.serial = newDesign(fmt.Sprintf("team%d-%d", t.number, life)), false, 0
		for edits := 2 + t.random.IntN(4); edits > 0; edits-- {
			if err := t.change(ctx); err != nil || t.isCalm() {
				return err
			}
		}
		if err := t.remove(ctx); err != nil {
			return err
		}
	}
	return nil
}

// change makes an edit, and sees it through.
func (t *team) change(ctx context.Context) error {
	t.design.edit(t.random)
	t.submitted = ""
	if err := t.declare(ctx); err != nil {
		return err
	}
	// Some edits are overtaken by the next while they are being applied.
	overtake := !t.uploads && t.random.IntN(4) == 0
	err := t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		switch {
		case st == nil:
			return false, fmt.Errorf("workspace %s has vanished", t.name())
		case t.uploads:
			return t.drive(ctx, st)
		case overtake && st.Run != nil && st.Run.Status == run.Applying && len(t.design.imports) == 0:
			overtake = false
			t.design.edit(t.random)
			t.counts.add("Workload", "edits during an apply")
			return false, t.declare(ctx)
		}
		return st.Phase == workspace.Ready && !st.Busy, t.hurry(ctx, st)
	})
	if err != nil {
		return err
	}
	saved, err := t.savedIDs(ctx)
	if err != nil {
		return err
	}
	t.checker.checkSettled(t.design, t.cloud.Live(t.name()), saved)
	for range t.design.imports {
		t.counts.add("Recovery", "resources adopted by the printed import blocks")
	}
	if !t.uploads {
		t.counts.add("Workload", "declared edits that settled")
		return nil
	}
	t.counts.add("Workload", "uploads that settled")
	return t.writeState(ctx)
}

func (t *team) declare(ctx context.Context) error {
	header := func(kind protocol.Kind, name string) protocol.Header {
		return protocol.Header{APIVersion: protocol.APIVersion, Kind: kind, Metadata: protocol.Metadata{Name: name}}
	}
	spec := workspace.Spec{Pool: poolName, Profiles: []string{"ledger"}, Engine: coreengine.Choice{Binary: t.binary}, Approval: workspace.ApproveAuto}
	if !t.uploads {
		spec.Module, spec.Files = module, t.design.files()
	}
	docs := protocol.Documents{
		Profiles:   []protocol.Profile{{Header: header(protocol.KindProfile, "ledger"), Spec: workspace.Profile{Env: map[string]string{"PROBE_LEDGER": t.cloud.url}}}},
		Workspaces: []protocol.Workspace{{Header: header(protocol.KindWorkspace, t.name()), Spec: spec}},
	}
	_, err := persist(ctx, func() (protocol.ApplyResponse, error) {
		return t.client.Apply(ctx, protocol.ApplyRequest{Documents: docs})
	})
	return err
}

func (t *team) remove(ctx context.Context) error {
	t.deleting = true
	_, err := persist(ctx, func() (protocol.DeleteResponse, error) {
		return t.client.Delete(ctx, protocol.KindWorkspace, t.name(), protocol.DeleteRequest{})
	})
	if err != nil && !fault.Is(err, fault.NotFound) {
		return err
	}
	err = t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		if st == nil {
			return true, nil
		}
		return false, t.hurry(ctx, st)
	})
	if err == nil {
		t.checker.checkSettled(&design{Owner: t.name()}, t.cloud.Live(t.name()), nil)
		t.counts.add("Workload", "deletes that finished")
	}
	return err
}

// hurry cuts short the back-off after a failure, while there are faults to come. It is no repair:
// a failure that would not be retried unaided is a violation, and nothing is hurried at the end.
func (t *team) hurry(ctx context.Context, st *protocol.WorkspaceStatus) error {
	switch failed := st.Phase == workspace.Failed || st.Reason == "DestroyFailed"; {
	case !st.RetryAt.IsZero() && !st.Busy && !t.isCalm():
		// It is refused if the workspace has moved on meanwhile.
		_, _ = t.client.Act(ctx, t.name(), protocol.Retry)
		t.counts.add("Workload", "back-offs cut short")
	case failed && st.RetryAt.IsZero() && !st.Busy:
		t.checker.violate(settles, "%s waits for a person, and is not held: %s", t.name(), st.Message)
	}
	return context.Cause(ctx)
}

// follow watches the workspace, and deals with its holds, until step says that it is done. A workspace that is gone has no status.
func (t *team) follow(ctx context.Context, step func(*protocol.WorkspaceStatus) (bool, error)) error {
	defer t.checker.waiting.Delete(t.name())
	for ; ; sleep.For(ctx, 200*time.Millisecond) {
		st, err := t.observe(ctx)
		done := false
		switch {
		case err != nil:
		case st != nil && st.Phase == workspace.Held:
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

// observe reads the workspace's status from any server, and checks its serial and its lock.
func (t *team) observe(ctx context.Context) (*protocol.WorkspaceStatus, error) {
	ws, err := persist(ctx, func() (protocol.Workspace, error) {
		return protocol.Get[protocol.Workspace](ctx, t.client, protocol.KindWorkspace, t.name())
	})
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	t.id = ws.Metadata.ID
	t.checker.observe(t.name(), t.id, ws.Status, t.serial, t.locking)
	t.serial = ws.Status.State.Serial
	return ws.Status, context.Cause(ctx)
}
