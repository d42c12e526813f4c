package resolve

import "furrow/internal/core/run"

// Given returns the variables, environment and secrets that a run would get now, as far as they can be worked out.
// It is for telling secrets from other values, which must not wait for an obstacle to be removed.
func (m InputSources) Given() run.Inputs {
	var in run.Inputs
	_ = m.Credentials(&in)
	_ = m.variables(&in)
	return in
}
