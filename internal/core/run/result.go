package run

import (
	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/readset"
	"furrow/internal/core/state"
)

// Outcome is how a job ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	// Failed and Interrupted mean that the engine stopped in good order and its state is saved.
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	// Lost means that changes may have been made which no saved state records.
	Lost Outcome = "lost"
	// Abandoned gives back a job that has changed nothing, to be run again.
	Abandoned Outcome = "abandoned"
)

// Result is a worker's report on one job.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Message is the cause of a failure in a line or two, with secrets masked.
	Message string `json:"message,omitempty"`
	// Terminal says that the same inputs would fail again.
	Terminal bool `json:"terminal,omitempty"`
	// Throttled says that a cloud API asked for fewer requests.
	Throttled bool `json:"throttled,omitempty"`
	// ScriptFailed says that a provisioner, or another of the user's commands, failed or was cut short in an apply.
	ScriptFailed bool `json:"scriptFailed,omitempty"`
	// Engine is the exact engine that ran.
	Engine engine.Choice `json:"engine,omitzero"`
	// Plan and LockFile come from a successful plan.
	Plan     *Plan  `json:"plan,omitempty"`
	LockFile string `json:"lockFile,omitempty"`
	// Outputs come from the successful plan of a preview. They hold secrets. If it is deferred, all are unknown.
	Outputs PlannedOutputs `json:"outputs,omitempty"`
	// Deferred says why a preview's plan needs a value that is not known yet. The job has then succeeded, and Plan holds
	// whatever did get planned, which may be nothing.
	Deferred string `json:"deferred,omitempty"`
	// RemoteStates are the states that a plan read. It is nil if that is not known, as after a clean check. A plan that
	// failed may have stopped before it read them all.
	RemoteStates []RemoteState `json:"remoteStates,omitzero"`
	// Modules and VersionChanges come from a plan whose init has succeeded.
	Modules        Modules         `json:"modules,omitzero"`
	VersionChanges []VersionChange `json:"versionChanges,omitempty"`
	// Warnings are in the job's log too.
	Warnings []string `json:"warnings,omitempty"`
	// Evidence comes from a successful plan too, and so do the Assertions that fail. An apply's are in its state.
	Evidence   *Evidence         `json:"evidence,omitempty"`
	Assertions []state.Assertion `json:"assertions,omitempty"`
	// Reads is the part of the tree that a plan or an apply depended on, whatever its outcome. It is nil if the job
	// ended before it had a tree. An apply's is complete only together with its plan's.
	Reads *readset.Set `json:"reads,omitempty"`
	// Encrypted says that the engine encrypts the state.
	Encrypted bool `json:"encrypted,omitempty"`
	// GeneratedConfig says that the rendered plan holds generated configuration, even if the plan failed.
	GeneratedConfig bool `json:"generatedConfig,omitempty"`
	// Policies has a verdict on the plan from each policy that the job named.
	Policies []Evaluation `json:"policies,omitempty"`
	// State describes state in the user's own backend, as the job left it. Its lineage is empty
	// if there is no state there. It is nil if the backend could not be read.
	State *state.Summary `json:"state,omitempty"`
	// Backend is where a plan's lookup of the module's backend led, even if the plan then failed.
	Backend *backend.Target `json:"backend,omitempty"`
	// StateLocked says that the job failed because somebody else had the lock of the user's own backend.
	StateLocked bool `json:"stateLocked,omitempty"`
	// Untouched says that an apply on such a backend failed before it changed anything, so State is not its work.
	Untouched bool `json:"untouched,omitempty"`
	// Suspects are the addresses whose change began, and is not known to be in saved state.
	Suspects []string `json:"suspects,omitempty"`
	// SecretsInState are the worker's own secrets that the state holds, for the server to mask.
	SecretsInState []string `json:"secretsInState,omitempty"`
	// Miss is why a plan that was asked for a trace left none, or why a replay cannot vouch for its
	// trace. A replay that succeeds with no Miss got every answer that the trace holds.
	Miss *Miss `json:"miss,omitempty"`
	// Test is the verdict of a test run, if the engine gave one.
	Test *TestSummary `json:"test,omitempty"`
	// Revision is what a fetch found.
	Revision string `json:"revision,omitempty"`
	// MergedHead is the commit that Revision merges into the base, if the fetch was asked for a merge.
	MergedHead string `json:"mergedHead,omitempty"`
	// Ref is the full name of the git branch or tag at which the fetch found Revision.
	Ref string `json:"ref,omitempty"`
	// Commit describes Revision, if that is a git commit which the server did not have.
	Commit Commit `json:"commit,omitzero"`
	// Subdir is the directory of the fetched archive that a registry or a page names as the module.
	Subdir string `json:"subdir,omitempty"`
}
