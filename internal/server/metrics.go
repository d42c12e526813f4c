package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"furrow/internal/server/control"
	"furrow/internal/server/httpx"
)

// metrics reads its gauges from the database at each scrape, so every server gives the same. Counters are its own.
func metrics(service *control.Service) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		census, err := service.Census(r.Context(), httpx.Caller(r.Context()))
		if err != nil {
			return err
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
			service.Counters.Checks, service.Counters.Misses, service.Counters.BlindSpots,
			gauge("furrow_workspaces", "Workspaces in each phase.", "phase", census.Workspaces),
			gauge("furrow_jobs", "Jobs in each status.", "status", census.Jobs),
		)
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
		return nil
	}
}

func gauge(name, help, label string, counts map[string]int) prometheus.Collector {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
	for value, n := range counts {
		vec.WithLabelValues(value).Set(float64(n))
	}
	return vec
}
