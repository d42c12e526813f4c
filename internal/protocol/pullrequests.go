package protocol

import (
	"context"
	"strconv"

	"furrow/internal/core/pullrequest"
)

// AllowRequest lets one commit of a pull request be planned.
type AllowRequest struct {
	Commit string `json:"commit" doc:"The whole ID of the pull request's newest commit."`
}

// AllowPullRequest lets a commit be planned, although it comes from a fork or from someone who cannot push.
func (c *Client) AllowPullRequest(
	ctx context.Context, repository string, number int, req AllowRequest,
) (pullrequest.Summary, error) {
	return call[pullrequest.Summary](ctx, c,
		c.post(req, "repositories", repository, "pull-requests", strconv.Itoa(number), "allow"))
}
