package reconcile

import (
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// reviewPatience is how long a plan waits to hear that it follows a merge, before a person is asked for.
// A review that comes later still counts.
const reviewPatience = 20 * time.Second

// approvingReview returns the review that stands in for a person's approval, or nil.
func (d decider) approvingReview(r *run.Run) *run.Review {
	if !r.Converges() || !d.ws.TakesReviews() {
		return nil
	}
	return r.ApprovingReview()
}

// confirm approves a plan that needs no person, in the name of its reviewer if it has one.
func (d decider) confirm(r *run.Run) Decision {
	by := Actor
	if v := d.approvingReview(r); v != nil {
		by = v.ApprovedBy + " in " + v.PullRequest()
	}
	return Decision{Action: Confirm, Run: r, By: by}
}

// awaitReview keeps a workspace busy while its plan may be about to get a review, so that nobody is called needlessly.
func (d decider) awaitReview(r *run.Run) (Decision, bool) {
	heardOf := func(pullRequestID string) bool { return r.ReviewOf(pullRequestID) != nil }
	until := r.Last(run.Planned).At.Add(reviewPatience)
	if !r.Converges() || !r.HasChanges || !d.ws.TakesReviews() || !d.now.Before(until) ||
		len(r.AwaitedReviews) == 0 || slices.ContainsFunc(r.AwaitedReviews, heardOf) {
		return Decision{}, false
	}
	wait := rest(workspace.Reconciling, workspace.ReasonRunning, "Run %s waits for its pull request's review.", r.ID)
	wait.Due = until
	return wait.busy(true), true
}

// whyNotReviewed says, in whole lines, why approval: reviewed does not let a plan go on. It is empty under other rules.
func (d decider) whyNotReviewed(r *run.Run) string {
	switch {
	case d.ws.Spec.Approval != workspace.ApproveReviewed || !r.Managed():
		return ""
	case r.Operation == run.OpRepair:
		return "No pull request reviews a repair, so `approval: reviewed` leaves it to a person.\n"
	case r.Operation == run.OpTeardown:
		return "`approval: reviewed` leaves a delete to a person.\n"
	case len(r.Reviews) == 0:
		return "No merged pull request is known to have led to this plan, so nobody has reviewed it.\n"
	}
	const mostDifferences = 3
	var text strings.Builder
	for _, v := range r.Reviews {
		shown := v.Differences[:min(len(v.Differences), mostDifferences)]
		text.WriteString(strings.Join(append([]string{v.Summary()}, shown...), " ") + "\n")
	}
	return text.String()
}
