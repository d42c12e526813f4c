package control

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"furrow/internal/core/run"
)

// Counters count what this server has seen since it started.
type Counters struct {
	Checks, Misses, Runs, Requests *prometheus.CounterVec
	BlindSpots                     prometheus.Counter
}

func newCounters() Counters {
	return Counters{
		Checks: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "furrow_checks_total", Help: "Drift checks, by how they were made and what they found.",
		}, []string{"method", "verdict"}),
		Misses: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "furrow_replay_misses_total", Help: "Checks that needed a full plan, by reason.",
		}, []string{"reason"}),
		Runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "furrow_runs_total", Help: "Runs that have ended, by what started them and how they ended.",
		}, []string{"trigger", "status"}),
		Requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "furrow_http_requests_total", Help: "Requests, by the status of their answer.",
		}, []string{"code"}),
		BlindSpots: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "furrow_replay_audit_failures_total", Help: "Times that a full plan found drift which a replay did not.",
		}),
	}
}

// All lists the counters.
func (c Counters) All() []prometheus.Collector {
	return []prometheus.Collector{c.Checks, c.Misses, c.Runs, c.Requests, c.BlindSpots}
}

// countEnd counts and logs a run's end, if its transaction commits.
func (u *unit) countEnd(r *run.Run) {
	level := slog.LevelInfo
	if r.Operation == run.OpCheck {
		level = slog.LevelDebug
	}
	u.tx.OnCommit(func() {
		u.s.Counters.Runs.WithLabelValues(string(r.Trigger()), string(r.Status)).Inc()
		u.s.Log.Log(context.Background(), level, "run ended", "workspace", u.ws.Name, "run", r.ID,
			"trigger", r.Trigger(), "status", r.Status,
			"seconds", u.Now.Sub(r.CreatedAt()).Round(time.Millisecond).Seconds())
	})
}

// count adds the unit's checks to the counters, if its transaction commits.
func (u *unit) count() {
	counters, checks, blindSpots := u.s.Counters, u.Checked, u.BlindSpots
	u.tx.OnCommit(func() {
		counters.BlindSpots.Add(float64(blindSpots))
		for _, check := range checks {
			counters.Checks.WithLabelValues(string(check.Method), string(check.Verdict)).Inc()
			if check.Why != nil {
				counters.Misses.WithLabelValues(string(check.Why.Reason)).Inc()
			}
		}
	})
}
