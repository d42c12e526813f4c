package github

import (
	"context"

	gh "github.com/google/go-github/v93/github"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// CommentLimit is GitHub's limit in characters, each of which takes at least a byte.
func (c *Client) CommentLimit() int { return 65536 }

// ownLogin returns the login that Furrow comments under. GitHub shows old comments under an account's present login.
func (c *Client) ownLogin(ctx context.Context) (string, error) {
	return c.self.Get(func() (string, error) {
		if c.app != nil {
			return c.app.login(ctx)
		}
		account, _, err := c.api.Users.Get(ctx, "")
		if err == nil && account.GetLogin() == "" {
			err = rest.Malformed()
		}
		return account.GetLogin(), rest.Failure(err)
	})
}

func comment(from *gh.IssueComment, own bool) forge.Comment {
	return forge.Comment{
		ID: from.GetID(), Author: user(from.GetUser()), Own: own, Body: from.GetBody(), CreatedAt: from.GetCreatedAt().Time,
	}
}

// Comments implements forge.Forge.
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	self, err := c.ownLogin(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := all(func(page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		return c.api.Issues.ListComments(ctx, c.owner, c.name, number, &gh.IssueListCommentsOptions{ListOptions: page})
	})
	var comments []forge.Comment
	for _, item := range listed {
		comments = append(comments, comment(item, item.GetUser().GetLogin() == self))
	}
	return comments, err
}

// CreateComment implements forge.Forge.
func (c *Client) CreateComment(ctx context.Context, number int, body string) (forge.Comment, error) {
	created, _, err := c.api.Issues.CreateComment(ctx, c.owner, c.name, number, gh.IssueCommentRequest{Body: body})
	if err != nil {
		return forge.Comment{}, rest.Failure(err)
	}
	return comment(created, true), nil
}

// EditComment implements forge.Forge.
func (c *Client) EditComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := c.api.Issues.UpdateComment(ctx, c.owner, c.name, id, gh.IssueCommentRequest{Body: body})
	return rest.Failure(err)
}

// Status implements forge.Forge.
func (c *Client) Status(ctx context.Context, pull forge.PullRequest, name string) (forge.Status, error) {
	newestFirst := pager(func(page gh.ListOptions) ([]*gh.RepoStatus, *gh.Response, error) {
		return c.api.Repositories.ListStatuses(ctx, c.owner, c.name, pull.Head, &page)
	})
	for page, err := range rest.Pages(newestFirst) {
		if err != nil {
			return forge.Status{}, err
		}
		for _, status := range page {
			if status.GetContext() == name {
				return forge.Status{
					Name:        name,
					State:       forge.StateNamed(status.GetState()),
					Description: status.GetDescription(),
					URL:         status.GetTargetURL(),
					At:          status.GetCreatedAt().Time,
				}, nil
			}
		}
	}
	return forge.Status{}, nil
}

// SetStatus implements forge.Forge.
func (c *Client) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	status = status.Fitted()
	request := gh.RepoStatus{State: new(string(status.State)), Context: &status.Name, Description: &status.Description}
	if status.URL != "" {
		request.TargetURL = &status.URL
	}
	_, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.name, pull.Head, request)
	return rest.Failure(err)
}
