// Package gitlab is the forge.Forge of gitlab.com and of self-managed GitLab.
package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

const pageSize = 100

// Client is one project on GitLab.
type Client struct {
	api *gl.Client
	// project is the whole path, with every group.
	project string
	self    rest.Remembered[int64]
}

var _ forge.Forge = (*Client)(nil)

// New returns a client that acts as the user of a personal, project or group access token.
func New(site *url.URL, project, token string, now func() time.Time) (*Client, error) {
	transport := &rest.Transport{API: site, Authorization: rest.Fixed("Bearer " + token), Now: now}
	api, err := gl.NewAuthSourceClient(gl.Unauthenticated{},
		gl.WithBaseURL(site.String()),
		gl.WithHTTPClient(transport.Client()),
		gl.WithoutRetries(),
		// The library's own limiter would sleep.
		gl.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)),
	)
	if err != nil {
		return nil, fmt.Errorf("make a client of %s: %w", site, err)
	}
	return &Client{api: api, project: project}, nil
}

func all[T any](list func(gl.ListOptions) ([]*T, *gl.Response, error)) ([]*T, error) {
	return rest.All(pager(list))
}

func pager[T any](list func(gl.ListOptions) ([]*T, *gl.Response, error)) rest.Pager[T, int64] {
	return func(page int64) ([]*T, int64, error) {
		items, resp, err := list(gl.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, 0, err
		}
		return items, resp.NextPage, nil
	}
}

// one checks the answer of a call for one object, which the library leaves nil for a JSON null.
func one[T any](answer *T, _ *gl.Response, err error) (*T, error) {
	if err == nil && answer == nil {
		err = rest.Malformed()
	}
	return answer, rest.Failure(err)
}

func user(account *gl.BasicUser) forge.User {
	if account == nil {
		return forge.User{}
	}
	return forge.User{ID: account.ID, Login: account.Username}
}

func timeOf(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}

func pullRequest(request *gl.BasicMergeRequest) forge.PullRequest {
	pull := forge.PullRequest{
		Number:     int(request.IID),
		Title:      request.Title,
		URL:        request.WebURL,
		Author:     user(request.Author),
		State:      forge.Closed,
		Draft:      request.Draft,
		Head:       request.SHA,
		HeadRef:    fmt.Sprintf("refs/merge-requests/%d/head", request.IID),
		HeadBranch: request.SourceBranch,
		BaseBranch: request.TargetBranch,
		Fork:       request.SourceProjectID == 0 || request.SourceProjectID != request.TargetProjectID,
		UpdatedAt:  timeOf(request.UpdatedAt),
	}
	if request.SourceProjectID != 0 {
		pull.HeadRepository = strconv.FormatInt(request.SourceProjectID, 10)
	}
	switch request.State {
	// A merge request is locked while it is being merged, and that may yet fail.
	case "opened", "locked":
		pull.State = forge.Open
	case "merged":
		pull.State = forge.Merged
		// A fast-forward makes no merge commit.
		pull.MergeCommit = cmp.Or(request.MergeCommitSHA, request.SquashCommitSHA, request.SHA)
	}
	return pull
}

// OpenPullRequests implements forge.Forge.
func (c *Client) OpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	listed, err := all(func(page gl.ListOptions) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		options := &gl.ListProjectMergeRequestsOptions{
			ListOptions: page, State: new("opened"), OrderBy: new("created_at"), Sort: new("asc"),
		}
		return c.listMergeRequests(ctx, options)
	})
	var pulls []forge.PullRequest
	for _, request := range listed {
		// A new merge request has no head until GitLab has prepared it.
		if request.SHA != "" {
			pulls = append(pulls, pullRequest(request))
		}
	}
	return forge.ByNumber(pulls), err
}

// listMergeRequests makes its own request, since the library's method panics at a null in the list.
func (c *Client) listMergeRequests(
	ctx context.Context, options *gl.ListProjectMergeRequestsOptions,
) (listed []*gl.BasicMergeRequest, resp *gl.Response, err error) {
	path := "projects/" + gl.PathEscape(c.project) + "/merge_requests"
	req, err := c.api.NewRequest(http.MethodGet, path, options, []gl.RequestOptionFunc{gl.WithContext(ctx)})
	if err != nil {
		return nil, nil, fmt.Errorf("make the request: %w", err)
	}
	resp, err = c.api.Do(req, &listed)
	if err != nil {
		return nil, resp, fmt.Errorf("list the merge requests: %w", err)
	}
	return listed, resp, nil
}

func (c *Client) mergeRequest(ctx context.Context, number int) (*gl.MergeRequest, error) {
	return one(c.api.MergeRequests.GetMergeRequest(c.project, int64(number), nil, gl.WithContext(ctx)))
}

// PullRequest implements forge.Forge.
func (c *Client) PullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	request, err := c.mergeRequest(ctx, number)
	if err != nil {
		return forge.PullRequest{}, err
	}
	if request.IID != int64(number) {
		return forge.PullRequest{}, rest.Malformed()
	}
	return pullRequest(&request.BasicMergeRequest), nil
}

// MergedSince implements forge.Forge.
func (c *Client) MergedSince(ctx context.Context, since time.Time) ([]forge.PullRequest, error) {
	pages := pager(func(page gl.ListOptions) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		options := &gl.ListProjectMergeRequestsOptions{
			ListOptions: page, State: new("merged"), OrderBy: new("updated_at"), Sort: new("desc"),
		}
		return c.listMergeRequests(ctx, options)
	})
	convert := func(request *gl.BasicMergeRequest) (forge.PullRequest, error) { return pullRequest(request), nil }
	return rest.MergedSince(pages, convert, since)
}

// Contains implements forge.Forge.
func (c *Client) Contains(ctx context.Context, commit, ancestor string) (bool, error) {
	options := &gl.MergeBaseOptions{Ref: &[]string{commit, ancestor}}
	base, err := one(c.api.Repositories.MergeBase(c.project, options, gl.WithContext(ctx)))
	// Commits that share no history have no merge base.
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	return err == nil && base.ID == ancestor, err
}
