package protocol

import (
	"context"
	"net/http"
)

// Farewell says that a worker has stopped in good order.
type Farewell struct {
	Worker string `json:"worker"`
}

// Leave tells the server that this worker has stopped.
func (c *Client) Leave(ctx context.Context, farewell Farewell) error {
	return c.do(ctx, request{method: http.MethodPost, path: WorkerBase + "/leave", json: farewell})
}
