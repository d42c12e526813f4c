package run

import "furrow/internal/core/engine"

// defaultTestParallelism is what the stock CLI sends when its user has asked for none.
const defaultTestParallelism = 10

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

// SetsParallelism reports whether the engine must be told how many run blocks to do at once.
func (o TestOptions) SetsParallelism() bool {
	return o.Parallelism != 0 && o.Parallelism != defaultTestParallelism
}
