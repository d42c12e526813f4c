// Package run is the one state machine that every run follows, whatever started it.
package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
)

// Status is a run's place in its life, in HCP Terraform's words.
type Status string

// The statuses. Pending and Confirmed wait for the workspace's lock.
const (
	Pending            Status = "pending"
	PlanQueued         Status = "plan_queued"
	Planning           Status = "planning"
	Planned            Status = "planned"
	PlannedAndSaved    Status = "planned_and_saved"
	PlannedAndFinished Status = "planned_and_finished"
	Confirmed          Status = "confirmed"
	ApplyQueued        Status = "apply_queued"
	Applying           Status = "applying"
	Applied            Status = "applied"
	Discarded          Status = "discarded"
	Canceled           Status = "canceled"
	Errored            Status = "errored"
)

// Mode says what becomes of a run's plan.
type Mode string

// The modes.
const (
	// Writing runs have the workspace's lock from plan to apply.
	Writing Mode = "writing"
	// Speculative runs only plan, beside any other run.
	Speculative Mode = "speculative"
	// Saved runs plan beside any other run, and queue for the lock once confirmed.
	Saved Mode = "saved"
)

// Phase is a half of a run, with its own job and log.
type Phase string

// The phases.
const (
	PlanPhase  Phase = "plan"
	ApplyPhase Phase = "apply"
)

// Run is one plan, and perhaps its apply. Its Inputs are stored beside it.
type Run struct {
	ID          string `json:"id"`
	WorkspaceID string `json:"workspaceID"`
	// Origin and Operation are stored together, as the run's Trigger.
	Origin    Origin    `json:"-"`
	Operation Operation `json:"-"`
	Mode      Mode      `json:"mode"`
	Options   Options   `json:"options,omitzero"`
	AutoApply bool      `json:"autoApply,omitempty"`
	// CreatorID is the user, team or organization that asked for the run, if one did.
	CreatorID string `json:"creatorID,omitempty"`
	// PreviewID is the preview that the run is a part of.
	PreviewID string `json:"previewID,omitempty"`
	// Attended says that the stock CLI started it, and follows it for as long as that CLI lives.
	Attended bool `json:"attended,omitempty"`
	// AllowEmptyApply applies a plan with no changes too, which saves refreshed values.
	AllowEmptyApply bool `json:"allowEmptyApply,omitempty"`
	// Comment is what the run's starter said about it. Message says why the run ended as it did.
	Comment string `json:"comment,omitempty"`
	Message string `json:"message,omitempty"`
	// Notes are printed at the top of the plan's log.
	Notes    []string `json:"notes,omitempty"`
	Status   Status   `json:"status"`
	Timeline []Event  `json:"timeline"`

	ConfigVersionID string `json:"configVersionID,omitempty"`
	// Generation, Fingerprint or UpstreamValuesHash, and StateVersionID are what the plan was made from. The plan may be
	// applied only while they are still the workspace's.
	Generation int64 `json:"generation,omitempty"`
	// Fingerprint stands for all the inputs of a managed run. No other run has one.
	Fingerprint string `json:"-"`
	// UpstreamValuesHash stands for the outputs, Secrets and variable sets that any other run took. Such a run brings
	// its own code.
	UpstreamValuesHash string `json:"-"`
	StateVersionID     string `json:"stateVersionID,omitempty"`
	Revision           string `json:"revision,omitempty"`
	// Commit describes Revision, if that is a git commit.
	Commit Commit `json:"commit,omitzero"`
	// Cause is set if a change to the workspace's code has led to the run.
	Cause *Cause `json:"cause,omitempty"`
	// NewerCode stands for the Inputs.Newer of a delete's plan, which is valid only while that is the workspace's code.
	NewerCode string `json:"newerCode,omitempty"`
	// Pool is the ID of the pool that plans and applies, with the same credentials.
	Pool string `json:"pool,omitempty"`
	// MigrateFrom is where a migration finds the state.
	MigrateFrom *backend.Target `json:"migrateFrom,omitempty"`
	// DryRun is set for a migration that only says what is at its destination.
	DryRun bool `json:"dryRun,omitempty"`

	Engine     engine.Choice `json:"engine,omitzero"`
	HasChanges bool          `json:"hasChanges,omitempty"`
	Counts     Counts        `json:"counts,omitzero"`
	// Gates are why the plan waits for a person, whatever the workspace's approval says.
	Gates []Gate `json:"gates,omitempty"`
	// Reviews compare the plan with the preview of each merged pull request that the run applies.
	Reviews []Review `json:"reviews,omitempty"`
	// AwaitedReviews are the IDs of the pull requests that may turn out to have led to the plan.
	AwaitedReviews []string `json:"awaitedReviews,omitempty"`
	// RepairAsked says that a person asked for this repair.
	RepairAsked bool `json:"repairAsked,omitempty"`
	// RequestedBy names the person who asked the reconciler for this run.
	RequestedBy string `json:"requestedBy,omitempty"`
	// VersionChanges are the modules and providers of which the plan uses other versions than the last apply.
	VersionChanges []VersionChange `json:"versionChanges,omitempty"`
	// Assertions are the check blocks that failed in its last phase.
	Assertions []state.Assertion `json:"assertions,omitempty"`
	// Test is the verdict of a test run.
	Test *TestSummary `json:"test,omitempty"`
	// Affects names the workspaces of its project that use an output which the plan changes.
	Affects []string `json:"affects,omitempty"`
	// AffectsElsewhere names those of other projects, which may be hidden from the run's readers.
	AffectsElsewhere []string `json:"affectsElsewhere,omitempty"`

	// Warnings are what its starter should know before trusting the plan.
	Warnings []string  `json:"warnings,omitempty"`
	Comments []Comment `json:"comments,omitempty"`
	// Reader is set for a run that the stock CLI follows with something other than a cloud block's usual view.
	Reader Reader `json:"reader,omitempty"`
	// CLIReadFailure says that the stock CLI has come to the apply that failed.
	CLIReadFailure bool `json:"failureRead,omitempty"`
	// Encrypted says that the engine encrypts the state, and GeneratedConfig that the plan wrote configuration.
	Encrypted       bool `json:"encrypted,omitempty"`
	GeneratedConfig bool `json:"generatedConfig,omitempty"`
	// CanceledAt is when a person first asked for the run to stop.
	CanceledAt time.Time `json:"canceledAt,omitzero"`

	// Stages are fixed when the run begins, and Rules is the digest of the mandatory policies and tasks
	// among them. The run may go on only while that is still the workspace's.
	Stages []Stage `json:"stages,omitempty"`
	Rules  string  `json:"rules,omitempty"`

	CancelRequested bool `json:"cancelRequested,omitempty"`
	KillRequested   bool `json:"killRequested,omitempty"`
	// Terminal and Throttled describe the failure of an errored run.
	Terminal  bool `json:"terminal,omitempty"`
	Throttled bool `json:"throttled,omitempty"`

	unsaved Unsaved
}

// Begin makes r a new, pending run.
func (r *Run) Begin(by string, now time.Time) {
	r.Status = Pending
	r.enter(Pending, by, now)
}

// enter is the one place where a run's status changes, and so decides what becomes of the run's job.
func (r *Run) enter(s Status, by string, now time.Time) {
	r.changed()
	r.Status = s
	r.Timeline = append(r.Timeline, Event{Status: s, At: now.UTC(), By: by})
	switch s {
	case PlanQueued, ApplyQueued:
		r.unsaved.Job = QueueJob
	case Planning, Applying:
		r.unsaved.Job = KeepJob
	default:
		r.unsaved.Job = DropJob
	}
	if r.Done() {
		r.unsaved.Ended = true
		r.closeStages(now)
	}
}

func (r *Run) in(statuses ...Status) bool { return slices.Contains(statuses, r.Status) }

// Done reports whether the run has ended.
func (r *Run) Done() bool { return r.in(PlannedAndFinished, Applied, Discarded, Canceled, Errored) }

// Confirmable reports whether the plan waits for a decision.
func (r *Run) Confirmable() bool { return r.in(Planned, PlannedAndSaved) }

// Discardable reports whether the run can end at once, because no engine is working on it.
func (r *Run) Discardable() bool { return !r.Done() && !r.in(Planning, Applying) }

// Cancelable reports whether Cancel would do anything.
func (r *Run) Cancelable() bool { return !r.Done() && !r.Confirmable() && !r.CancelRequested }

// HasPlan reports whether the run's plan has succeeded, and no stage keeps an empty plan from going on.
func (r *Run) HasPlan() bool {
	return r.HasChanges || slices.ContainsFunc([]Status{Planned, PlannedAndFinished, Confirmed}, r.Reached)
}

// Destructive reports whether the plan deletes, replaces or forgets a resource.
func (r *Run) Destructive() bool { return r.Counts.Destructive() }

// Waiting reports whether the run's next step is Admit.
func (r *Run) Waiting() bool { return r.in(Pending, Confirmed) }

// NeedsLock reports whether the run must have the workspace's lock to be admitted.
func (r *Run) NeedsLock() bool { return r.Mode == Writing || r.Status == Confirmed }

// Queued returns the phase for which the run wants a worker, if any.
func (r *Run) Queued() (Phase, bool) {
	switch r.Status {
	case PlanQueued:
		return PlanPhase, true
	case ApplyQueued:
		return ApplyPhase, true
	}
	return "", false
}

// OpenPhase returns the phase that is running or comes next, for a run that has not ended.
func (r *Run) OpenPhase() Phase {
	// The remote backend cannot ask for an override, and would report success at the end of the plan's log.
	if !r.Unplanned() && r.in(Pending, PrePlanRunning, PlanQueued, Planning, PostPlanRunning) ||
		r.Overridable() && r.Reader == RemoteBackend {
		return PlanPhase
	}
	return ApplyPhase
}

// PhaseOver reports whether the phase's log can grow no more.
func (r *Run) PhaseOver(p Phase) bool {
	return r.Done() || p == PlanPhase && r.OpenPhase() == ApplyPhase
}

func (r *Run) refuse(verb string) error {
	if r.Done() {
		return fault.New(fault.Conflict, "%s has already ended as %s.%s",
			r.ID, r.Status, strings.TrimRight(" "+r.Message, " "))
	}
	return fault.New(fault.Conflict, "%s cannot be %s while it is %s", r.ID, verb, r.Status)
}

// Admit queues the run's next phase, or begins the stage before it. A migration or test has nothing to plan.
func (r *Run) Admit(now time.Time) error {
	switch {
	case !r.Waiting():
		return r.refuse("queued")
	case r.Status == Confirmed || r.Unplanned():
		r.pass(PreApply, nil, now)
	default:
		r.pass(PrePlan, nil, now)
	}
	return nil
}

// Start records that a worker has begun the queued phase.
func (r *Run) Start(worker string, now time.Time) error {
	switch r.Status {
	case PlanQueued:
		r.enter(Planning, worker, now)
	case ApplyQueued:
		r.enter(Applying, worker, now)
	default:
		return r.refuse("started")
	}
	return nil
}

// Confirm approves this exact plan.
func (r *Run) Confirm(by string, now time.Time) error {
	if !r.Confirmable() {
		return r.refuse("approved")
	}
	r.enter(Confirmed, by, now)
	return nil
}

// Discard ends a run that no engine is working on.
func (r *Run) Discard(by, reason string, now time.Time) error {
	if !r.Discardable() {
		return r.refuse("discarded")
	}
	r.Message = reason
	r.enter(Discarded, by, now)
	return nil
}

// Expire ends a run that no longer fits its workspace. A run that a CLI is waiting for ends as
// errored, because the stock CLI would report success for a discarded run.
func (r *Run) Expire(reason string, now time.Time) error {
	if r.Discardable() && !r.Confirmable() && !r.Managed() {
		r.Message = reason
		r.enter(Errored, "", now)
		return nil
	}
	return r.Discard("", reason, now)
}

// Cancel ends the run, or asks its engine to stop. With kill, the engine gets no time to do so.
func (r *Run) Cancel(by string, kill bool, now time.Time) error {
	if r.Done() {
		return r.refuse("canceled")
	}
	r.changed()
	r.Message = fmt.Sprintf("Canceled by %s.", by)
	if r.CanceledAt.IsZero() {
		r.CanceledAt = now.UTC()
	}
	if r.Discardable() {
		r.enter(Canceled, by, now)
		return nil
	}
	// Even a forced cancel interrupts first, so that the engine can save its state.
	r.KillRequested = r.KillRequested || kill && r.CancelRequested
	r.CancelRequested = true
	return nil
}

// Finish records the result of the running phase.
func (r *Run) Finish(res Result, now time.Time) error {
	if !r.in(Planning, Applying) {
		return r.refuse("finished")
	}
	r.changed()
	r.Encrypted = r.Encrypted || res.Encrypted
	r.GeneratedConfig = r.GeneratedConfig || res.GeneratedConfig
	if res.Engine.Binary != "" {
		r.Engine = res.Engine
	}
	planning := r.Status == Planning
	if planning {
		r.VersionChanges = res.VersionChanges
	}
	for _, warning := range res.Warnings {
		// A plan that is made again repeats its warnings.
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
	r.Test = res.Test
	r.Assertions = res.Assertions
	switch {
	case res.Outcome == Succeeded && !planning:
		r.Message = ""
		r.enter(Applied, "", now)
	case r.CancelRequested:
		r.enter(Canceled, "", now)
	case res.Outcome == Succeeded:
		return r.planned(res, now)
	case planning && (res.Outcome == Abandoned || res.Outcome == Lost):
		r.enter(PlanQueued, "", now)
	case res.Outcome == Abandoned:
		r.enter(ApplyQueued, "", now)
	default:
		r.Message = res.Message
		r.Terminal = res.Terminal
		r.Throttled = res.Throttled
		r.enter(Errored, "", now)
	}
	return nil
}

func (r *Run) planned(res Result, now time.Time) error {
	if res.Plan == nil {
		return fault.New(fault.Invalid, "a successful plan must report its changes")
	}
	r.HasChanges = res.Plan.HasChanges
	r.Counts = res.Plan.Counts
	r.pass(PostPlan, res.Policies, now)
	return nil
}
