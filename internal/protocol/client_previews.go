package protocol

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// CreatePreview starts a preview. What an apply would refuse is refused here too, with the same problems.
func (c *Client) CreatePreview(ctx context.Context, req PreviewRequest) (Preview, error) {
	return call[Preview](ctx, c, c.post(req, "previews"))
}

// Preview reads a preview, or waits a while for it to change.
func (c *Client) Preview(ctx context.Context, id string, q PreviewQuery) (Preview, error) {
	query := url.Values{"after": {strconv.FormatInt(q.After, 10)}, "brief": {strconv.FormatBool(q.Brief)}}
	return call[Preview](ctx, c, c.at(http.MethodGet, query, "previews", id))
}

// CancelPreview ends a preview and its plans.
func (c *Client) CancelPreview(ctx context.Context, id string) (Preview, error) {
	return call[Preview](ctx, c, c.post(nil, "previews", id, "cancel"))
}
