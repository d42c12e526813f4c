package usecase

import "github.com/prometheus/client_golang/prometheus"

// Counters count what this server has seen since it started.
type Counters struct {
	Checks, Misses, Runs, Requests *prometheus.CounterVec
	BlindSpots                     prometheus.Counter
}

// NewCounters returns counters that start at zero.
func NewCounters() Counters {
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
