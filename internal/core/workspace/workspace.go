// Package workspace holds what users declare about a workspace, and what Furrow remembers of it.
package workspace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/affected"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/core/state"
)

// Workspace is one state, and the runs that change it.
type Workspace struct {
	ID string `json:"id"`
	// UID is the immutable part of the state key in a user's own backend.
	UID       string            `json:"uid"`
	OrgID     string            `json:"orgID"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	CreatedAt time.Time         `json:"createdAt"`
	// Tags are those of the labels that no document declares.
	Tags map[string]string `json:"tags,omitempty"`
	// ProjectID is stored in a column of its own.
	ProjectID string `json:"-"`
	// Stack owns the workspace, and ApplySet is where its document was applied from.
	Stack    string `json:"stack,omitempty"`
	ApplySet string `json:"set,omitempty"`
	// KeptBy are the sets that have applied its document without owning it.
	KeptBy []string `json:"keptBy,omitempty"`
	Naming Naming   `json:"naming,omitzero"`
	// QuietEdits counts the edits that leave Generation alone, as an edit of labels does, since they outdate no plan.
	QuietEdits int64 `json:"quietEdits,omitempty"`

	Spec       Spec     `json:"spec"`
	Generation int64    `json:"generation"`
	Settings   Settings `json:"settings,omitzero"`
	// Translated says that its document was written for converge or Firestartr.
	Translated bool `json:"translated,omitempty"`
	// TestedModule is set for the workspace of a module, which runs only its tests.
	TestedModule *RegistryModule `json:"testedModule,omitempty"`
	// Archive is the digest of the spec's inline module or uploaded directory, or of the followed commit.
	Archive string `json:"archive,omitempty"`
	// Followed is set if a Repository has applied its document.
	Followed *Followed `json:"followed,omitempty"`
	// LeftUpload says that a commit has taken the place of an upload of the same files, and has not been applied yet.
	LeftUpload bool `json:"leftUpload,omitempty"`
	// Code says which files of its source count, and which copies of the source agree in those.
	Code affected.History `json:"code,omitzero"`
	// ConfigVersionID is the upload that a run uses if it names none.
	ConfigVersionID string `json:"configVersionID,omitempty"`
	// AnnouncedConfigID is the upload that was last announced to take its place.
	AnnouncedConfigID string `json:"announcedConfigID,omitempty"`
	// PoolID is the pool that gets its jobs, as last worked out from WantedPool.
	PoolID string `json:"poolID,omitempty"`
	// FetchAfter makes runs wait until the source has been fetched after this time.
	FetchAfter time.Time `json:"fetchAfter,omitzero"`

	Paused bool `json:"paused,omitempty"`
	// RestoredFrom is the time of the backup that the workspace was restored from. Resuming the workspace clears it.
	RestoredFrom time.Time `json:"restoredFrom,omitzero"`
	// MayLackSince keeps that time after the resume, until a plan with changes has been approved.
	MayLackSince time.Time `json:"mayLackSince,omitzero"`
	Deletion     *Deletion `json:"deletion,omitempty"`
	// Removed workspaces have no name any more, but keep their runs and state versions.
	Removed bool  `json:"removed,omitempty"`
	Lock    *Lock `json:"lock,omitempty"`
	Hold    *Hold `json:"hold,omitempty"`

	State State `json:"state,omitzero"`
	// Outputs are the published outputs. They are nil until there has been something to publish.
	// Only PublishOutputs may set them, and only PublishNullOutputs may set NullOutputs.
	Outputs state.Outputs `json:"outputs"`
	// NullOutputs are those that the module declares, and whose value is null.
	NullOutputs    []string `json:"nullOutputs,omitempty"`
	outputsChanged bool
	// Undeclared are the workspace's own variables that the module of its last plan does not declare.
	Undeclared []string `json:"undeclared,omitempty"`
	// Desired is the fingerprint of the inputs that it last had.
	Desired string `json:"desired,omitempty"`
	// UpstreamValuesHash stands for the outputs and Secrets that its variables last took.
	UpstreamValuesHash string `json:"flow,omitempty"`
	// SecretsDigest is a hash of the secrets that it was last given, so that a new secret is noticed.
	SecretsDigest string `json:"secretsDigest,omitempty"`
	// Failure is the last failed run, until an apply succeeds.
	Failure *Failure `json:"failure,omitempty"`
	// FormerGuard has the approval and policy from before an edit loosened them, until that edit has been applied.
	FormerGuard *Guard `json:"formerGuard,omitempty"`
	// KeptEngine is the stock CLI's engine from when the workspace became declared. Profiles and the spec win over it.
	KeptEngine engine.Choice `json:"keptEngine,omitzero"`
	// AttemptedRunID is the last run whose apply began. A destroy reuses its inputs.
	AttemptedRunID string `json:"attemptedRunID,omitempty"`
	// ObservedRunID is the last plan of the spec under policy observe, unless an apply has begun since.
	ObservedRunID string `json:"observedRunID,omitempty"`
	// Request is the last run that a person has asked the reconciler for.
	Request *RunRequest `json:"request,omitempty"`
	// Dirty is true from the start of an apply until one succeeds.
	Dirty   bool     `json:"dirty,omitempty"`
	Applied *Applied `json:"applied,omitempty"`
	// DefaultProfiles are the default Profiles that its applies have used. Deleting any of them stops the workspace,
	// as deleting a named Profile does: without it, a run might reach another account.
	DefaultProfiles []string `json:"defaultProfiles,omitempty"`
	// ProjectScopedRefs has, by kind and name, the IDs of the Secrets, Profiles and upstreams that were named by someone
	// who is no admin of the organization. The workspace may use those only while they are lent to its project.
	ProjectScopedRefs map[string]string `json:"borrowed,omitempty"`
	// PlainOnly lists the outputs that it may use only while they are not sensitive.
	PlainOnly PlainOnly `json:"plainOnly,omitempty"`
	// OutputLoans lists the outputs that it may use only while its teams may read them.
	OutputLoans OutputLoans `json:"outputLoans,omitempty"`
	// RemoteStates are the other states that its plans read. Their owners go first, and are not among its Upstreams.
	RemoteStates RemoteStates `json:"remoteStates,omitzero"`
	// LinkDigest is a hash of its stored links, so that most saves need not read the links.
	LinkDigest string `json:"linkDigest,omitempty"`
	// Uses names the upstreams that the infrastructure may still rely on, whatever the spec says now.
	Uses        []string `json:"uses,omitempty"`
	LastAttempt *Attempt `json:"last,omitempty"`
	LatestRunID string   `json:"latestRunID,omitempty"`
	// FailedScript keeps a provisioner that has failed from being run again unasked.
	FailedScript *FailedScript `json:"failedScript,omitempty"`
	// CurrentRunID is the run that has the lock or is next for it, or else the last that was.
	CurrentRunID string `json:"currentRunID,omitempty"`
	Checks       Checks `json:"checks,omitzero"`

	Status Status `json:"status"`
	// Current says that the published outputs are final for now, so dependents may run on them.
	Current bool `json:"current,omitempty"`
	// Stale is set from outside when something upstream changes, and overrules Current and Status
	// until the workspace is reconciled. DueAt is when that is to happen.
	Stale bool      `json:"-"`
	DueAt time.Time `json:"-"`
}

// Settings are what the stock CLI and the HCP API set on a workspace.
type Settings struct {
	// Engine is recorded by the first CLI to use the workspace. The spec wins over it.
	Engine           engine.Choice `json:"engine,omitzero"`
	WorkingDirectory string        `json:"workingDirectory,omitempty"`
	AutoApply        bool          `json:"autoApply,omitempty"`
	// AutoApplyTriggered is AutoApply for the runs that a run trigger queues.
	AutoApplyTriggered bool      `json:"autoApplyTriggered,omitempty"`
	Description        string    `json:"description,omitempty"`
	Execution          Execution `json:"execution,omitempty"`
	// TextLogs has the cloud block show the engine's own text, in place of drawing from its JSON.
	TextLogs bool `json:"textLogs,omitempty"`
	// NoDestroyPlans refuses destroy runs from the CLI and the API.
	NoDestroyPlans bool `json:"noDestroyPlans,omitempty"`
	// Audience, or without one the workspaces in ConsumerIDs, may read the state in their runs.
	Audience    Audience `json:"audience,omitempty"`
	ConsumerIDs []string `json:"consumerIDs,omitempty"`
	// SourceName and SourceURL describe the program that made the workspace.
	SourceName string `json:"sourceName,omitempty"`
	SourceURL  string `json:"sourceURL,omitempty"`
	// PoolID is the agent pool. The spec wins over it.
	PoolID string `json:"poolID,omitempty"`
}

// Lock is held by a run or by a user.
type Lock struct {
	// StateVersionID is the state that was current when a user took the lock.
	StateVersionID string `json:"stateVersionID,omitempty"`
	RunID          string `json:"runID,omitempty"`
	// User is the name of the caller whose ID is OwnerID.
	User    string `json:"user,omitempty"`
	OwnerID string `json:"ownerID,omitempty"`
}

// HeldBy reports whether the caller with the ID holds the lock.
// Data of the first release may hold a lock with no owner, which is admin's.
func (l *Lock) HeldBy(callerID string) bool {
	return l.RunID == "" && cmp.Or(l.OwnerID, access.AdminID) == callerID
}

// Hold stops every write, because an apply may have made changes that no state records.
type Hold struct {
	RunID  string    `json:"runID"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Started are the addresses that the engine is known to have begun changing.
	Started []string `json:"started,omitempty"`
}

// Applied is the last successful apply. Checks and repairs reuse its run's inputs.
type Applied struct {
	RunID       string        `json:"runID"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	Revision    string        `json:"revision,omitempty"`
	Engine      engine.Choice `json:"engine"`
	// Partial is true when nobody has approved applying that whole configuration to today's state.
	Partial bool `json:"partial,omitempty"`
}

// Ending is how an attempt ended.
type Ending string

// The endings. Declined means that a person discarded or canceled the run.
const (
	EndedWell     Ending = "well"
	EndedInError  Ending = "error"
	EndedDeclined Ending = "declined"
)

// Attempt is the last run that tried to reach the spec, or to destroy.
type Attempt struct {
	RunID       string    `json:"runID"`
	Generation  int64     `json:"generation"`
	Fingerprint string    `json:"fingerprint"`
	Destroy     bool      `json:"destroy,omitempty"`
	Ending      Ending    `json:"ending"`
	At          time.Time `json:"at"`
	Message     string    `json:"message,omitempty"`
	Terminal    bool      `json:"terminal,omitempty"`
	// StateLocked says that the run failed only because another held the lock of the user's own backend.
	StateLocked bool `json:"stateLocked,omitempty"`
	// Failures counts the errors in a row with these inputs.
	Failures int `json:"failures,omitempty"`
	// DeniedUnder is the digest of the policies and tasks that refused the run, if any did.
	DeniedUnder string `json:"deniedUnder,omitempty"`
}

// Scope returns the workspace as a scope of access.
func (w *Workspace) Scope() access.Scope {
	return access.Scope{Org: w.OrgID, Project: w.ProjectID, Workspace: w.ID}
}

// Upstreams returns the workspaces that must outlive this one.
func (w *Workspace) Upstreams() []string {
	names := append(w.Spec.Upstreams(), w.Uses...)
	slices.Sort(names)
	return slices.Compact(names)
}

// CurrentRun returns the ID of what HCP's API calls the workspace's current run, or "".
func (w *Workspace) CurrentRun() string { return cmp.Or(w.CurrentRunID, w.LatestRunID) }

// WorkingDirectory returns where the root module is within what the stock CLI uploads.
func (w *Workspace) WorkingDirectory() string {
	return cmp.Or(w.Spec.WorkingDirectory, w.Settings.WorkingDirectory, w.Spec.rootInSource())
}

// WantedPool returns the name or else the ID of the pool that the workspace asks for, or "" for the default.
func (w *Workspace) WantedPool() string {
	if w.Spec.Pool == pool.DefaultName {
		return ""
	}
	return cmp.Or(w.Spec.Pool, w.Settings.PoolID)
}

// Busy reports whether the workspace will move on unaided.
func (w *Workspace) Busy(now time.Time) bool {
	return w.Status.Busy || w.Due(now)
}

// Due reports whether something has happened that the workspace has not been reconciled with yet.
func (w *Workspace) Due(now time.Time) bool {
	return w.Stale || !w.DueAt.IsZero() && !w.DueAt.After(now)
}

// CheckApply returns an error unless a person may apply an uploaded configuration here.
func (w *Workspace) CheckApply(destroy bool) error {
	policy := w.Spec.Policy
	switch {
	case w.Spec.Declared():
		from := "its inline module"
		if w.Spec.Source != "" {
			from = w.Spec.Source
		}
		return fault.New(fault.Forbidden,
			"workspace %s is declared, and its code comes from %s. The CLI may plan here, but not apply: "+
				"change the source, or use `furrow apply`",
			w.Name, from)
	case w.Deletion != nil:
		return fault.New(fault.Conflict, "workspace %s is being deleted", w.Name)
	case destroy && w.Settings.NoDestroyPlans:
		return w.DestroyError()
	case destroy && policy != FullControl:
		return fault.New(fault.Forbidden, "%s", policy.Refusal("DELETE", string(FullControl)))
	case policy == Observe || policy == CreateOnly && w.Applied != nil:
		return fault.New(fault.Forbidden, "%s", policy.Refusal("UPDATE", "full-control, apply"))
	}
	return w.RestoredError()
}

// Retry forgets the failures that make the workspace wait.
func (w *Workspace) Retry(now time.Time) {
	if w.LastAttempt != nil && (w.LastAttempt.Ending != EndedWell || w.LastAttempt.Destroy) {
		w.LastAttempt = nil
	}
	w.FetchAfter = now.UTC()
	w.ResumeChecks()
}

// ResumeChecks is Checks.Resume, but asks for no check that would fail for want of an apply to compare with.
func (w *Workspace) ResumeChecks() {
	if w.Applied == nil && w.Spec.Policy != Observe {
		w.Checks.AllowRepairs()
		return
	}
	w.Checks.Resume()
}

// HoldAdvice says why a held workspace is held, and what to do.
func (w *Workspace) HoldAdvice() string {
	return w.Hold.Reason + " Resources may exist outside state: run `furrow recover " + w.Name + "`."
}

// HeldError returns the refusal for a write to a held workspace, or nil if it is not held.
func (w *Workspace) HeldError() error {
	if w.Hold == nil {
		return nil
	}
	return fault.New(fault.Conflict, "workspace %s is held, and is locked by Run %s. %s",
		w.Name, w.Hold.RunID, w.HoldAdvice())
}

// LockedError returns a refusal if anyone but the caller with the ID holds the lock.
// The stock CLI matches the words "is locked by Run", "is locked by Team" and "is locked by User".
func (w *Workspace) LockedError(callerID string) error {
	switch {
	case w.Hold != nil:
		return w.HeldError()
	case w.Lock == nil || w.Lock.HeldBy(callerID):
		return nil
	case w.Lock.RunID != "":
		return fault.NewConflict(fault.Locked,
			"workspace %s is locked by Run %s; wait for it, or end it with `furrow cancel %s`", w.Name, w.Lock.RunID,
			w.Lock.RunID)
	case strings.HasPrefix(w.Lock.OwnerID, "team-"):
		return fault.NewConflict(fault.Locked, "workspace %s is locked by Team %s; wait, or use force-unlock",
			w.Name, strings.TrimPrefix(w.Lock.User, "team:"))
	}
	return fault.NewConflict(fault.Locked, "workspace %s is locked by User %s; wait, or use force-unlock",
		w.Name, w.Lock.User)
}

// NameOf names another workspace in this workspace's status, whose readers may not see other projects.
func (w *Workspace) NameOf(other *Workspace) string {
	if other.ProjectID != w.ProjectID {
		return "(one in another project)"
	}
	return other.Name
}
