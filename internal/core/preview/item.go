package preview

import (
	"furrow/internal/core/access"
	"furrow/internal/core/readset"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Effect is what the change does to a workspace's document.
type Effect string

// The effects. An Unedited workspace is affected through its code, a Profile, a Secret or an upstream.
const (
	New      Effect = "new"
	Edited   Effect = "edited"
	Renamed  Effect = "renamed"
	Pruned   Effect = "pruned"
	Unedited Effect = "unedited"
)

// Result is what a preview has found for one workspace.
type Result string

// The results. Deferred means that the plan is missing or incomplete, and can be made only after an upstream has been
// applied. Failed means that the plan cannot be made, or that a mandatory policy or run task refuses it.
const (
	Pending  Result = "pending"
	Changes  Result = "changes"
	None     Result = "none"
	Deferred Result = "deferred"
	Failed   Result = "failed"
)

// Outcome is what people are shown of one workspace.
type Outcome struct {
	Name        string `json:"name"`
	Effect      Effect `json:"effect" enum:"new,edited,renamed,pruned,unedited"`
	RenamedFrom string `json:"renamedFrom,omitempty"`
	Why         Why    `json:"why"`
	Result      Result `json:"result" enum:"pending,changes,none,deferred,failed"`
	Message     string `json:"message,omitempty" doc:"Why it is deferred, has failed, or needs no plan."`
	RunID       string `json:"runID,omitempty" doc:"Absent while it waits for an upstream, and if it gets no plan."`
	// RunStatus tells a plan that waits for a worker from one that is running.
	RunStatus run.Status `json:"runStatus,omitempty"`
	Counts    run.Counts `json:"counts,omitzero"`
	Waits     []Wait     `json:"waits,omitempty" doc:"Why the real plan would not be applied at once."`
}

// Why says why a workspace is affected.
type Why struct {
	Files     *run.Cause `json:"files,omitempty" doc:"The changed files that it reads."`
	Fields    []string   `json:"fields,omitempty" doc:"The fields of its spec that change."`
	Documents []string   `json:"documents,omitempty" doc:"The changed documents that it uses, as in: profile aws."`
	Upstreams []Upstream `json:"upstreams,omitempty" doc:"The workspaces of this preview that it comes after."`
}

// Route is the way in which one workspace depends on another.
type Route string

// The routes. ByOutputs is varsFrom or refs, ByState is terraform_remote_state or tfe_outputs, and ByOrder is
// dependsOn.
const (
	ByOutputs Route = "outputs"
	ByState   Route = "state"
	ByOrder   Route = "order"
)

// Upstream is a workspace that another one is planned after.
type Upstream struct {
	Name    string   `json:"name"`
	Route   Route    `json:"route" enum:"outputs,state,order"`
	Outputs []string `json:"outputs,omitempty" doc:"Those of its outputs that change, and that reach this workspace."`
}

// Wait is one reason for which a real plan would not be applied at once.
type Wait struct {
	Reason  string `json:"reason" doc:"A gate's name, or Approval, PolicyRefused, Observe, Paused, Held, StillUsed or NoRun."`
	Message string `json:"message"`
}

// The reasons to wait that are not gates.
const (
	WaitApproval      = "Approval"
	WaitPolicyRefused = "PolicyRefused"
	WaitObserve       = "Observe"
	WaitPaused        = "Paused"
	WaitHeld          = "Held"
	WaitStillUsed     = "StillUsed"
	WaitNoRun         = "NoRun"
)

// Item is one workspace within a preview.
type Item struct {
	Outcome
	// Scope is the workspace as it is today. That of a new workspace names its stand-in.
	Scope access.Scope `json:"scope"`
	// Direct says that the change itself alters its inputs. Any other item is planned only if an upstream alters them.
	Direct bool `json:"direct,omitempty"`
	// Unaffected says that it is a dependent whose inputs have turned out to stay as they are.
	Unaffected bool `json:"unaffected,omitempty"`
	// Withheld says that the preview's creator may not plan it.
	Withheld bool `json:"withheld,omitempty"`
	// After are all the items that it waits for. Why has only those that have turned out to matter.
	After []Upstream `json:"after,omitempty"`
	// Loops names the items whose state it reads, and that it cannot wait for because they wait for it.
	Loops []string `json:"loops,omitempty"`
	// StateKeys are the ways in which others may name its state, and StatesRead are the states that its plan read.
	StateKeys  []run.StateKey `json:"stateKeys,omitempty"`
	StatesRead []run.StateKey `json:"statesRead,omitempty"`
	// ChangedOutputs are the outputs that applying its plan would change.
	ChangedOutputs []string `json:"changedOutputs,omitempty"`
}

// Basis is what an item's plan was made from, for comparing a real plan with it.
type Basis struct {
	// Spec is the proposed spec, as an apply would store it.
	Spec     workspace.Spec `json:"spec"`
	Code     run.Code       `json:"code"`
	Revision string         `json:"revision,omitempty"`
	// Reads is the part of Code that the plan depended on. It is nil if the plan did not say.
	Reads *readset.Set `json:"reads,omitempty"`
	// Resolved is the engine, the lock file and the modules that init chose.
	Resolved run.Resolved `json:"resolved"`
}
