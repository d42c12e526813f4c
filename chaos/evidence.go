//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// giveUp writes down the evidence of a violation, and takes the workspace out of the trial.
func (t *team) giveUp(ctx context.Context) {
	// The evidence is wanted even if the violation has ended the trial.
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	if _, spoiled := t.checker.spoiled.Load(t.owner()); spoiled {
		if err := os.WriteFile(t.path("logs", t.owner()+".txt"), t.evidence(reading), 0o600); err != nil {
			t.checker.abort(err)
		}
	}
	leaving, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// An orphaning is refused while an apply runs.
	for leaving.Err() == nil && t.requestDelete(leaving, protocol.DeleteRequest{Orphan: true}) != nil {
		_, _ = t.client.Act(leaving, t.name, protocol.Release)
		sleep.For(leaving, time.Second)
	}
}

// evidence is the owner's part of the ledger, the workspace, and its last runs with their logs. What cannot be read is
// left out.
func (t *team) evidence(ctx context.Context) []byte {
	var text bytes.Buffer
	for _, e := range t.cloud.Entries() {
		if e.Owner == t.owner() {
			fmt.Fprintf(&text, "%+v\n", e)
		}
	}
	encoder := json.NewEncoder(&text)
	ws, _ := t.get(ctx)
	_ = encoder.Encode(ws)
	runs, _ := persist(ctx, func() ([]protocol.Run, error) { return t.client.Runs(ctx, t.name, 6) })
	for _, r := range runs {
		_ = encoder.Encode(r)
		for _, phase := range []run.Phase{run.PlanPhase, run.ApplyPhase} {
			log, _ := persist(ctx, func() (protocol.Log, error) { return t.client.Log(ctx, r.ID, phase, 0, false) })
			fmt.Fprintf(&text, "%s\n", log.Data)
		}
	}
	return text.Bytes()
}
