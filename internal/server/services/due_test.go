package services_test

import (
	"maps"
	"slices"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

func TestAChangeThatSpreadsWithinABatchOfTimersWakesEveryone(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		names := map[string]string{}
		for _, name := range []string{"x", "y", "z"} {
			w.declare(name, workspace.Spec{})
			ws, err := w.Views.Workspaces().Get(t.Context(), admin, org, name)
			must(t, err)
			names[ws.Metadata.ID] = name
		}
		// A batch goes by ID, so it comes to the middle one last.
		ids := slices.Sorted(maps.Keys(names))
		top, bottom, middle := names[ids[0]], names[ids[1]], names[ids[2]]
		w.converge(top, module(top))
		// One that is driven from the CLI stays current, whatever its upstreams do.
		w.declare(middle, workspace.Spec{DependsOn: []string{top}})
		id := w.upload(middle, lifecycle.RunRequest{})
		w.take(protocol.JobPlan, middle).finish(planned(created))
		must(t, w.Runs.ActOnRun(t.Context(), admin, id, protocol.Approve))
		w.take(protocol.JobApply, middle).apply()
		w.converge(bottom, workspace.Spec{Module: "#", DependsOn: []string{middle}})
		w.pass(0)

		must(t, w.store.Update(t.Context(), func(tx *store.Tx) error {
			for _, id := range ids {
				ws, err := tx.LockWorkspace(id)
				if err != nil {
					return err
				}
				ws.DueAt, ws.Dirty = w.Now(), ws.Name == top
				if err := tx.SaveWorkspace(ws); err != nil {
					return err
				}
			}
			return nil
		}))
		w.pass(0)
		w.wantPhase(top, workspace.Reconciling)
		w.wantPhase(bottom, workspace.Ready)
	})
}
