package gate

import "furrow/internal/core/run"

// EngineSwitched is the reason of a plan that would hand Terraform's state over to OpenTofu unasked.
const EngineSwitched = "EngineSwitched"

// engineSwitched stops OpenTofu from rewriting Terraform's state only because it is the default engine.
// Even an empty plan waits, since applying it writes the state.
func (f Snapshot) engineSwitched() *run.Gate {
	moved := f.Now.Evidence.MovedProviders
	if len(moved) == 0 || f.EngineNamed || f.Workspace.Translated || f.Run.Options.Destroy {
		return nil
	}
	return wait(EngineSwitched,
		"Terraform wrote this state, but the workspace names no engine, so OpenTofu made the plan. "+
			"Applying it, even with no changes, moves "+few(moved)+
			" to OpenTofu's registry in the state, and Terraform then fails on that state.",
		"To stay with Terraform, put `engine: {binary: terraform}` in the spec or a Profile, and apply the document again.")
}
