package protocol

import (
	"slices"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
)

// ErrorBody is the body of every refusal by the native and worker APIs.
type ErrorBody struct {
	Code     fault.Code     `json:"code,omitempty"`
	Message  string         `json:"message"`
	Problems fault.Problems `json:"problems,omitempty"`
}

// ApplyRequest applies documents, all or none.
type ApplyRequest struct {
	Documents
	DryRun bool   `json:"dryRun,omitempty"`
	Set    string `json:"set,omitempty" doc:"Names where the documents come from, so that a later apply can prune."`
	Prune  bool   `json:"prune,omitempty" doc:"Delete what was applied from this set, or from SET/anything, and is now absent."`

	Origins  []DocumentOrigin `json:"origins,omitempty" doc:"More about where single documents come from. One that has no set here has that of the request."`
	TakeOver bool             `json:"takeOver,omitempty" doc:"Change documents that belong to another set, and move them to this one."`
	Watch    bool             `json:"watch,omitempty" doc:"Also say what the change concerns, in order to wait for it."`
}

// Effect is what an apply did to one document.
type Effect string

// The effects. A pruned workspace is Deleting until its destroy succeeds.
const (
	Created    Effect = "created"
	Configured Effect = "configured"
	Unchanged  Effect = "unchanged"
	Pruned     Effect = "pruned"
)

// Applied is one line of an apply's report. A stack's workspaces each have their own.
type Applied struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Effect Effect `json:"effect"`

	RenamedFrom string `json:"renamedFrom,omitempty" doc:"The name that the workspace had until this apply."`
}

// ApplyResponse reports an apply.
type ApplyResponse struct {
	Results  []Applied `json:"results"`
	Watch    *Watch    `json:"watch,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
}

// DeleteRequest says how a document is to be deleted.
type DeleteRequest struct {
	Orphan         bool `query:"orphan" doc:"Forget workspaces, and destroy nothing."`
	DespiteRestore bool `query:"despiteRestore" doc:"Orphan a workspace although a restore has paused it."`
	DespiteUse     bool `query:"despiteUse" doc:"Delete a Secret although it is in use."`
}

// DeleteResponse reports an accepted delete.
type DeleteResponse struct {
	Gone     bool     `json:"gone" doc:"Otherwise it is Deleting."`
	Warnings []string `json:"warnings,omitempty"`
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"Pass as after to get the next page."`
}

// Run describes a run.
type Run struct {
	ID          string            `json:"id"`
	Workspace   string            `json:"workspace"`
	Status      run.Status        `json:"status"`
	Trigger     run.Trigger       `json:"trigger"`
	Mode        run.Mode          `json:"mode"`
	Options     run.Options       `json:"options,omitzero"`
	Message     string            `json:"message,omitempty"`
	WaitsFor    string            `json:"waitsFor,omitempty" doc:"Why a queued run has no slot. Only when one run is read."`
	Revision    string            `json:"revision,omitempty"`
	Commit      run.Commit        `json:"commit,omitzero"`
	Cause       *run.Cause        `json:"cause,omitempty" doc:"The files whose change has led to the run."`
	Engine      engine.Choice     `json:"engine,omitzero"`
	HasChanges  bool              `json:"hasChanges"`
	Counts      run.Counts        `json:"counts"`
	Affects     []string          `json:"affects,omitempty" doc:"The workspaces that use an output which the plan changes."`
	Warnings    []string          `json:"warnings,omitempty"`
	Gates       []run.Gate        `json:"gates,omitempty" doc:"Why the plan waits for a person, whatever the workspace's approval says."`
	Reviews     []run.Review      `json:"reviews,omitempty" doc:"How the plan compares with the preview of each pull request that it applies."`
	Assertions  []state.Assertion `json:"assertions,omitempty" doc:"The check blocks that failed."`
	Comments    []run.Comment     `json:"comments,omitempty"`
	Confirmable bool              `json:"confirmable"`
	Overridable bool              `json:"overridable,omitempty" doc:"A mandatory policy refused the plan, and may be overridden."`
	Done        bool              `json:"done"`
	Stages      []run.Stage       `json:"stages,omitempty" doc:"Its policies and run tasks, with their results."`
	Timeline    []run.Event       `json:"timeline"`
	Changes     []run.Change      `json:"changes,omitempty" doc:"Only when one run is read."`
	Asides      []run.Change      `json:"asides,omitempty" doc:"Data sources that the apply reads, and what changed outside. Only when one run is read."`

	VersionChanges []run.VersionChange `json:"versionChanges,omitempty" doc:"The modules and providers of which the plan uses other versions than the last apply."`
}

// OverrideRequest lets a run go on in spite of its policies.
type OverrideRequest struct {
	Comment string `json:"comment,omitempty" doc:"Why, for the audit log."`
}

// Log is a part of one phase's log. Lines may be the engine's JSON, and may span parts.
type Log struct {
	Data []byte `json:"data"`
	Done bool   `json:"done" doc:"Nothing follows."`
}

// Progress is the state of the workspaces that a client waits for.
type Progress struct {
	Workspaces []WorkspaceProgress `json:"workspaces" doc:"Those that do not exist are left out."`
	Version    string              `json:"version" doc:"Pass as since to wait for a change."`
	Superseded []Mark              `json:"superseded,omitempty" doc:"Those of the request's marks whose document says something else by now."`
	Watch      *Watch              `json:"watch,omitempty"`
}

// WorkspaceProgress is one workspace's line in Progress.
type WorkspaceProgress struct {
	workspace.Member
	Reason      workspace.Reason `json:"reason,omitempty"`
	Run         *Run             `json:"run,omitempty"`
	SourceError string           `json:"sourceError,omitempty" doc:"Why its source cannot be fetched."`
	Behind      string           `json:"behind,omitempty" doc:"Says that its Repository cannot apply its branch."`
	Flow        string           `json:"flow,omitempty" doc:"Stands for the outputs that it uses."`
	Due         bool             `json:"due,omitempty" doc:"It has yet to take in something that has happened."`
	Undeclared  []string         `json:"undeclared,omitempty" doc:"Its variables that its module does not declare."`
}

// ProgressRequest asks for Progress.
type ProgressRequest struct {
	Names []string `json:"names"`
	Marks []Mark   `json:"marks,omitempty" maxItems:"20000" doc:"From a Watch."`
	Watch bool     `json:"watch,omitempty" doc:"Also say what a change of these workspaces would concern."`
	Since string   `json:"since,omitempty" doc:"Hold the answer, for some seconds, while this is still its version."`
}

// SyncResult is the verdict of a check that a person asked for.
type SyncResult struct {
	Ticket     string            `json:"ticket"`
	Done       bool              `json:"done" doc:"Otherwise ask again, with the ticket."`
	Waiting    string            `json:"waiting,omitempty" doc:"Why no worker can make the check now."`
	Drifted    bool              `json:"drifted"`
	Method     workspace.Method  `json:"method"`
	Why        *run.Miss         `json:"why,omitempty" doc:"Why a full plan was needed."`
	RunID      string            `json:"run,omitempty" doc:"The plan that gave the verdict, now or earlier."`
	Changes    []run.Change      `json:"changes,omitempty"`
	Assertions []state.Assertion `json:"assertions,omitempty" doc:"The check blocks that fail."`
	Passing    []string          `json:"passing,omitempty" doc:"The check blocks that pass again."`
	Repair     *Run              `json:"repair,omitempty" doc:"The run that repaired the drift, failed to, or waits to."`
	Error      string            `json:"error,omitempty" doc:"Why the check failed."`
}

// Graph is how workspaces depend on each other.
type Graph struct {
	Workspaces []GraphNode `json:"workspaces"`
}

// GraphNode is one workspace and the edges to its upstreams.
type GraphNode struct {
	Name      string          `json:"name"`
	Phase     workspace.Phase `json:"phase"`
	Stack     string          `json:"stack,omitempty"`
	Upstreams []GraphEdge     `json:"upstreams,omitempty"`
}

// GraphEdge leads to an upstream, which need not exist yet.
type GraphEdge struct {
	Name     string   `json:"name"`
	Outputs  []string `json:"outputs,omitempty" doc:"The outputs that flow along the edge."`
	State    bool     `json:"state,omitempty" doc:"Plans read the upstream's state, with terraform_remote_state or tfe_outputs."`
	Inferred bool     `json:"inferred,omitempty" doc:"No spec declares the edge, so it only orders runs and previews."`
}

// Carries lists what flows along the edge, in words for a label.
func (e GraphEdge) Carries() []string {
	if e.State {
		return append(slices.Clone(e.Outputs), "remote state")
	}
	return e.Outputs
}

// Resources lists what is in a workspace's state.
type Resources struct {
	Resources []state.Resource `json:"resources"`
}

// Outputs are those of a workspace's outputs that the caller asked for and may see.
type Outputs struct {
	Outputs  state.Outputs `json:"outputs"`
	Withheld []string      `json:"withheld,omitempty" doc:"The sensitive outputs that are left out for want of plan access."`
	// Inexact says that a masked value has a number that a float64 would round.
	Inexact bool `json:"-"`
}

// OutputQuery asks for no more secrets than are needed, since each that is revealed goes in the audit log.
type OutputQuery struct {
	// Name, if given, is the only output that is wanted.
	Name string
	// Masked leaves out the values of sensitive outputs.
	Masked bool
}

// StateVersion describes one stored state.
type StateVersion struct {
	ID        string    `json:"id"`
	Serial    int64     `json:"serial"`
	Lineage   string    `json:"lineage"`
	Resources int       `json:"resources"`
	Size      int       `json:"size"`
	Current   bool      `json:"current"`
	RunID     string    `json:"run,omitempty"`
	CreatedBy string    `json:"createdBy,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	Note      string    `json:"note,omitempty"`
}

// AdoptRequest gives a workspace a state that exists. It has one of its fields.
type AdoptRequest struct {
	State   []byte `json:"state,omitempty" doc:"A state file."`
	Version string `json:"version,omitempty" doc:"The ID of a deleted workspace's state version."`
}

// RollbackRequest makes a copy of an earlier state version current.
type RollbackRequest struct {
	Version string `json:"version" doc:"A state version's ID."`
}

// MigrateRequest moves a workspace's state to where its profiles now say.
type MigrateRequest struct {
	Accept         bool `json:"accept,omitempty" doc:"Copy nothing, and accept whatever is at the new place, even no state."`
	DryRun         bool `json:"dryRun,omitempty" doc:"With accept: only say what is at the new place."`
	DespiteRestore bool `json:"despiteRestore,omitempty" doc:"Go on although the workspace is paused by a restore."`
}

// MigrateResponse reports an accepted migration.
type MigrateResponse struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Run   *Run   `json:"run,omitempty" doc:"The run that copies the state, or with accept reads what is at the new place. There is none if that is hosted state."`
	Found string `json:"found,omitempty" doc:"What accept found, if there is no run to say so."`
}

// Recovery says why a workspace is held.
type Recovery struct {
	RunID    string    `json:"run"`
	Reason   string    `json:"reason"`
	Since    time.Time `json:"since"`
	Suspects []Suspect `json:"suspects" doc:"Planned changes that the saved state does not show as made."`
	Imports  string    `json:"imports,omitempty" doc:"Their import blocks, as a file for the root module."`
}

// Suspect is a planned change that may have been made without being recorded.
type Suspect struct {
	Address string     `json:"address"`
	Action  run.Action `json:"action"`
	Started bool       `json:"started" doc:"The engine is known to have begun it."`
	ID      string     `json:"id,omitempty" doc:"That of the object which the engine reported as created."`
	InState bool       `json:"inState,omitempty" doc:"The state has the address, perhaps for an older object. An import does nothing until that is removed."`
	Import  string     `json:"import,omitempty" doc:"The HCL block that adopts the object."`
}

// Token is a new token, which is shown only once.
type Token struct {
	Token string `json:"token"`
}
