package protocol

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Resumed says how many workspaces a restore still had paused.
type Resumed struct {
	Workspaces int `json:"workspaces"`
}

// ResumeAll ends the pause that a restore began.
func (c *Client) ResumeAll(ctx context.Context, nothingApplied bool) (Resumed, error) {
	query := url.Values{"nothingAppliedSince": {strconv.FormatBool(nothingApplied)}}
	return call[Resumed](ctx, c, onServer(http.MethodPost, query, "resume"))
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

// Health is how the whole installation stands. All of it but Version and Time is the same on every server.
type Health struct {
	Version  string    `json:"version"`
	Time     time.Time `json:"time"`
	Database string    `json:"database" enum:"SQLite,PostgreSQL"`
	Keys     []string  `json:"keys" doc:"The key that seals, and then the former one while a rotation is unfinished."`
	// RestoredFrom is set from a restore until ResumeAll.
	RestoredFrom time.Time `json:"restoredFrom,omitzero"`

	Workspaces  map[string]int `json:"workspaces" doc:"By phase."`
	Jobs        map[string]int `json:"jobs" doc:"By status."`
	Held        []string       `json:"held,omitempty" doc:"The first few, as ORGANIZATION/NAME."`
	OverdueFrom time.Time      `json:"overdueFrom,omitzero" doc:"When the workspace that has waited longest to be reconciled was due."`
	Undelivered int            `json:"undelivered" doc:"Notifications that have run out of retries."`
	Pools       []PoolHealth   `json:"pools"`
}

// PoolHealth is a pool's workers and queue. The default pool has no organization.
type PoolHealth struct {
	Organization string   `json:"organization,omitempty"`
	Pool         Pool     `json:"pool"`
	FullDisks    []string `json:"fullDisks,omitempty" doc:"The workers that take no jobs because a disk is full."`
}

// Health reads how the installation stands.
func (c *Client) Health(ctx context.Context) (Health, error) {
	return call[Health](ctx, c, request{method: http.MethodGet, path: NativeBase + "/health"})
}

// Ready returns an error unless the server says that it can serve.
func (c *Client) Ready(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodGet, path: "/readyz"})
}
