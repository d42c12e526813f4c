package workspace

import (
	"cmp"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
)

// RunRequest is a person's wish for a run of a declared workspace, whether or not anything has changed.
// The reconciler starts the run. If that run is superseded, the run that replaces it serves the request.
type RunRequest struct {
	ID      string      `json:"id"`
	Options run.Options `json:"options,omitzero"`
	// By is the name of the caller whose ID is ByID.
	By   string `json:"by"`
	ByID string `json:"byID,omitempty"`
	// RunID is the latest run that was started for the request.
	RunID string `json:"runID,omitempty"`
	Done  bool   `json:"done,omitempty" doc:"Its run has ended, or it was dropped."`
	// Dropped says why the request ended without a run of its own.
	Dropped string `json:"dropped,omitempty" doc:"Why no run could be started for it."`
}

// Open reports whether there is a request, and it is still to be served.
func (req *RunRequest) Open() bool { return req != nil && !req.Done }

// ServedBy reports whether r is the run of an open request.
func (req *RunRequest) ServedBy(r *run.Run) bool { return req.Open() && req.RunID == r.ID }

// CheckRunRequest returns an error unless the workspace can have a run on request.
func (w *Workspace) CheckRunRequest() error {
	switch {
	case w.Deletion != nil:
		return fault.New(fault.Conflict, "workspace %s is being deleted", w.Name)
	case !w.Spec.Declared():
		return fault.New(fault.Conflict, "workspace %s is driven from the stock CLI, so Furrow starts no apply there; "+
			"run `apply` with tofu or terraform, after `init -upgrade` for newer modules and providers", w.Name)
	case w.Spec.Policy == CreateOnly && w.Applied != nil:
		return fault.New(fault.Forbidden, "%s", w.Spec.Policy.Refusal("UPDATE", "full-control, apply"))
	}
	return nil
}

// ResolvedRunID returns the run whose modules and providers later runs keep, or "" if there is none.
// It is the last run whose apply began, even if that failed: a newer provider may have rewritten the state by then.
func (w *Workspace) ResolvedRunID() string {
	observed := w.ObservedRunID
	if last := w.LastAttempt; observed == "" && w.AttemptedRunID == "" && last != nil && last.Ending == EndedWell {
		// The first release did not record its plans under observe anywhere else.
		observed = last.RunID
	}
	if w.Spec.Policy == Observe {
		return cmp.Or(observed, w.AttemptedRunID)
	}
	return cmp.Or(w.AttemptedRunID, observed)
}
