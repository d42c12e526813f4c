package run

import (
	"slices"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

// Options are the engine's planning options.
type Options struct {
	Destroy     bool         `json:"destroy,omitempty"`
	RefreshOnly bool         `json:"refreshOnly,omitempty"`
	SkipRefresh bool         `json:"skipRefresh,omitempty"`
	Targets     []string     `json:"targets,omitempty"`
	Replace     []string     `json:"replace,omitempty"`
	Test        *TestOptions `json:"test,omitempty"`
	// GenerateConfig writes configuration for what import blocks name and the module lacks.
	GenerateConfig bool `json:"generateConfig,omitempty"`
	// Upgrade has init resolve modules and providers again, in place of keeping those of the last apply.
	Upgrade bool `json:"upgrade,omitempty"`
}

// Validate returns an error for options that no engine takes together.
func (o Options) Validate() error {
	switch {
	case o.RefreshOnly && (o.Destroy || o.SkipRefresh || len(o.Replace) > 0):
		return fault.New(fault.Invalid, "a refresh-only run cannot destroy, replace or skip the refresh")
	case o.Destroy && len(o.Replace) > 0:
		return fault.New(fault.Invalid, "a destroy run cannot replace")
	case slices.Contains(o.Targets, "") || slices.Contains(o.Replace, ""):
		return fault.New(fault.Invalid, "an address to target or replace is empty")
	}
	return nil
}

// Needs returns what an engine must have to do a run, or a query, with these options.
func (o Options) Needs(query bool) []engine.Feature {
	needs := []engine.Feature{engine.Supported}
	if query {
		needs = append(needs, engine.Query)
	}
	if o.GenerateConfig {
		needs = append(needs, engine.GenerateConfig)
	}
	if o.Test != nil {
		needs = append(needs, engine.Tests)
	}
	if o.Test != nil && o.Test.SetsParallelism() {
		needs = append(needs, engine.TestParallelism)
	}
	return needs
}
