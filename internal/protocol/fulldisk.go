package protocol

import (
	"context"
	"net/http"
)

// FullDiskReport says that a worker takes no jobs for want of room. It counts for a few seconds.
type FullDiskReport struct {
	Worker string `json:"worker"`
}

// ReportFullDisk sends one.
func (c *Client) ReportFullDisk(ctx context.Context, report FullDiskReport) error {
	return c.do(ctx, request{method: http.MethodPost, path: WorkerBase + "/full-disk", json: report})
}
