package protocol

import (
	"context"
	"net/http"
	"time"
)

// Pool describes a group of workers.
type Pool struct {
	Outdated  int       `json:"outdated,omitempty" readOnly:"true" doc:"Live workers that are too old to be given jobs."`
	ID        string    `json:"id,omitempty" doc:"The default pool has none."`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"createdAt,omitzero"`

	AllWorkspaces bool     `json:"allWorkspaces" doc:"Every workspace of the organization may use the pool."`
	Workspaces    []string `json:"workspaces,omitempty" doc:"The workspaces that may use it."`
	Projects      []string `json:"projects,omitempty" doc:"The projects whose workspaces may use it."`
	Excluded      []string `json:"excluded,omitempty" doc:"The workspaces that may not, whatever else admits them."`

	Workers     int       `json:"workers" doc:"How many are live."`
	Slots       int       `json:"slots"`
	Busy        int       `json:"busy"`
	Queued      int       `json:"queued" doc:"How many jobs wait for a worker."`
	QueuedSince time.Time `json:"queuedSince,omitzero"`
}

// PoolChange updates a pool. Fields that are left out keep their values. Workspaces and projects are given by name or
// ID.
type PoolChange struct {
	Name          *string   `json:"name,omitempty"`
	AllWorkspaces *bool     `json:"allWorkspaces,omitempty"`
	Workspaces    *[]string `json:"workspaces,omitempty"`
	Projects      *[]string `json:"projects,omitempty"`
	Excluded      *[]string `json:"excluded,omitempty"`
}

// PoolToken describes a token that can claim and relay one pool's jobs, and nothing else.
type PoolToken struct {
	ID          string    `json:"id"`
	Description string    `json:"description,omitempty"`
	CreatedBy   string    `json:"createdBy,omitempty"`
	CreatedByID string    `json:"createdByID,omitempty"`
	CreatedAt   time.Time `json:"createdAt"`
	LastUsedAt  time.Time `json:"lastUsedAt,omitzero" doc:"When a listed worker last used it."`
	Token       string    `json:"token,omitempty" doc:"Only when it is made."`
}

// PoolTokenRequest asks for a PoolToken.
type PoolTokenRequest struct {
	Description string `json:"description,omitempty"`
}

// Worker describes a worker that has been heard in the last day.
type Worker struct {
	Outdated bool      `json:"outdated,omitempty" doc:"It is too old to be given jobs, and only hands in those that it has."`
	Name     string    `json:"name"`
	Pool     string    `json:"pool"`
	Version  string    `json:"version,omitempty"`
	Slots    int       `json:"slots"`
	Busy     int       `json:"busy"`
	LastSeen time.Time `json:"lastSeen"`
	Live     bool      `json:"live" doc:"It holds a lease, or has asked for work in the last minute."`
}

// Pools lists the pools that the caller may see.
func (c *Client) Pools(ctx context.Context) ([]Pool, error) {
	page, err := call[Page[Pool]](ctx, c, c.get("pools"))
	return page.Items, err
}

// Pool reads a pool.
func (c *Client) Pool(ctx context.Context, name string) (Pool, error) {
	return call[Pool](ctx, c, c.get("pools", name))
}

// CreatePool makes a pool.
func (c *Client) CreatePool(ctx context.Context, change PoolChange) (Pool, error) {
	return call[Pool](ctx, c, c.post(change, "pools"))
}

// UpdatePool changes a pool.
func (c *Client) UpdatePool(ctx context.Context, name string, change PoolChange) (Pool, error) {
	r := c.at(http.MethodPatch, nil, "pools", name)
	r.json = change
	return call[Pool](ctx, c, r)
}

// DeletePool deletes a pool that no workspace asks for, and its tokens.
func (c *Client) DeletePool(ctx context.Context, name string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "pools", name))
}

// PoolTokens lists a pool's tokens.
func (c *Client) PoolTokens(ctx context.Context, pool string) ([]PoolToken, error) {
	page, err := call[Page[PoolToken]](ctx, c, c.get("pools", pool, "tokens"))
	return page.Items, err
}

// CreatePoolToken makes a token for a pool's workers.
func (c *Client) CreatePoolToken(ctx context.Context, pool string, req PoolTokenRequest) (PoolToken, error) {
	return call[PoolToken](ctx, c, c.post(req, "pools", pool, "tokens"))
}

// RevokePoolToken ends a token.
func (c *Client) RevokePoolToken(ctx context.Context, pool, id string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "pools", pool, "tokens", id))
}

// Workers lists the workers of the pools that the caller may see.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	page, err := call[Page[Worker]](ctx, c, c.get("workers"))
	return page.Items, err
}
