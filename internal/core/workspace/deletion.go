package workspace

import (
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
)

// Deletion is an accepted request to destroy and remove a workspace.
type Deletion struct {
	At time.Time `json:"at"`
	// Gated deletions come from dropping or pruning a document. Nobody named the workspace,
	// so their plan waits under `approval: destructive` too.
	Gated bool `json:"gated,omitempty"`
	// EditedRule names a mandatory policy set or run task that was edited by the apply that pruned the workspace.
	EditedRule string `json:"editedRule,omitempty"`
	// PrunedBy names the Repository whose commit pruned the workspace, if a person must approve the destroy.
	PrunedBy string `json:"prunedBy,omitempty"`
	// Before is the workspace's last attempt when the delete was asked for. It counts again if the delete is called off.
	Before *Attempt `json:"before,omitempty"`
	// Begun says that a destroy has begun its apply, so resources may be gone.
	Begun bool `json:"begun,omitempty"`
}

// NothingToDestroy reports whether a delete can finish without an engine.
func (w *Workspace) NothingToDestroy() bool {
	switch {
	case w.State.Pinned == nil:
		return w.Spec.StateKey == "" && w.Spec.StateID == ""
	case w.State.Hosted():
		return w.State.VersionID == "" || w.State.Empty
	}
	return w.State.Empty
}

// DeleteError returns why the workspace cannot be destroyed, or nil if it can.
func (w *Workspace) DeleteError() error {
	switch {
	case w.Restored():
		return w.RestoredError()
	case w.Spec.Policy != FullControl:
		return fault.New(fault.Forbidden,
			"workspace %s: %s. To forget it and leave its resources, use `furrow delete workspace %s --orphan`",
			w.Name, w.Spec.Policy.Refusal("DELETE", string(FullControl)), w.Name)
	case w.NothingToDestroy():
		return nil
	case w.Settings.NoDestroyPlans:
		return w.DestroyError()
	case w.Local():
		return fault.New(fault.Conflict,
			"workspace %s is in local execution mode, so Furrow cannot destroy what is in its state; "+
				"run `destroy` from the stock CLI first, or use --orphan",
			w.Name)
	case !w.Spec.Declared() && w.AttemptedRunID == "":
		return fault.New(fault.Conflict,
			"workspace %s has state, but no configuration was ever applied here to destroy it with; "+
				"run `destroy` from the stock CLI first, or use --orphan",
			w.Name)
	}
	return nil
}

// Delete accepts a request to destroy and remove the workspace.
func (w *Workspace) Delete(gated bool, now time.Time) error {
	if err := w.DeleteError(); err != nil {
		return err
	}
	if w.Deletion == nil {
		w.Deletion = &Deletion{At: now.UTC(), Gated: gated, Before: w.LastAttempt}
		w.LastAttempt = nil
		// A commit that was pushed a moment ago may protect a resource.
		w.FetchAfter = now.UTC()
	}
	if !gated && w.LastAttempt != nil && w.LastAttempt.Ending == EndedDeclined {
		// Whoever deletes again wants a new plan in place of the one that was dropped.
		w.LastAttempt = nil
	}
	w.Deletion.Gated = w.Deletion.Gated && gated
	return nil
}

// CancelDelete ends a deletion whose destroy is not being applied. What had stopped before the delete stays stopped.
func (w *Workspace) CancelDelete() {
	deletion := w.Deletion
	w.Deletion = nil
	switch {
	case deletion.Begun:
		w.LastAttempt = nil
		w.Dirty = true
	case w.LastAttempt == nil || w.LastAttempt.Destroy:
		w.LastAttempt = deletion.Before
	}
	if w.FailedScript != nil && w.FailedScript.Destroy {
		w.FailedScript = nil
	}
}

// DestroyWaits reports whether the plan of a delete, which has changes with these counts, waits for a person.
func (w *Workspace) DestroyWaits(gated bool, counts run.Counts) bool {
	switch {
	case w.OnlySeenState():
		// Whoever deletes a workspace that never applied may not know that it found resources.
		return true
	case !gated && w.Spec.Approval == ApproveDestructive:
		// To name a workspace in a delete is to approve of its destruction.
		return false
	}
	return w.Spec.Approval.Stops(counts)
}

// CancelDeleteCommand returns the command that calls off the workspace's delete, as a message shows it.
func (w *Workspace) CancelDeleteCommand() string {
	return "`furrow delete workspace " + w.Name + " --cancel`"
}

// DestroyError is the refusal of a destroy in a workspace whose settings allow none.
func (w *Workspace) DestroyError() error {
	return fault.New(fault.Forbidden,
		"workspace %s does not allow destroy plans; an admin of it can set allow-destroy-plan through the API", w.Name)
}
