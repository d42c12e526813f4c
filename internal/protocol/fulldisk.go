package protocol

import (
	"context"
	"net/http"
)

// FullDiskReport says that a worker takes no jobs because its disk is full. The report expires after a few seconds.
type FullDiskReport struct {
	Worker string `json:"worker"`
}

// ReportFullDisk tells the server that this worker's disk is full.
func (c *Client) ReportFullDisk(ctx context.Context, report FullDiskReport) error {
	return c.do(ctx, request{method: http.MethodPost, path: WorkerBase + "/full-disk", json: report})
}
