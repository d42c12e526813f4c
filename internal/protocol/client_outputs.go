package protocol

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// QueryOutputs reads those of a workspace's published outputs that the query asks for.
func (c *Client) QueryOutputs(ctx context.Context, name string, q OutputQuery) (Outputs, error) {
	query := url.Values{"output": {q.Name}, "masked": {strconv.FormatBool(q.Masked)}}
	return call[Outputs](ctx, c, c.at(http.MethodGet, query, "workspaces", name, "outputs"))
}
