//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"furrow/internal/testenv"
)

// guard is a line of the product, and what turns it off. The change is made in an overlay that only
// this program's build sees, so no other binary can have it.
type guard struct{ file, on, off string }

var guards = map[string]guard{
	// An apply whose lease lapses is queued again.
	"hold": {"internal/server/dispatch/jobs.go", "|| job.Status == store.JobClaimed {", "|| true {"},
	// An apply whose runner or engine died counts as an ordinary failure.
	"loss": {"internal/core/reconcile/runs.go", "if res.Outcome == run.Lost {", "if false {"},
	// A worker's state is acknowledged, and dropped unless it is the run's first.
	"ack": {"internal/server/results/state.go", "newest[0].MD5 == v.MD5 && ", ""},
	// A run that fails keeps its lock.
	"unlock": {
		"internal/core/reconcile/advance.go", "ws.Lock.RunID == r.ID && ws.Hold == nil",
		"ws.Lock.RunID == r.ID && ws.Hold == nil && r.Status != run.Errored",
	},
	// A replacement whose destroy is in the state counts as finished, although its provider died in the create.
	"halves": {"internal/worker/runner/suspects.go", "slices.Concat(log.Unfinished(), log.Failed())", "log.Unfinished()"},
	// No plan waits at a gate.
	"gates": {"internal/core/reconcile/decide.go", "case len(r.Gates) > 0:", "case false:"},
	// Any set may change any document.
	"owner": {"internal/core/applyset/applyset.go", `return m.Owner == "" || o.Is(m.Owner)`, "return true"},
	// A check takes whatever options the workspace has.
	"options": {"internal/worker/runner/checkoptions.go", "case j.Whole:", "case false:"},
	// A replay is believed even when an answer differs.
	"replay": {
		"internal/core/reconcile/replay.go", "res.Outcome == run.Succeeded && res.Miss == nil",
		"res.Outcome == run.Succeeded",
	},
}

// disabled returns the guard's file with the guard off.
func (g guard) disabled() ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(testenv.Root(), g.file))
	if err == nil && strings.Count(string(source), g.on) != 1 {
		err = fmt.Errorf("%s does not hold %q exactly once; bring chaos/build.go up to date", g.file, g.on)
	}
	return []byte(strings.Replace(string(source), g.on, g.off, 1)), err
}

// build makes the furrow under test.
func (c *cluster) build(ctx context.Context, without string) error {
	args := []string{"build", "-ldflags=-w", "-o", c.path("furrow")}
	if without != "" {
		g, known := guards[without]
		if !known {
			return fmt.Errorf("there is no guard %q; see -help", without)
		}
		source, err := g.disabled()
		if err != nil {
			return err
		}
		overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{g.file: c.path("guard.go")}})
		if err := errors.Join(
			err, os.WriteFile(c.path("guard.go"), source, 0o600),
			os.WriteFile(c.path("overlay.json"), overlay, 0o600),
		); err != nil {
			return err
		}
		args = append(args, "-overlay", c.path("overlay.json"))
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "./cmd/furrow")...)
	cmd.Dir = testenv.Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build furrow: %w\n%s", err, output)
	}
	return nil
}
