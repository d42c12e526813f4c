package protocol

import (
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
)

// LeaseHeader carries a job's lease on every request about that job.
const LeaseHeader = "Furrow-Lease"

// WorkerProtocol is the version of the worker protocol. A worker with an earlier version may finish its jobs, but gets
// no new ones: it would ignore the fields that it does not know, and report too little for a plan to be judged.
const WorkerProtocol = 1

// JobKind is what a job does.
type JobKind string

// The kinds of job.
const (
	JobPlan  JobKind = "plan"
	JobApply JobKind = "apply"
	// JobMigrate copies state from one backend to another.
	JobMigrate JobKind = "migrate"
	// JobTest runs the tests of a module. Like an apply, it is never begun twice.
	JobTest JobKind = "test"
	// JobFetch looks for a new revision of a source.
	JobFetch JobKind = "fetch"
	// JobReplay sends a trace's calls to the providers again. It changes nothing, so it needs no Start.
	JobReplay JobKind = "replay"
)

// ClaimRequest asks for one job. It is a long poll: if there is no job, the server waits some seconds for one.
type ClaimRequest struct {
	Worker string `json:"worker"`
	// Protocol is the WorkerProtocol that the worker speaks.
	Protocol int `json:"protocol,omitempty"`
	// Version is for the list of workers. Slots is how many jobs it runs at once.
	Version string `json:"version,omitempty"`
	Slots   int    `json:"slots,omitempty"`
	// Checks says whether the worker has room for a scheduled check. If not, the server answers without a long poll,
	// since the worker may have room a moment later.
	Checks bool `json:"checks"`
	// Traces has no effect: a replay's trace always comes with the job, if it is small.
	Traces bool `json:"traces,omitempty"`
}

// Job is a claimed job. It holds secrets.
type Job struct {
	ID    string  `json:"id"`
	Kind  JobKind `json:"kind"`
	Lease string  `json:"lease"`
	// LeaseTime is how long the lease lasts after each heartbeat.
	LeaseTime time.Duration `json:"leaseTime"`
	// Check is true for a drift check, whether it is a plan or a replay, and whoever asked for it.
	Check  bool       `json:"check,omitempty"`
	Run    *RunJob    `json:"run,omitempty"`
	Fetch  *FetchJob  `json:"fetch,omitempty"`
	Replay *ReplayJob `json:"replay,omitempty"`
	// OrgID owns the Trees. A worker shares no code between organizations.
	OrgID string `json:"orgID,omitempty"`
	// Trees has the root of each tree that the job may read with GetObjects: Configuration, NewerCode and Modules.
	// A tree that the inputs name is absent if it has been deleted. A fetch has the Configuration of its Known revision.
	Trees map[Artifact]tree.Digest `json:"trees,omitempty"`
}

// RunJob is one phase of a run.
type RunJob struct {
	RunID         string      `json:"runID"`
	WorkspaceID   string      `json:"workspaceID"`
	WorkspaceName string      `json:"workspaceName"`
	RenamedTo     string      `json:"renamedTo,omitempty" doc:"The name that people know the workspace by, if that is no longer the one that its module sees."`
	Mode          run.Mode    `json:"mode"`
	Options       run.Options `json:"options"`
	// Token lets the engine read the state that is shared with its workspace, until the job ends.
	Token string `json:"token,omitempty"`
	// Inputs are what the run is made from. For an apply, they name the exact version of the engine that made the plan.
	Inputs run.Inputs `json:"inputs"`
	// ApplySecrets are those of Inputs.Secrets that only this job has, and that no stored inputs name.
	ApplySecrets []string `json:"applySecrets,omitempty"`
	// Structured asks for the JSON log and rendered plan that the stock CLI's cloud block reads.
	// Otherwise the plan's log is the engine's text.
	Structured bool `json:"structured,omitempty"`
	// Render asks for the rendered plan even if the log is text, and TextLog for text in the apply's log too.
	Render  bool `json:"render,omitempty"`
	TextLog bool `json:"textLog,omitempty"`
	// Hostnames are what configurations may call the server.
	Hostnames []string `json:"hostnames,omitempty"`
	// Gateway says that the workspace allows its plans to go through the gateway.
	Gateway bool `json:"gateway,omitempty"`
	// Trace asks a plan, which is an untargeted and refreshing check, to leave a trace or say why not.
	Trace bool `json:"trace,omitempty"`
	// VerdictOnly marks a check that no person asked for. The JSON of its plan is not kept.
	VerdictOnly bool `json:"verdictOnly,omitempty"`
	// Whole says that the plan's result also counts as a drift check's. Repair says that the plan is meant to undo
	// drift.
	Whole  bool `json:"whole,omitempty"`
	Repair bool `json:"repair,omitempty"`
	// Policies, if set, are to be evaluated on the plan.
	Policies *PolicyJob `json:"policies,omitempty"`
	// Query asks a plan job for `terraform query` instead.
	Query bool `json:"query,omitempty"`
	// Notes are lines to print first.
	Notes []string `json:"notes,omitempty"`
	// HasState says that there is hosted state to download, for a plan or a migration.
	HasState bool `json:"hasState,omitempty"`
	// HasWrittenFiles says that the workspace keeps files from earlier applies, which a plan downloads.
	HasWrittenFiles bool `json:"hasWrittenFiles,omitempty"`
	// Lineage, if set, is the lineage that state in the user's own backend must have.
	Lineage string `json:"lineage,omitempty"`
	// Pinned, if set, is where the workspace's state is known to be, without the HCL. A plan whose backend leads
	// elsewhere must stop, unless MayMove is set and there is state in the other place too.
	Pinned  *backend.Target `json:"pinned,omitempty"`
	MayMove bool            `json:"mayMove,omitempty"`
	// MigrateFrom is where a migration finds the state; Inputs.Backend is where it goes. If both are one place, it is
	// only read.
	MigrateFrom backend.Target `json:"migrateFrom,omitzero"`
}

// ReplayJob asks whether the providers still give the answers that a trace recorded. The server has checked that the
// configuration, variables, engine and hosted state are those of the trace.
type ReplayJob struct {
	// OrgID keeps resident providers from being shared between organizations.
	OrgID         string `json:"orgID"`
	WorkspaceID   string `json:"workspaceID"`
	WorkspaceName string `json:"workspaceName"`
	// Inputs has only Archive, Env, Context, Backend, Secrets and Timeout.
	Inputs run.Inputs `json:"inputs"`
	// Trace, if set, need not be downloaded.
	Trace []byte `json:"trace,omitempty"`
}

// FetchJob asks for a source, unless its revision is still Known.
type FetchJob struct {
	// SourceID stands for the organization, pool, address and credentials. Only fetches with the same share a cache.
	SourceID string         `json:"sourceID"`
	Address  source.Address `json:"address"`
	Known    string         `json:"known,omitempty"`
	// Head, if set, is a commit. The fetch then makes its merge into the commit that Address names.
	Head string `json:"head,omitempty"`
	// Env comes from profiles, and is added to the worker's own.
	Env map[string]string  `json:"env,omitempty"`
	Git source.Credentials `json:"git,omitzero"`
	// MaxArchive is the largest packed archive that the server takes.
	MaxArchive int64 `json:"maxArchive"`
}

// Artifact names a file that passes between server and worker.
type Artifact string

// The artifacts.
const (
	// Configuration is the tree of a job's code: put by a fetch, and given to the other jobs.
	Configuration Artifact = "configuration"
	// State is hosted state: downloaded by a plan or migration, and uploaded each time that an apply
	// or migration saves it. Uploading the same state twice is harmless.
	State Artifact = "state"
	// PlanArchive is all that an apply needs: uploaded by a plan that may be applied.
	PlanArchive Artifact = "plan-archive"
	// PlanJSON is the output of `show -json`.
	PlanJSON Artifact = "plan-json"
	// RenderedPlan is the redacted document from which the stock CLI draws the diff.
	RenderedPlan Artifact = "rendered-plan"
	// WholeDiff is a JSON array of a plan's changes and asides, unabridged. It is uploaded only if the result abridges
	// any.
	WholeDiff Artifact = "whole-diff"
	// Trace is all that a replay needs, in a form that only workers read: uploaded by a check's plan,
	// downloaded by a replay.
	Trace Artifact = "trace"
	// ErroredState is what the engine could not write to the user's own backend.
	ErroredState Artifact = "errored-state"
)

// Orders are what the server wants of a running job.
type Orders struct {
	// Interrupt asks for one SIGINT, and a kill only after the grace period.
	Interrupt bool `json:"interrupt,omitempty"`
	Kill      bool `json:"kill,omitempty"`
}
