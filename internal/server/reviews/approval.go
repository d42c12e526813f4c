package reviews

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/pullrequest"
	"furrow/internal/core/shortlist"
	"furrow/internal/forge"
)

// verdict names the reviewer whose approval counts, or else says why there is none.
type verdict struct{ approvedBy, unapproved string }

// findApproval asks the forge for an approval of a merged pull request that counts. An error means: ask again.
func findApproval(ctx context.Context, host forge.Forge, pull *pullrequest.PullRequest) (verdict, error) {
	current, err := host.PullRequest(ctx, pull.Number)
	if err != nil {
		return verdict{}, fmt.Errorf("read the pull request: %w", err)
	}
	previewed := pull.Previewed()
	switch {
	case current.State != forge.Merged || current.Head != previewed.Head:
		return verdict{unapproved: "The commit that was previewed is not the one that was merged."}, nil
	case previewed.ReportedAt.IsZero():
		return verdict{unapproved: "It was merged before the preview's result was shown on it."}, nil
	}
	reviews, err := host.Reviews(ctx, current)
	if err != nil {
		return verdict{}, fmt.Errorf("read the reviews: %w", err)
	}
	approvals := slices.DeleteFunc(reviews, func(r forge.Review) bool { return !r.Approved })
	if len(approvals) == 0 {
		return verdict{unapproved: "Nobody has approved it."}, nil
	}
	pushers, err := host.Pushers(ctx, current)
	if errors.Is(err, forge.ErrCannotTell) {
		return verdict{unapproved: "The forge cannot tell who pushed its commits, so no approval counts."}, nil
	}
	if err != nil {
		return verdict{}, fmt.Errorf("ask who pushed the commits: %w", err)
	}
	var objections []string
	for _, approval := range approvals {
		objection := objectionTo(approval, current.Head, previewed.ReportedAt, pushers)
		if objection == "" {
			canWrite, err := host.CanWrite(ctx, approval.Reviewer)
			if err != nil {
				return verdict{}, fmt.Errorf("ask whether %s may write: %w", approval.Reviewer.Login, err)
			}
			if canWrite {
				return verdict{approvedBy: approval.Reviewer.Login}, nil
			}
			objection = "has no write access"
		}
		objections = append(objections, approval.Reviewer.Login+" "+objection)
	}
	const most = 5
	return verdict{unapproved: "No approval counts: " + strings.Join(shortlist.Items(objections, most), "; ") + "."}, nil
}

// objectionTo says what keeps an approval from counting, apart from the reviewer's rights.
func objectionTo(approval forge.Review, head string, reportedAt time.Time, pushers []forge.User) string {
	switch {
	case approval.Dismissed:
		return "gave one that was dismissed"
	case !approval.Approves(head):
		return "did not approve the last commit"
	// Forges keep whole seconds, so an approval in the second of the result counts as later.
	case approval.At.Before(reportedAt.Truncate(time.Second)):
		return "approved before the last preview had its result"
	case slices.ContainsFunc(pushers, func(u forge.User) bool { return u.ID == approval.Reviewer.ID }):
		return "opened it or pushed to it"
	}
	return ""
}
