package services_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// requireSaved fails the test if a transaction has changed a run, or a workspace's outputs, without recording that.
// Every world calls it in every transaction on a workspace.
func (w *world) requireSaved(tx *store.Tx, ws *workspace.Workspace, runs []*run.Run) {
	for _, r := range runs {
		stored, err := tx.Run(r.ID)
		if err != nil {
			w.t.Errorf("run %s cannot be read back: %v", r.ID, err)
			continue
		}
		got, want := encode(w.t, stored), encode(w.t, r)
		if !bytes.Equal(got, want) {
			w.t.Errorf("a change to a run was not saved:\nstored:    %s\nin memory: %s", got, want)
		}
	}
	// A workspace that is new has no stored outputs to compare with.
	stored, err := tx.Workspace(ws.ID)
	if err != nil || ws.OutputsChanged() {
		return
	}
	before, now := encode(w.t, stored.OutputsForDependents()), encode(w.t, ws.OutputsForDependents())
	if !bytes.Equal(before, now) {
		w.t.Errorf("the outputs of %s went from %s to %s, and its dependents would not be told", ws.Name, before, now)
	}
}

func encode[T any](t *testing.T, value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Errorf("encode: %v", err)
	}
	return data
}
