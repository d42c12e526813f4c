//go:build linux

package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
	"furrow/internal/worker/spool"
)

// recover does what docs/state.md tells an operator to do about a hold, once the apply is surely over.
func (t *team) recover(ctx context.Context, st *protocol.WorkspaceStatus) error {
	if t.held = st.Run.ID; t.mayDeliver(st.Run) {
		return nil
	}
	// A provider whose engine is dead has nobody to answer, and does not always leave.
	killAll(func(d descendant) bool { return d.role == provider && strings.Contains(d.dir, t.id) })
	sleep.For(ctx, 200*time.Millisecond)
	recovery, err := persist(ctx, func() (protocol.Recovery, error) { return t.client.Recovery(ctx, t.name()) })
	if fault.Is(err, fault.Conflict) || err == nil && (recovery.RunID != t.held || t.mayDeliver(st.Run)) {
		return nil
	} else if err != nil {
		return err
	}
	saved, err := t.savedIDs(ctx)
	if err != nil {
		return err
	}
	imports := map[string]string{}
	for _, o := range t.cloud.Live(t.name()) {
		if saved[o.ID] {
			continue
		}
		suspect := t.checker.checkNamed(o, recovery)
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
	if t.design.imports, t.submitted = imports, ""; !t.deleting {
		if err := t.declare(ctx); err != nil {
			return err
		}
	}
	return t.release(ctx)
}

// release never repeats its request blindly, which might lift the next hold unseen.
func (t *team) release(ctx context.Context) error {
	for ctx.Err() == nil {
		_, _ = t.client.Act(ctx, t.name(), protocol.Release)
		recovery, err := persist(ctx, func() (protocol.Recovery, error) { return t.client.Recovery(ctx, t.name()) })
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
	return len(descendants(func(d descendant) bool { return d.role == engine && strings.Contains(d.dir, t.id) })) > 0
}
