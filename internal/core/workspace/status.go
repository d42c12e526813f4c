package workspace

import (
	"slices"
	"time"
)

// Phase is the one-word answer to "is it fine?".
type Phase string

// The phases.
const (
	Waiting       Phase = "Waiting"
	Reconciling   Phase = "Reconciling"
	NeedsApproval Phase = "NeedsApproval"
	Ready         Phase = "Ready"
	Drifted       Phase = "Drifted"
	Failed        Phase = "Failed"
	Held          Phase = "Held"
	Deleting      Phase = "Deleting"
)

// Status is what reconciling last concluded.
type Status struct {
	Phase   Phase  `json:"phase"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message" doc:"Why, and what to do next."`
	Busy    bool   `json:"busy" doc:"Work is under way, so the phase will change unaided."`
	// BlockedBy is the workspace at the root of a wait.
	BlockedBy   string      `json:"blockedBy,omitempty"`
	SourceError string      `json:"sourceError,omitempty" doc:"Why the source cannot be fetched. What is applied may then not be its latest revision."`
	Conditions  []Condition `json:"conditions"`
}

// StalePhase returns the phase to show from a change upstream until the workspace has been reconciled with it.
// Only a declared workspace acts on such a change, so any other stays as it is.
func (w *Workspace) StalePhase() Phase {
	if w.Spec.Declared() && (w.Status.Phase == Ready || w.Status.Phase == Drifted) {
		return Waiting
	}
	return w.Status.Phase
}

// ShownStatus is Status, allowing for what has happened that the workspace has not been reconciled with yet.
func (w *Workspace) ShownStatus(now time.Time) Status {
	status := w.Status
	status.Busy = w.Busy(now)
	if w.Stale && w.StalePhase() != status.Phase {
		status.Phase = w.StalePhase()
		status.Reason = ReasonInputsChanging
		status.Message = "Something that it uses is changing."
	}
	return status
}

// Synchronized is the type of the condition that speaks of drift.
const Synchronized = "Synchronized"

// Condition returns the condition of a type, which is empty if the status has none.
func (s Status) Condition(conditionType string) Condition {
	for _, c := range s.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// Condition has the shape of a Kubernetes condition.
type Condition struct {
	Type               string    `json:"type"`
	Status             string    `json:"status" enum:"True,False,Unknown"`
	Reason             Reason    `json:"reason"`
	Message            string    `json:"message"`
	ObservedGeneration int64     `json:"observedGeneration"`
	LastTransitionTime time.Time `json:"lastTransitionTime"`
	LastSyncTime       time.Time `json:"lastSyncTime,omitzero"`
	NextSyncTime       time.Time `json:"nextSyncTime,omitzero"`
}

// urgency lists the phases in the order in which a stack reports them.
var urgency = []Phase{Held, Failed, NeedsApproval, Deleting, Reconciling, Waiting, Drifted, Ready}

// Member is a stack's view of one of its workspaces.
type Member struct {
	Name    string `json:"name"`
	Phase   Phase  `json:"phase"`
	Message string `json:"message,omitempty"`
	Busy    bool   `json:"busy"`
}

// RollUp returns a stack's status: that of the member most in need of attention, by name.
func RollUp(members []Member, deleting bool) Status {
	status := Status{Phase: Ready, Conditions: []Condition{}}
	// While members are deleted in turn, the one at fault is the one that has stopped.
	rank := func(m Member) int {
		if m.Busy {
			return 2*slices.Index(urgency, m.Phase) + 1
		}
		return 2 * slices.Index(urgency, m.Phase)
	}
	if len(members) > 0 {
		if worst := slices.MinFunc(members, func(a, b Member) int { return rank(a) - rank(b) }); worst.Phase != Ready {
			status.Phase = worst.Phase
			status.BlockedBy = worst.Name
			status.Message = "Workspace " + worst.Name + " is " + string(worst.Phase) + ": " + worst.Message
		}
	}
	status.Busy = slices.ContainsFunc(members, func(m Member) bool { return m.Busy })
	if deleting {
		status.Phase = Deleting
	}
	return status
}
