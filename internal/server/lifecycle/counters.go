package lifecycle

import (
	"context"
	"log/slog"
	"time"

	"furrow/internal/core/run"
)

// countEnd counts and logs a run's end, if its transaction commits.
func (wtx *WorkspaceTx) countEnd(r *run.Run) {
	level := slog.LevelInfo
	if r.Operation == run.OpCheck {
		level = slog.LevelDebug
	}
	wtx.Tx.OnCommit(func() {
		wtx.Env.Counters.Runs.WithLabelValues(string(r.Trigger()), string(r.Status)).Inc()
		wtx.Env.Log.Log(context.Background(), level, "run ended", "workspace", wtx.Workspace.Name, "run", r.ID,
			"trigger", r.Trigger(), "status", r.Status,
			"seconds", wtx.Now.Sub(r.CreatedAt()).Round(time.Millisecond).Seconds())
	})
}

// count adds the unit's checks to the counters, if its transaction commits.
func (wtx *WorkspaceTx) count() {
	counters := wtx.Env.Counters
	checks := wtx.Checked
	blindSpots := wtx.BlindSpots
	wtx.Tx.OnCommit(func() {
		counters.BlindSpots.Add(float64(blindSpots))
		for _, check := range checks {
			counters.Checks.WithLabelValues(string(check.Method), string(check.Verdict)).Inc()
			if check.Why != nil {
				counters.Misses.WithLabelValues(string(check.Why.Reason)).Inc()
			}
		}
	})
}
