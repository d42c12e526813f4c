package run

import "slices"

// HCPOperation is how HCP Terraform's API sorts runs: by what becomes of the plan.
type HCPOperation string

// The operations of HCP Terraform.
const (
	HCPPlanAndApply HCPOperation = "plan_and_apply"
	HCPPlanOnly     HCPOperation = "plan_only"
	HCPSavePlan     HCPOperation = "save_plan"
	HCPRefreshOnly  HCPOperation = "refresh_only"
	HCPDestroy      HCPOperation = "destroy"
	HCPEmptyApply   HCPOperation = "empty_apply"
)

// HCPOperation returns the name by which lists of runs are filtered.
func (r *Run) HCPOperation() HCPOperation {
	switch {
	case r.Mode == Speculative:
		return HCPPlanOnly
	case r.Mode == Saved:
		return HCPSavePlan
	case r.Options.Destroy:
		return HCPDestroy
	case r.Options.RefreshOnly:
		return HCPRefreshOnly
	case r.AllowEmptyApply && !r.Managed():
		return HCPEmptyApply
	}
	return HCPPlanAndApply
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
	if r.Origin != FromCLI || r.Reader == RemoteBackend {
		for _, warning := range r.Warnings {
			notes = append(notes, "Warning: "+warning)
		}
	}
	return notes
}
