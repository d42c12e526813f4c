// Package github is the forge.Forge of github.com and of GitHub Enterprise.
package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

const pageSize = 100

// Client is one repository on GitHub.
type Client struct {
	api         *gh.Client
	owner, name string
	// app is nil for a client with a token.
	app  *App
	self rest.Remembered[string]
}

var _ forge.Forge = (*Client)(nil)

// apiOf returns where the site at a scheme and host has its API.
func apiOf(site *url.URL) *url.URL {
	host := strings.ToLower(site.Host)
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return &url.URL{Scheme: "https", Host: "api." + host, Path: "/"}
	}
	return &url.URL{Scheme: site.Scheme, Host: host, Path: "/api/v3/"}
}

func newAPI(transport *rest.Transport) (*gh.Client, error) {
	base := transport.API.String()
	api, err := gh.NewClient(gh.WithTransport(transport), gh.WithURLs(&base, nil), gh.WithDisableRateLimitCheck())
	if err != nil {
		return nil, fmt.Errorf("make a client of %s: %w", base, err)
	}
	return api, nil
}

// New returns a client that acts as the user of a token.
func New(site *url.URL, owner, name, token string, now func() time.Time) (*Client, error) {
	api, err := newAPI(&rest.Transport{API: apiOf(site), Authorization: rest.Fixed("Bearer " + token), Now: now})
	if err != nil {
		return nil, err
	}
	return &Client{api: api, owner: owner, name: name}, nil
}

func all[T any](list func(gh.ListOptions) ([]*T, *gh.Response, error)) ([]*T, error) {
	return rest.All(pager(list))
}

func pager[T any](list func(gh.ListOptions) ([]*T, *gh.Response, error)) rest.Pager[T, int] {
	return func(page int) ([]*T, int, error) {
		items, resp, err := list(gh.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, 0, err
		}
		return items, resp.NextPage, nil
	}
}

func user(account *gh.User) forge.User {
	return forge.User{ID: account.GetID(), Login: account.GetLogin()}
}

func pullRequest(pull *gh.PullRequest) forge.PullRequest {
	head, base := pull.GetHead(), pull.GetBase()
	converted := forge.PullRequest{
		Number:         pull.GetNumber(),
		Title:          pull.GetTitle(),
		URL:            pull.GetHTMLURL(),
		Author:         user(pull.User),
		State:          forge.Closed,
		Draft:          pull.GetDraft(),
		Head:           head.GetSHA(),
		HeadRef:        fmt.Sprintf("refs/pull/%d/head", pull.GetNumber()),
		HeadBranch:     head.GetRef(),
		BaseBranch:     base.GetRef(),
		Fork:           head.GetRepo().GetID() == 0 || head.GetRepo().GetID() != base.GetRepo().GetID(),
		HeadRepository: head.GetRepo().GetFullName(),
		UpdatedAt:      pull.GetUpdatedAt().Time,
	}
	switch {
	case pull.MergedAt != nil:
		converted.State = forge.Merged
		// Until the merge, this field names a trial merge.
		converted.MergeCommit = pull.GetMergeCommitSHA()
	case pull.GetState() == "open":
		converted.State = forge.Open
	}
	return converted
}

// OpenPullRequests implements forge.Forge.
func (c *Client) OpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	listed, err := all(func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		options := &gh.PullRequestListOptions{State: "open", Sort: "created", Direction: "asc", ListOptions: page}
		return c.api.PullRequests.List(ctx, c.owner, c.name, options)
	})
	var pulls []forge.PullRequest
	for _, pull := range listed {
		pulls = append(pulls, pullRequest(pull))
	}
	return forge.ByNumber(pulls), err
}

// PullRequest implements forge.Forge.
func (c *Client) PullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	pull, _, err := c.api.PullRequests.Get(ctx, c.owner, c.name, number)
	if err != nil {
		return forge.PullRequest{}, rest.Failure(err)
	}
	if pull.GetNumber() != number {
		return forge.PullRequest{}, rest.Malformed()
	}
	return pullRequest(pull), nil
}

// MergedSince implements forge.Forge.
func (c *Client) MergedSince(ctx context.Context, since time.Time) ([]forge.PullRequest, error) {
	pages := pager(func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		options := &gh.PullRequestListOptions{State: "closed", Sort: "updated", Direction: "desc", ListOptions: page}
		return c.api.PullRequests.List(ctx, c.owner, c.name, options)
	})
	convert := func(pull *gh.PullRequest) (forge.PullRequest, error) { return pullRequest(pull), nil }
	return rest.MergedSince(pages, convert, since)
}

// Contains implements forge.Forge.
func (c *Client) Contains(ctx context.Context, commit, ancestor string) (bool, error) {
	// In this direction, a yes comes with no commits and no diff.
	compared, _, err := c.api.Repositories.CompareCommits(ctx, c.owner, c.name, commit, ancestor,
		&gh.ListOptions{PerPage: 1})
	// GitHub cannot compare commits that share no history.
	if forge.Answered(err, http.StatusNotFound) {
		return false, nil
	}
	return compared.GetStatus() == "behind" || compared.GetStatus() == "identical", rest.Failure(err)
}
