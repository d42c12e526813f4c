package run

import "slices"

// Operation is what a run is for, in HCP Terraform's words.
type Operation string

// The operations.
const (
	OpPlanAndApply Operation = "plan_and_apply"
	OpPlanOnly     Operation = "plan_only"
	OpSavePlan     Operation = "save_plan"
	OpRefreshOnly  Operation = "refresh_only"
	OpDestroy      Operation = "destroy"
	OpEmptyApply   Operation = "empty_apply"
)

// Operation returns what the run is for.
func (r *Run) Operation() Operation {
	switch {
	case r.Mode == Speculative:
		return OpPlanOnly
	case r.Mode == Saved:
		return OpSavePlan
	case r.Options.Destroy:
		return OpDestroy
	case r.Options.RefreshOnly:
		return OpRefreshOnly
	case r.AllowEmptyApply && !r.Managed():
		return OpEmptyApply
	}
	return OpPlanAndApply
}

// CreatedBy returns who started the run.
func (r *Run) CreatedBy() string { return r.Timeline[0].By }

// Last returns the latest step at which the run had the status. Its time is zero if there was none.
func (r *Run) Last(s Status) (last Event) {
	for _, e := range r.Timeline {
		if e.Status == s {
			last = e
		}
	}
	return last
}

// Reader is a way for the stock CLI to follow a run that needs logs in text.
type Reader string

// The readers. The remote backend reads nothing but logs. A cloud block whose workspace has
// structured output turned off still draws a saved plan, and prints warnings.
const (
	RemoteBackend Reader = "remote-backend"
	PlainCloud    Reader = "plain-cloud"
)

// People lists the names of those who started, decided on or commented on the run.
func (r *Run) People() (names []string) {
	for _, e := range r.Timeline {
		// A phase is begun by a worker, which may have any name.
		if e.By != "" && e.Status != Planning && e.Status != Applying {
			names = append(names, e.By)
		}
	}
	for _, comment := range r.Comments {
		names = append(names, comment.By)
	}
	return names
}

// LogNotes returns the lines for the top of the plan's log. A cloud block gets the warnings as run events.
func (r *Run) LogNotes() []string {
	notes := slices.Clone(r.Notes)
	if r.Trigger != ByCLI || r.Reader == RemoteBackend {
		for _, warning := range r.Warnings {
			notes = append(notes, "Warning: "+warning)
		}
	}
	return notes
}
