// Package gitea is the forge.Forge of Gitea and of Forgejo.
package gitea

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// pageSize is the most that Gitea gives by default. An administrator can lower it.
const pageSize = 50

// Client is one repository on Gitea.
type Client struct {
	site        string
	http        *http.Client
	owner, name string
	self        rest.Remembered[int64]
}

var _ forge.Forge = (*Client)(nil)

// New returns a client of the site, whose URL may have a path. Authorization is the value of that header.
func New(site *url.URL, owner, name, authorization string, now func() time.Time) *Client {
	transport := &rest.Transport{API: site, Authorization: rest.Fixed(authorization), Now: now}
	return &Client{site: site.String(), http: transport.Client(), owner: owner, name: name}
}

// api returns the library's client, which holds one context for all its calls.
func (c *Client) api(ctx context.Context) *sdk.Client {
	// NewClient can fail only by asking for the server's version, which the empty version turns off.
	api, _ := sdk.NewClient(c.site, sdk.SetHTTPClient(c.http), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
	return api
}

func all[T any](list func(sdk.ListOptions) ([]*T, *sdk.Response, error)) ([]*T, error) {
	return rest.All(pager(list))
}

// pager goes by the total, since some of Gitea's lists have no Link header.
func pager[T any](list func(sdk.ListOptions) ([]*T, *sdk.Response, error)) rest.Pager[T, int] {
	seen := 0
	return func(pagesRead int) ([]*T, int, error) {
		items, resp, err := list(sdk.ListOptions{Page: pagesRead + 1, PageSize: pageSize})
		if err != nil {
			return nil, 0, err
		}
		seen += len(items)
		total, err := strconv.Atoi(resp.Header.Get("X-Total-Count"))
		if len(items) == 0 || err == nil && seen >= total {
			return items, 0, nil
		}
		return items, pagesRead + 1, nil
	}
}

func user(account *sdk.User) forge.User {
	if account == nil {
		return forge.User{}
	}
	return forge.User{ID: account.ID, Login: account.UserName}
}

func pullRequest(pull *sdk.PullRequest) (forge.PullRequest, error) {
	if pull == nil || pull.Head == nil || pull.Base == nil || pull.Updated == nil {
		return forge.PullRequest{}, rest.Malformed()
	}
	// Anyone who can read may push a pull request with no branch (the AGit flow). Its head has the repository's own ID.
	branchless := pull.Head.Name == ""
	converted := forge.PullRequest{
		Number:     int(pull.Index),
		Title:      pull.Title,
		URL:        pull.HTMLURL,
		Author:     user(pull.Poster),
		State:      forge.Closed,
		Draft:      pull.Draft,
		Head:       pull.Head.Sha,
		HeadRef:    fmt.Sprintf("refs/pull/%d/head", pull.Index),
		HeadBranch: pull.Head.Ref,
		BaseBranch: pull.Base.Ref,
		Fork:       branchless || pull.Head.RepoID != pull.Base.RepoID,
		UpdatedAt:  *pull.Updated,
	}
	// Once the branch is deleted, only the label has its name.
	if strings.HasPrefix(pull.Head.Ref, "refs/pull/") {
		converted.HeadBranch = pull.Head.Name
	}
	if pull.Head.Repository != nil && !branchless {
		converted.HeadRepository = pull.Head.Repository.FullName
	}
	switch {
	case pull.HasMerged && pull.MergedCommitID != nil:
		converted.State, converted.MergeCommit = forge.Merged, *pull.MergedCommitID
	case pull.State == sdk.StateOpen:
		converted.State = forge.Open
	}
	return converted, nil
}

// onePullRequest takes the head from the pull request's ref, as Gitea's lists do. Asked for one pull request, Gitea
// gives the tip of its branch, which moves before the ref does, and goes on moving after the merge.
func (c *Client) onePullRequest(ctx context.Context, pull *sdk.PullRequest) (forge.PullRequest, error) {
	converted, err := pullRequest(pull)
	if err != nil {
		return forge.PullRequest{}, err
	}
	ref, _, err := c.api(ctx).GetRepoRef(c.owner, c.name, converted.HeadRef)
	switch {
	case errors.Is(err, forge.ErrNotFound):
		// A pull request that was migrated from another host may have no ref.
	case err != nil:
		return forge.PullRequest{}, rest.Failure(err)
	case ref.Object != nil:
		converted.Head = ref.Object.SHA
	}
	return converted, nil
}

// OpenPullRequests implements forge.Forge.
func (c *Client) OpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	listed, err := all(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		options := sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen, Sort: "oldest"}
		return c.api(ctx).ListRepoPullRequests(c.owner, c.name, options)
	})
	if err != nil {
		return nil, err
	}
	var pulls []forge.PullRequest
	for _, pull := range listed {
		converted, err := pullRequest(pull)
		if err != nil {
			return nil, err
		}
		pulls = append(pulls, converted)
	}
	return forge.ByNumber(pulls), nil
}

// PullRequest implements forge.Forge.
func (c *Client) PullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	pull, _, err := c.api(ctx).GetPullRequest(c.owner, c.name, int64(number))
	if err != nil {
		return forge.PullRequest{}, rest.Failure(err)
	}
	return c.onePullRequest(ctx, pull)
}

// MergedSince implements forge.Forge.
func (c *Client) MergedSince(ctx context.Context, since time.Time) ([]forge.PullRequest, error) {
	pages := pager(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		options := sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateClosed, Sort: "recentupdate"}
		return c.api(ctx).ListRepoPullRequests(c.owner, c.name, options)
	})
	return rest.MergedSince(pages, pullRequest, since)
}

// Contains asks for a commit that only ancestor has. Gitea's comparison of commits will not do: it shows no difference
// between two that share no history.
func (c *Client) Contains(ctx context.Context, commit, ancestor string) (bool, error) {
	options := sdk.ListCommitOptions{ListOptions: sdk.ListOptions{PageSize: 1}, SHA: ancestor, Not: commit}
	lacking, _, err := c.api(ctx).ListRepoCommits(c.owner, c.name, options)
	return err == nil && len(lacking) == 0, rest.Failure(err)
}
