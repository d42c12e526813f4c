package lifecycle

import (
	"context"
	"log/slog"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// countEnd counts and logs a run's end, if the transaction commits.
func countEnd(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, r *run.Run, now time.Time) {
	level := slog.LevelInfo
	if r.Operation == run.OpCheck {
		level = slog.LevelDebug
	}
	tx.OnCommit(func() {
		env.Counters.Runs.WithLabelValues(string(r.Trigger()), string(r.Status)).Inc()
		env.Log.Log(context.Background(), level, "run ended", "workspace", ws.Name, "run", r.ID,
			"trigger", r.Trigger(), "status", r.Status,
			"seconds", now.Sub(r.CreatedAt()).Round(time.Millisecond).Seconds())
	})
}

// countChecks counts the checks that have ended, and the audits that a replay has failed, if the transaction commits.
func countChecks(env *usecase.Env, tx *store.Tx, checks []workspace.Check, blindSpots int) {
	tx.OnCommit(func() {
		env.Counters.BlindSpots.Add(float64(blindSpots))
		for _, check := range checks {
			env.Counters.Checks.WithLabelValues(string(check.Method), string(check.Verdict)).Inc()
			if check.Why != nil {
				env.Counters.Misses.WithLabelValues(string(check.Why.Reason)).Inc()
			}
		}
	})
}
