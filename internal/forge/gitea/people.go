package gitea

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// Reviews implements forge.Forge.
func (c *Client) Reviews(ctx context.Context, pull forge.PullRequest) ([]forge.Review, error) {
	listed, err := all(func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return c.api(ctx).ListPullReviews(c.owner, c.name, int64(pull.Number), sdk.ListPullReviewsOptions{ListOptions: page})
	})
	slices.SortFunc(listed, func(a, b *sdk.PullReview) int { return cmp.Compare(a.ID, b.ID) })
	var reviews []forge.Review
	for _, review := range listed {
		if review.State != sdk.ReviewStateApproved && review.State != sdk.ReviewStateRequestChanges {
			continue
		}
		reviews = append(reviews, forge.Review{
			Reviewer:  user(review.Reviewer),
			Approved:  review.State == sdk.ReviewStateApproved,
			Dismissed: review.Dismissed,
			Commit:    review.CommitID,
			At:        review.Submitted,
		})
	}
	return forge.LastVerdicts(reviews), err
}

func writes(mode sdk.AccessMode) bool {
	return mode == sdk.AccessModeWrite || mode == sdk.AccessModeAdmin || mode == sdk.AccessModeOwner
}

// CanWrite needs more than Gitea's own answer, which only a repository's admins may ask for, and which leaves out the
// teams whose rights are set for each part of a repository.
func (c *Client) CanWrite(ctx context.Context, who forge.User) (bool, error) {
	if who.Login == "" {
		return false, nil
	}
	api := c.api(ctx)
	answer, _, err := api.CollaboratorPermission(c.owner, c.name, who.Login)
	switch {
	case errors.Is(err, forge.ErrNotFound):
		return false, nil
	case err != nil && !forge.Answered(err, http.StatusForbidden):
		return false, rest.Failure(err)
	case err == nil && answer != nil && writes(answer.Permission):
		return user(answer.User).ID == who.ID, nil
	}
	// Those who can be assigned are the writers, and the members of teams that have lesser rights.
	assignees, _, err := api.GetAssignees(c.owner, c.name)
	if err != nil || !slices.ContainsFunc(assignees, func(a *sdk.User) bool { return user(a) == who }) {
		return false, rest.Failure(err)
	}
	return c.assigneeWrites(api, who)
}

func (c *Client) assigneeWrites(api *sdk.Client, who forge.User) (bool, error) {
	teams, _, err := api.GetRepoTeams(c.owner, c.name)
	// A person's repository has no teams.
	if forge.Answered(err, http.StatusMethodNotAllowed) {
		return true, nil
	}
	if err != nil {
		return false, rest.Failure(err)
	}
	writing := slices.DeleteFunc(slices.Clone(teams), func(team *sdk.Team) bool {
		return team == nil || !writes(sdk.AccessMode(team.UnitsMap[string(sdk.RepoUnitCode)]))
	})
	if len(writing) == len(teams) {
		return true, nil
	}
	for _, team := range writing {
		_, _, err := api.GetTeamMember(team.ID, who.Login)
		// Only the team's members and the organization's owners may ask.
		if !errors.Is(err, forge.ErrNotFound) && !forge.Answered(err, http.StatusForbidden) {
			return err == nil, rest.Failure(err)
		}
	}
	return false, nil
}
