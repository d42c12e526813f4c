package workspace

import (
	"time"

	"furrow/internal/core/run"
)

// Failure is a run that did not reach its goal, and that no apply has made good since.
type Failure struct {
	RunID   string      `json:"runID"`
	Trigger run.Trigger `json:"trigger"`
	At      time.Time   `json:"at"`
	Phase   run.Phase   `json:"phase" enum:"plan,apply" doc:"A run that failed in its plan changed nothing."`
	// PlanOnly is true of a run that was never to be applied, so that a plan which works makes it good.
	PlanOnly bool         `json:"planOnly,omitempty"`
	Message  string       `json:"message"`
	Effects  *run.Effects `json:"effects,omitempty" doc:"How far the apply got, if its worker reported."`
}

// InApply reports whether there is a failure, and it may have changed something.
func (f *Failure) InApply() bool { return f != nil && f.Phase == run.ApplyPhase }

// OfRepair reports whether there is a failure, and it is that of a repair.
func (f *Failure) OfRepair() bool { return f != nil && f.Trigger.Operation() == run.OpRepair }
