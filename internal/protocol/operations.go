package protocol

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Resumed says how many workspaces a restore still had paused.
type Resumed struct {
	Workspaces int `json:"workspaces"`
}

// ResumeAll ends the pause that a restore began.
func (c *Client) ResumeAll(ctx context.Context) (Resumed, error) {
	return call[Resumed](ctx, c, request{method: http.MethodPost, path: NativeBase + "/resume"})
}

// Backup copies a backup of the whole server to w.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	body, err := c.open(ctx, request{method: http.MethodGet, path: NativeBase + "/backup"})
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("copy the backup: %w", err)
	}
	return nil
}
