package run

import (
	"fmt"
	"time"
)

const (
	// PlanSilence is how long a speculative plan outlives its stock CLI, which asks at least every 25 seconds.
	PlanSilence = 2 * time.Minute
	// BlockingSilence is how long an unconfirmed run must have been without its CLI to lose its place to another.
	BlockingSilence = 5 * time.Minute
	// OutageSilence replaces PlanSilence for a plan whose CLI has not been heard since the server was away.
	// The CLI exits if it cannot read a log, and its user may then want to see the plan in the browser.
	OutageSilence = time.Hour
	// KillAfter is how long a canceled speculative plan has to stop. It has no state to save and no lock to free.
	KillAfter = 10 * time.Second
)

// NeedsCLI reports whether the run is of use only to the stock CLI that started it.
func (r *Run) NeedsCLI() bool {
	if !r.Attended || r.Done() || r.CancelRequested {
		return false
	}
	return r.Mode == Speculative || r.Mode == Writing && !r.Unplanned() && !r.AutoApply && !r.Reached(Confirmed)
}

// Following is what a server knows of those who follow a run.
type Following struct {
	// LastHeard is when anyone last asked for the run's progress.
	LastHeard time.Time
	// ListeningSince is when the server began to be able to hear them without a gap.
	ListeningSince time.Time
	// Blocks says that another run waits for the workspace's lock behind this one.
	Blocks bool
}

// Deserted says why the run should end for want of its CLI, or returns "" if it should go on.
func (r *Run) Deserted(f Following, now time.Time) string {
	if !r.NeedsCLI() || inStage(r.Status) {
		return ""
	}
	heard := f.LastHeard
	for i, step := range r.Timeline[1:] {
		// During a stage the CLI asks for the stage instead, or has left the decision to someone else.
		if inStage(r.Timeline[i].Status) && step.At.After(heard) {
			heard = step.At
		}
	}
	planSilence := PlanSilence
	if heard.Before(f.ListeningSince) {
		heard = f.ListeningSince
		planSilence = OutageSilence
	}
	silence := now.Sub(heard)
	switch {
	case r.Mode == Speculative && silence >= planSilence:
		return fmt.Sprintf("Canceled: the CLI that started this plan has gone, and nobody followed it for %.0f minutes.",
			planSilence.Minutes())
	case r.Mode == Writing && f.Blocks && silence >= BlockingSilence:
		return fmt.Sprintf("Ended with nothing applied: the CLI that was to confirm this run has gone, "+
			"nobody followed it for %.0f minutes, and another run was waiting for the workspace.",
			BlockingSilence.Minutes())
	}
	return ""
}

func inStage(s Status) bool {
	return s == PrePlanRunning || s == PostPlanRunning || s == AwaitingOverride
}

// KillDue reports whether the run's engine should be killed rather than waited for.
func (r *Run) KillDue(now time.Time) bool {
	return r.KillRequested || r.Mode == Speculative && r.CancelRequested && now.Sub(r.CanceledAt) >= KillAfter
}

// NoteFailureRead records that the stock CLI has come to the run's failed apply.
func (r *Run) NoteFailureRead() {
	r.changed()
	r.CLIReadFailure = true
}
