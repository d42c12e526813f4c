//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/server/seal"
	"furrow/internal/server/store"
)

// errChecked ends a trial that got to its end.
var errChecked = errors.New("checked")

// checkRemains looks at the database and the machines themselves, once every workspace has settled.
func (t *trial) checkRemains(ctx context.Context) error {
	db, err := store.Open(ctx, databaseURL(t.postgresAddress), func(bool) (*seal.Ring, error) {
		return seal.LoadRing(t.path("key"), false)
	})
	if err != nil {
		return err
	}
	defer db.Close()
	patient, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	var left string
	if await(patient, func() bool { left = t.leftovers(ctx, db); return left == "" }) != nil {
		t.checker.violateCluster(settles, "%s", left)
	}
	if err := db.View(ctx, t.checkDatabase); err != nil {
		return err
	}
	logs, err := filepath.Glob(t.path("logs", "*.log"))
	for _, path := range logs {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("goroutine ")) {
			t.checker.violateCluster(settles, "%s shows a panic", path)
		}
	}
	if err != nil {
		return fmt.Errorf("list the logs: %w", err)
	}
	return errChecked
}

// leftovers names a job, spool or process that is still there.
func (t *trial) leftovers(ctx context.Context, db *store.Store) string {
	var jobs map[string]int
	err := db.View(ctx, func(tx *store.Tx) (err error) {
		jobs, err = tx.CountJobs()
		return err
	})
	// The job of a released hold is kept, in case its state still comes.
	delete(jobs, string(store.JobRevoked))
	if err != nil || len(jobs) > 0 {
		return fmt.Sprintf("jobs are left: %v (%v)", jobs, err)
	}
	for _, m := range t.machines {
		if spools := m.spools(); len(spools) > 0 {
			return fmt.Sprint("spools are left: ", spools)
		}
	}
	if running := descendants(func(d descendant) bool { return d.role == runner || d.role == engine }); len(running) > 0 {
		return fmt.Sprint("processes are left: ", running)
	}
	return ""
}

func (t *trial) checkDatabase(tx *store.Tx) error {
	histories, others := map[string][][]byte{}, [][]byte(nil)
	for id, owner := range t.checker.clusterWorkspaces() {
		ws, err := tx.Workspace(id)
		if err != nil {
			return fmt.Errorf("read workspace %s of %s: %w", id, owner, err)
		}
		if ws.Lock != nil || ws.Hold != nil {
			t.checker.violateCluster(settles, "%s is still locked or held", ws.Name)
		}
		if ownBackend.has(owner) {
			continue
		}
		versions, err := tx.StateVersions(ws.ID, store.Window{Limit: math.MaxInt32})
		if err != nil {
			return err
		}
		for _, v := range slices.Backward(versions) {
			raw, err := tx.Blob(store.Blob{Owner: v.ID, Name: "state"})
			if err != nil {
				return err
			}
			if strings.HasPrefix(v.Note, "not current") {
				others = append(others, raw)
			} else {
				histories[id] = append(histories[id], raw)
			}
		}
	}
	for range t.checker.checkStored(histories, others) {
		t.counts.add("State versions", "acknowledged, and looked for in the database")
	}
	return nil
}
