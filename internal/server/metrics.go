package server

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/operations"
	"furrow/internal/server/usecase"
)

// metrics reads the gauges from the database at each scrape, so every server of a cluster gives the same values.
// The counters belong to this server alone.
func metrics(
	service *operations.Service, counters usecase.Counters, caller func(*http.Request) access.Caller,
) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		health, err := service.Health(r.Context(), caller(r))
		if err != nil {
			return err
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		registry.MustRegister(counters.All()...)
		registerHealth(registry, health)
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
		return nil
	}
}

func tokenOwner(r *http.Request) access.Caller { return httpx.Caller(r.Context()) }

// Metrics serves /metrics to anyone, for an address that only the scraper can reach.
// It spares the scraper a token that could do far more.
func (s *Server) Metrics() http.Handler {
	scraper := func(*http.Request) access.Caller { return access.Caller{Kind: access.KindUser, SiteAdmin: true} }
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", httpx.Face{Log: s.log}.Public(metrics(s.services.Operations, s.services.Counters, scraper)))
	return mux
}

func registerHealth(registry *prometheus.Registry, h protocol.Health) {
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "furrow_" + name, Help: help}, labels)
		registry.MustRegister(vec)
		return vec
	}
	age := func(since time.Time) float64 {
		if since.IsZero() {
			return 0
		}
		return max(0, h.Time.Sub(since).Seconds())
	}
	is := map[bool]float64{true: 1}
	gauge("build_info", "This server's version.", "version").WithLabelValues(h.Version).Set(1)
	gauge("restored", "1 from a restore until `furrow resume --all`.").WithLabelValues().Set(is[!h.RestoredFrom.IsZero()])
	gauge("key_rotation_unfinished", "1 while the database needs two keys.").WithLabelValues().Set(is[len(h.Keys) > 1])
	gauge(
		"reconcile_lag_seconds", "How long the most overdue workspace has waited for a server.",
	).WithLabelValues().Set(age(h.OverdueFrom))
	gauge("notifications_undelivered",
		"Notifications that have run out of retries.").WithLabelValues().Set(float64(h.Undelivered))

	workspaces := gauge("workspaces", "Workspaces in each phase.", "phase")
	for _, phase := range []workspace.Phase{
		workspace.Waiting, workspace.Reconciling, workspace.NeedsApproval, workspace.Ready, workspace.Drifted,
		workspace.Failed, workspace.Held, workspace.Deleting,
	} {
		workspaces.WithLabelValues(string(phase)).Set(float64(h.Workspaces[string(phase)]))
	}
	jobs := gauge("jobs", "Jobs in each status.", "status")
	for status, n := range h.Jobs {
		jobs.WithLabelValues(status).Set(float64(n))
	}

	byPool := func(name, help string, value func(protocol.Pool) float64) {
		vec := gauge("pool_"+name, help, "organization", "pool")
		for _, p := range h.Pools {
			vec.WithLabelValues(p.Organization, p.Pool.Name).Set(value(p.Pool))
		}
	}
	byPool("workers", "Live workers.", func(p protocol.Pool) float64 { return float64(p.Workers) })
	byPool("slots", "Jobs that the live workers can run at once.", func(p protocol.Pool) float64 {
		return float64(p.Slots)
	})
	byPool("busy_slots", "Jobs that are running.", func(p protocol.Pool) float64 { return float64(p.Busy) })
	byPool("queued_jobs", "Jobs that wait for a worker.", func(p protocol.Pool) float64 { return float64(p.Queued) })
	byPool("queue_wait_seconds", "The age of the oldest job that waits for a worker.", func(p protocol.Pool) float64 {
		return age(p.QueuedSince)
	})
}
