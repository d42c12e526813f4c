package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// Reviews implements forge.Forge.
func (c *Client) Reviews(ctx context.Context, pull forge.PullRequest) ([]forge.Review, error) {
	listed, err := all(func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return c.api.PullRequests.ListReviews(ctx, c.owner, c.name, pull.Number, &page)
	})
	var reviews []forge.Review
	for _, review := range listed {
		// A dismissal replaces the review's state, so what its verdict was is lost.
		state := review.GetState()
		if state != "APPROVED" && state != "CHANGES_REQUESTED" && state != "DISMISSED" {
			continue
		}
		reviews = append(reviews, forge.Review{
			Reviewer:  user(review.User),
			Approved:  state != "CHANGES_REQUESTED",
			Dismissed: state == "DISMISSED",
			Commit:    review.GetCommitID(),
			At:        review.GetSubmittedAt().Time,
		})
	}
	return forge.LastVerdicts(reviews), err
}

// listedCommits is the most commits that GitHub lists for a pull request.
const listedCommits = 250

// Pushers adds the commits' authors and committers, since a commit may first have been pushed to another branch.
func (c *Client) Pushers(ctx context.Context, pull forge.PullRequest) ([]forge.User, error) {
	people, err := c.branchPushers(ctx, pull)
	if err != nil {
		return nil, err
	}
	commits, err := all(func(page gh.ListOptions) ([]*gh.RepositoryCommit, *gh.Response, error) {
		return c.api.PullRequests.ListCommits(ctx, c.owner, c.name, pull.Number, &page)
	})
	if err != nil {
		return nil, err
	}
	if len(commits) >= listedCommits {
		return nil, &forge.Error{Kind: forge.ErrCannotTell, Detail: fmt.Sprintf("it lists only %d commits", listedCommits)}
	}
	for _, commit := range commits {
		people = append(people, user(commit.Author), user(commit.Committer))
	}
	return forge.Distinct(append(people, pull.Author)), nil
}

// branchPushers reads the branch's activity, newest first, until that accounts for the head.
func (c *Client) branchPushers(ctx context.Context, pull forge.PullRequest) ([]forge.User, error) {
	owner, name, exists := strings.Cut(pull.HeadRepository, "/")
	if !exists {
		return nil, forge.HiddenBranch()
	}
	activity := rest.Pages(func(after string) ([]*gh.RepositoryActivity, string, error) {
		options := &gh.ListRepositoryActivityOptions{Ref: "refs/heads/" + pull.HeadBranch, PerPage: pageSize, After: after}
		items, resp, err := c.api.Repositories.ListRepositoryActivities(ctx, owner, name, options)
		if err != nil {
			return nil, "", rest.Failure(err)
		}
		return items, resp.After, nil
	})
	var pushes []forge.Push
	for page, err := range activity {
		if pull.Fork && (errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRefused)) {
			return nil, forge.HiddenBranch()
		}
		if err != nil {
			return nil, err
		}
		for _, item := range page {
			push := forge.Push{Pusher: forge.User{ID: item.Actor.GetID(), Login: item.Actor.GetLogin()}, After: item.After}
			if item.ActivityType != "branch_creation" {
				push.Before = item.Before
			}
			pushes = append(pushes, push)
		}
		if _, err := forge.TracePushes(pushes, pull.Head); err == nil {
			break
		}
	}
	return forge.TracePushes(pushes, pull.Head)
}

// CanWrite implements forge.Forge.
func (c *Client) CanWrite(ctx context.Context, who forge.User) (bool, error) {
	if who.Login == "" {
		return false, nil
	}
	level, _, err := c.api.Repositories.GetPermissionLevel(ctx, c.owner, c.name, url.PathEscape(who.Login))
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	// GitHub gives "maintain" and custom roles as the base role that they extend.
	writes := level.GetPermission() == "write" || level.GetPermission() == "admin"
	return writes && level.GetUser().GetID() == who.ID, rest.Failure(err)
}
