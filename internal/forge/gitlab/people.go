package gitlab

import (
	"context"
	"errors"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// Reviews has no dismissed ones: GitLab deletes an approval that is revoked or reset.
func (c *Client) Reviews(ctx context.Context, pull forge.PullRequest) ([]forge.Review, error) {
	number := int64(pull.Number)
	approvals, err := one(c.api.MergeRequestApprovals.GetConfiguration(c.project, number, gl.WithContext(ctx)))
	if err != nil {
		return nil, err
	}
	// The versions are read second, so that none is missing that came before an approval.
	versions, err := all(func(page gl.ListOptions) ([]*gl.MergeRequestDiffVersion, *gl.Response, error) {
		options := &gl.GetMergeRequestDiffVersionsOptions{ListOptions: page}
		return c.api.MergeRequests.GetMergeRequestDiffVersions(c.project, number, options, gl.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	reviewers, err := all(func(page gl.ListOptions) ([]*gl.MergeRequestReviewer, *gl.Response, error) {
		paging := gl.WithOffsetPaginationParameters(max(page.Page, 1))
		return c.api.MergeRequests.GetMergeRequestReviewers(c.project, number, gl.WithContext(ctx), paging)
	})
	if err != nil {
		return nil, err
	}
	wantsChanges := map[int64]bool{}
	var reviews []forge.Review
	for _, reviewer := range reviewers {
		// GitLab does not say when changes were requested. Approving ends the request, so it is the last word.
		if reviewer.State == "requested_changes" {
			wantsChanges[user(reviewer.User).ID] = true
			reviews = append(reviews, forge.Review{Reviewer: user(reviewer.User), At: timeOf(reviewer.CreatedAt)})
		}
	}
	for _, approval := range approvals.ApprovedBy {
		if approval == nil || wantsChanges[user(approval.User).ID] {
			continue
		}
		at := timeOf(approval.ApprovedAt)
		review := forge.Review{Reviewer: user(approval.User), Approved: true, Commit: headAt(versions, at), At: at}
		reviews = append(reviews, review)
	}
	return forge.LastVerdicts(reviews), nil
}

// headAt returns the head that a merge request had at a time, since an approval names no commit. It returns "" if that
// is in doubt, as it is for an older GitLab, which gives no time.
func headAt(versions []*gl.MergeRequestDiffVersion, at time.Time) string {
	var current *gl.MergeRequestDiffVersion
	for _, version := range versions {
		if version.CreatedAt == nil || version.CreatedAt.Equal(at) {
			return ""
		}
		if version.CreatedAt.Before(at) && (current == nil || version.ID > current.ID) {
			current = version
		}
	}
	if current == nil {
		return ""
	}
	return current.HeadCommitSHA
}

// Pushers reads the project's pushes, newest first, until they account for the head and are older than its commits.
// GitLab names no account for a commit. So those who first pushed a commit to another branch are found by their pushes.
func (c *Client) Pushers(ctx context.Context, pull forge.PullRequest) ([]forge.User, error) {
	if pull.HeadRepository == "" {
		return nil, forge.HiddenBranch()
	}
	commits, oldest, err := c.commitsOf(ctx, pull)
	if err != nil {
		return nil, err
	}
	events := pager(func(page gl.ListOptions) ([]*gl.ProjectEvent, *gl.Response, error) {
		options := &gl.ListProjectVisibleEventsOptions{ListOptions: page, Action: new(gl.PushedEventType)}
		return c.api.Events.ListProjectVisibleEvents(pull.HeadRepository, options, gl.WithContext(ctx))
	})
	people := []forge.User{pull.Author}
	var pushes []forge.Push
	for page, err := range rest.Pages(events) {
		if pull.Fork && (errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRefused)) {
			return nil, forge.HiddenBranch()
		}
		if err != nil {
			return nil, err
		}
		olderThanCommits := false
		for _, event := range page {
			data, pusher := event.PushData, user(&event.Author)
			switch {
			case data.RefType != "branch":
			case data.Ref == pull.HeadBranch:
				pushes = append(pushes, forge.Push{Pusher: pusher, Before: data.CommitFrom, After: data.CommitTo})
			// Whoever merges by a fast-forward pushes the head to the base.
			case commits[data.CommitTo] && (pull.Fork || data.Ref != pull.BaseBranch):
				people = append(people, pusher)
			}
			at, err := time.Parse(time.RFC3339, event.CreatedAt)
			olderThanCommits = err == nil && at.Before(oldest)
		}
		if _, err := forge.TracePushes(pushes, pull.Head); err == nil && olderThanCommits {
			break
		}
	}
	traced, err := forge.TracePushes(pushes, pull.Head)
	if err != nil {
		return nil, err
	}
	return forge.Distinct(append(people, traced...)), nil
}

// commitsOf returns a merge request's commits, and when the first of them was made.
func (c *Client) commitsOf(ctx context.Context, pull forge.PullRequest) (map[string]bool, time.Time, error) {
	listed, err := all(func(page gl.ListOptions) ([]*gl.Commit, *gl.Response, error) {
		options := &gl.GetMergeRequestCommitsOptions{ListOptions: page}
		return c.api.MergeRequests.GetMergeRequestCommits(c.project, int64(pull.Number), options, gl.WithContext(ctx))
	})
	commits := map[string]bool{}
	oldest := pull.UpdatedAt
	for _, commit := range listed {
		commits[commit.ID] = true
		if made := timeOf(commit.CommittedDate); made.Before(oldest) {
			oldest = made
		}
	}
	return commits, oldest, err
}

// CanWrite implements forge.Forge.
func (c *Client) CanWrite(ctx context.Context, who forge.User) (bool, error) {
	member, err := one(c.api.ProjectMembers.GetInheritedProjectMember(c.project, who.ID, gl.WithContext(ctx)))
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	return err == nil && member.State == "active" && member.AccessLevel >= gl.DeveloperPermissions, err
}
