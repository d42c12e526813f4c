package protocol

import (
	"context"
	"net/url"
)

// PreviewPath returns the path of a preview's page.
func PreviewPath(org, id string) string {
	return "/app/" + url.PathEscape(org) + "/-/previews/" + url.PathEscape(id)
}

// Previews lists up to limit previews without their plans, newest first. A limit of 0 lists all.
func (c *Client) Previews(ctx context.Context, limit int) ([]Preview, error) {
	return all[Preview](ctx, c, url.Values{}, limit, "previews")
}
