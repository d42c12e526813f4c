//go:build linux

package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
	"furrow/internal/testenv/ledger"
	"furrow/internal/worker/spool"
)

// recover does what docs/state.md tells an operator to do about a hold, once the apply is surely over.
func (t *team) recover(ctx context.Context, st *protocol.WorkspaceStatus) error {
	t.held = st.Run.ID
	if t.mayDeliver(st.Run) {
		return nil
	}
	// A provider whose engine is dead has nobody to answer, and does not always leave.
	killAll(func(d descendant) bool { return d.role == provider && strings.Contains(d.dir, t.id) })
	sleep.For(ctx, 200*time.Millisecond)
	recovery, err := persist(ctx, func() (protocol.Recovery, error) { return t.client.Recovery(ctx, t.name) })
	if fault.Is(err, fault.Conflict) || err == nil && (recovery.RunID != t.held || t.mayDeliver(st.Run)) {
		return nil
	} else if err != nil {
		return err
	}
	saved, err := t.saved(ctx)
	if err != nil {
		return err
	}
	imports := map[string]string{}
	for _, o := range t.cloud.Live(t.owner()) {
		if _, ok := saved[o.ID]; ok {
			continue
		}
		suspect, err := t.checker.checkNamed(o, recovery)
		if err != nil {
			return err
		}
		switch {
		case t.design.imports[o.ID] != "" && !t.deleting:
			imports[o.ID] = t.design.imports[o.ID]
		case suspect.Import != "" && !suspect.InState && !t.deleting && t.design.Shapes[o.Name] == o.Shape:
			imports[o.ID] = suspect.Import
		default:
			t.cloud.Destroy(o)
			t.counts.add("Recovery", "resources found and deleted by hand")
		}
	}
	t.design.imports = imports
	t.submitted = ""
	if !t.deleting {
		if err := t.declare(ctx); err != nil {
			return err
		}
	}
	return t.release(ctx)
}

// release never repeats its request blindly, which might lift the next hold unseen.
func (t *team) release(ctx context.Context) error {
	for ctx.Err() == nil {
		_, _ = t.client.Act(ctx, t.name, protocol.Release)
		recovery, err := persist(ctx, func() (protocol.Recovery, error) { return t.client.Recovery(ctx, t.name) })
		if err != nil || recovery.RunID != t.held {
			t.counts.add("Holds", "recovered and released")
			t.held = ""
			break
		}
	}
	return context.Cause(ctx)
}

// mayDeliver looks at the machines for the run's spool, and for its engine.
func (t *team) mayDeliver(r *protocol.Run) bool {
	for _, m := range t.machines {
		holds := func(dir string) bool {
			s, err := spool.Open(dir)
			return err == nil && s.Job.Run != nil && s.Job.Run.RunID == r.ID
		}
		if !r.Done && slices.ContainsFunc(m.spools(), holds) {
			return true
		}
	}
	return len(t.engines()) > 0
}

// engines returns those that are at work on the workspace.
func (t *team) engines() []descendant {
	return descendants(func(d descendant) bool { return d.role == engine && strings.Contains(d.dir, t.id) })
}

// review reads a plan that waits although the documents are right, and approves it if it does only what the team wants.
// Any other is left alone: either it is about to be superseded, or the workspace never settles.
func (t *team) review(ctx context.Context, id string) {
	r, err := t.client.Run(ctx, id)
	if err != nil || slices.ContainsFunc(r.Changes, func(c run.Change) bool { return !t.wants(c) }) {
		return
	}
	_, err = t.client.ActOnRun(ctx, id, protocol.Approve)
	if err != nil {
		return // The next look shows whether it still waits.
	}
	for _, gate := range r.Gates {
		t.log.Println(t.owner(), "approved", id, gate.Message)
		t.counts.add("Gates on plans that were right, read and approved", gate.Reason)
	}
}

func (t *team) wants(c run.Change) bool {
	live := t.cloud.Live(t.owner())
	i := slices.IndexFunc(live, func(o ledger.Object) bool { return addressOf(o.Name) == c.Address })
	switch {
	case i < 0:
		return true
	case c.Action == run.Create, c.Action == run.Forget:
		return false
	case c.Destroys():
		return t.deleting || t.design.Shapes[live[i].Name] != live[i].Shape
	}
	return live[i].Name == planObject || !slices.ContainsFunc(c.Attributes, func(a run.AttributeChange) bool {
		return a.Path == "value" && a.After != strconv.Quote(t.design.objectValue())
	})
}
