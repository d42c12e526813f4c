package workspace

import "furrow/internal/core/run"

// Guard is the rules that decided which plans could be applied unattended, before an edit loosened them.
type Guard struct {
	Approval Approval `json:"approval"`
	Policy   Policy   `json:"policy"`
	// Fingerprint stands for the inputs before that edit. A plan of those inputs obeys only the new rules.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Merged says that the edit was a followed commit. The earlier rules then judge a plan of any inputs.
	Merged bool `json:"merged,omitempty"`
}

// Stops reports whether a plan that has changes, with these counts, waits for a person, or else for a review.
func (a Approval) Stops(counts run.Counts) bool {
	return a == ApproveManual || a == ApproveReviewed || a == ApproveDestructive && counts.Destructive()
}

// loosenedBy reports whether next would apply some plan that a stops. Destructive and reviewed loosen each other:
// one applies updates that nobody has reviewed, and the other applies deletes that somebody has.
func (a Approval) loosenedBy(next Approval) bool {
	return a != next && a != ApproveAuto && a != "" && next != ApproveManual
}

// TakesReviews reports whether the review of a pull request can bear on the workspace's plans.
func (w *Workspace) TakesReviews() bool {
	return w.Spec.Approval == ApproveReviewed || w.FormerGuard != nil && w.FormerGuard.Approval == ApproveReviewed
}

// BeforeEdit notes what the workspace must remember of its spec, which is about to be replaced by next.
func (w *Workspace) BeforeEdit(next Spec) {
	w.keepEngine(next)
	loosens := w.Spec.Approval.loosenedBy(next.Approval) ||
		next.Policy.Updates() && !w.Spec.Policy.Updates() ||
		w.Spec.Policy == Observe && next.Policy != Observe
	if !loosens || w.FormerGuard != nil {
		return
	}
	w.FormerGuard = &Guard{Approval: w.Spec.Approval, Policy: w.Spec.Policy, Fingerprint: w.Desired}
	if w.Desired == "" && w.LastAttempt != nil {
		w.FormerGuard.Fingerprint = w.LastAttempt.Fingerprint
	}
}

// keepEngine lets a workspace that the stock CLI has applied go on with that engine once it is declared.
func (w *Workspace) keepEngine(next Spec) {
	if w.Spec.Declared() || !next.Declared() {
		return
	}
	w.KeptEngine = w.Settings.Engine
	if w.Applied != nil {
		w.KeptEngine = w.Applied.Engine
	}
}
