package gitea

import (
	"context"

	sdk "code.gitea.io/sdk/gitea"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// CommentLimit is what fits the column of an older Gitea on MySQL. Gitea sets no limit of its own.
func (c *Client) CommentLimit() int { return 65535 }

func comment(from *sdk.Comment, own bool) forge.Comment {
	return forge.Comment{ID: from.ID, Author: user(from.Poster), Own: own, Body: from.Body, CreatedAt: from.Created}
}

// Comments implements forge.Forge.
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	self, err := c.self.Get(func() (int64, error) {
		account, _, err := c.api(ctx).GetMyUserInfo()
		if err == nil && account.ID == 0 {
			err = rest.Malformed()
		}
		return user(account).ID, rest.Failure(err)
	})
	if err != nil {
		return nil, err
	}
	// Gitea gives all comments at once, whatever page is asked for. Its total then ends the list.
	listed, err := all(func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return c.api(ctx).ListIssueComments(c.owner, c.name, int64(number), sdk.ListIssueCommentOptions{ListOptions: page})
	})
	var comments []forge.Comment
	for _, item := range listed {
		converted := comment(item, user(item.Poster).ID == self)
		// A migrated comment is shown as that of whoever migrated it.
		if item.OriginalAuthor != "" {
			converted.Author, converted.Own = forge.User{}, false
		}
		comments = append(comments, converted)
	}
	return comments, err
}

// CreateComment implements forge.Forge.
func (c *Client) CreateComment(ctx context.Context, number int, body string) (forge.Comment, error) {
	options := sdk.CreateIssueCommentOption{Body: body}
	created, _, err := c.api(ctx).CreateIssueComment(c.owner, c.name, int64(number), options)
	if err != nil {
		return forge.Comment{}, rest.Failure(err)
	}
	return comment(created, true), nil
}

// EditComment implements forge.Forge.
func (c *Client) EditComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := c.api(ctx).EditIssueComment(c.owner, c.name, id, sdk.EditIssueCommentOption{Body: body})
	return rest.Failure(err)
}

// Status reads every page, since Gitea gives the statuses of one second in any order.
func (c *Client) Status(ctx context.Context, pull forge.PullRequest, name string) (forge.Status, error) {
	listed, err := all(func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return c.api(ctx).ListStatuses(c.owner, c.name, pull.Head, sdk.ListStatusesOption{ListOptions: page})
	})
	var newest *sdk.Status
	for _, status := range listed {
		if status.Context == name && (newest == nil || status.ID > newest.ID) {
			newest = status
		}
	}
	if newest == nil {
		return forge.Status{}, err
	}
	return forge.Status{
		Name:        name,
		State:       forge.StateNamed(string(newest.State)),
		Description: newest.Description,
		URL:         newest.TargetURL,
		At:          newest.Created,
	}, nil
}

// SetStatus implements forge.Forge.
func (c *Client) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	status = status.Fitted()
	_, _, err := c.api(ctx).CreateStatus(c.owner, c.name, pull.Head, sdk.CreateStatusOption{
		State: sdk.StatusState(status.State), Context: status.Name, Description: status.Description, TargetURL: status.URL,
	})
	return rest.Failure(err)
}
