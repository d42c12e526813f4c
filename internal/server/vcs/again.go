package vcs

import (
	"context"
	"fmt"

	"furrow/internal/core/pullrequest"
)

// askAgainNotice is shown with a result that is no pass.
const askAgainNotice = "For a new preview of the same commit, anyone with write access can comment `" +
	pullrequest.PlanCommand + "`."

// findPlanCommand returns the ID of the newest comment that asks for a new preview, and reports whether one that has
// not been read before is from someone who can push.
func (t *turn) findPlanCommand(ctx context.Context) (newest int64, given bool, err error) {
	comments, err := t.comments(ctx)
	if err != nil {
		return 0, false, err
	}
	newest = t.p.LastCommand
	asked := map[int64]bool{}
	for _, comment := range comments {
		if comment.ID <= t.p.LastCommand || !pullrequest.AsksForPlan(comment.Body) {
			continue
		}
		newest = max(newest, comment.ID)
		if given || asked[comment.Author.ID] {
			continue
		}
		asked[comment.Author.ID] = true
		given, err = t.forge.CanWrite(ctx, comment.Author)
		if err != nil {
			return 0, false, fmt.Errorf("ask whether a commenter can push: %w", err)
		}
	}
	return newest, given, nil
}
