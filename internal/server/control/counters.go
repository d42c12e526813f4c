package control

import "github.com/prometheus/client_golang/prometheus"

// Counters count what this server has seen since it started.
type Counters struct {
	Checks, Misses *prometheus.CounterVec
	BlindSpots     prometheus.Counter
}

func newCounters() Counters {
	return Counters{
		Checks: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "furrow_checks_total", Help: "Drift checks, by how they were made and what they found.",
		}, []string{"method", "verdict"}),
		Misses: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "furrow_replay_misses_total", Help: "Checks that needed a full plan, by reason.",
		}, []string{"reason"}),
		BlindSpots: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "furrow_replay_audit_failures_total", Help: "Times that a full plan found drift which a replay did not.",
		}),
	}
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
