package protocol

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"

	"furrow/internal/core/run"
	"furrow/internal/core/variable"
)

// NativeBase is where the native API is served.
const NativeBase = "/api/v1"

// DefaultOrganization is made by a server's first start.
const DefaultOrganization = "default"

func (c *Client) at(method string, query url.Values, segments ...string) request {
	path := NativeBase + "/organizations/" + url.PathEscape(cmp.Or(c.Organization, DefaultOrganization))
	for _, s := range segments {
		path += "/" + url.PathEscape(s)
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return request{method: method, path: path}
}

func (c *Client) get(segments ...string) request { return c.at(http.MethodGet, nil, segments...) }

func (c *Client) post(body any, segments ...string) request {
	r := c.at(http.MethodPost, nil, segments...)
	r.json = body
	return r
}

// Apply applies documents.
func (c *Client) Apply(ctx context.Context, req ApplyRequest) (ApplyResponse, error) {
	return call[ApplyResponse](ctx, c, c.post(req, "apply"))
}

// CheckArchive returns a fault.NotFound error unless the server has the archive.
func (c *Client) CheckArchive(ctx context.Context, digest string) error {
	return c.do(ctx, c.get("archives", digest))
}

// PutArchive stores a local source.
func (c *Client) PutArchive(ctx context.Context, digest string, data []byte) error {
	r := c.at(http.MethodPut, nil, "archives", digest)
	r.raw = data
	return c.do(ctx, r)
}

// Get reads a document; T is the kind's document type.
func Get[T any](ctx context.Context, c *Client, kind Kind, name string) (T, error) {
	return call[T](ctx, c, c.get(kind.Collection(), name))
}

// List reads every document of a kind that has all the labels, each given as KEY=VALUE, by name.
func List[T any](ctx context.Context, c *Client, kind Kind, labels []string) ([]T, error) {
	return all[T](ctx, c, url.Values{"label": labels}, 0, kind.Collection())
}

// all follows a list's pages until it has limit items, or to the end if limit is 0.
func all[T any](ctx context.Context, c *Client, query url.Values, limit int, segments ...string) ([]T, error) {
	return follow[T](ctx, c, query, limit, func() request { return c.at(http.MethodGet, query, segments...) })
}

// follow reads the pages of any list, up to limit items. It puts each page's position in query, and then calls next to
// build the request.
func follow[T any](ctx context.Context, c *Client, query url.Values, limit int, next func() request) ([]T, error) {
	items := []T{}
	for {
		page, err := call[Page[T]](ctx, c, next())
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if limit > 0 && len(items) >= limit {
			return items[:limit], nil
		}
		if page.Next == "" {
			return items, nil
		}
		query.Set("after", page.Next)
	}
}

// Delete deletes a document. With orphan, workspaces are forgotten and nothing is destroyed.
func (c *Client) Delete(ctx context.Context, kind Kind, name string, req DeleteRequest) (DeleteResponse, error) {
	query := url.Values{
		"orphan":         {strconv.FormatBool(req.Orphan)},
		"despiteRestore": {strconv.FormatBool(req.DespiteRestore)},
	}
	if req.DespiteUse {
		query.Set("despiteUse", "true")
	}
	return call[DeleteResponse](ctx, c, c.at(http.MethodDelete, query, kind.Collection(), name))
}

// Progress reads, or waits for, the state of some workspaces.
func (c *Client) Progress(ctx context.Context, req ProgressRequest) (Progress, error) {
	return call[Progress](ctx, c, c.post(req, "progress"))
}

// WorkspaceAction is something that a person can do to a workspace.
type WorkspaceAction string

// The actions on a workspace. Release lifts a hold.
const (
	Pause  WorkspaceAction = "pause"
	Resume WorkspaceAction = "resume"
	// ResumeCurrent also says that nothing was applied since the backup that the workspace was restored from.
	ResumeCurrent WorkspaceAction = "resume-current"
	Retry         WorkspaceAction = "retry"
	Release       WorkspaceAction = "release"
	CancelCheck   WorkspaceAction = "cancel-check"
)

// Act does something to a workspace, and returns it.
func (c *Client) Act(ctx context.Context, name string, action WorkspaceAction) (Workspace, error) {
	return call[Workspace](ctx, c, c.post(nil, "workspaces", name, "actions", string(action)))
}

// StartSync checks a workspace for drift now. The result is not Done: pass its Ticket to AwaitSync.
func (c *Client) StartSync(ctx context.Context, name string, full bool) (SyncResult, error) {
	return call[SyncResult](
		ctx, c, c.at(http.MethodPost, url.Values{"full": {strconv.FormatBool(full)}}, "workspaces", name, "checks"),
	)
}

// StartRepair starts a check as StartSync does, and has any drift repaired, whatever the workspace's sync policy says.
func (c *Client) StartRepair(ctx context.Context, name string, full bool) (SyncResult, error) {
	query := url.Values{"full": {strconv.FormatBool(full)}, "repair": {"true"}}
	return call[SyncResult](ctx, c, c.at(http.MethodPost, query, "workspaces", name, "checks"))
}

// AwaitSync waits some seconds for a check's verdict.
func (c *Client) AwaitSync(ctx context.Context, name, ticket string) (SyncResult, error) {
	return call[SyncResult](ctx, c, c.get("workspaces", name, "checks", ticket))
}

// Recovery says why a workspace is held, or returns a fault.Conflict error if it is not.
func (c *Client) Recovery(ctx context.Context, name string) (Recovery, error) {
	return call[Recovery](ctx, c, c.get("workspaces", name, "recovery"))
}

// Outputs reads a workspace's outputs, sensitive ones included.
func (c *Client) Outputs(ctx context.Context, name string) (Outputs, error) {
	return call[Outputs](ctx, c, c.get("workspaces", name, "outputs"))
}

// Resources lists what is in a workspace's state.
func (c *Client) Resources(ctx context.Context, name string) (Resources, error) {
	return call[Resources](ctx, c, c.get("workspaces", name, "resources"))
}

// Graph reads the organization's workspace graph.
func (c *Client) Graph(ctx context.Context) (Graph, error) {
	return call[Graph](ctx, c, c.get("graph"))
}

// Runs lists a workspace's runs, newest first: at most limit, or all if limit is 0.
func (c *Client) Runs(ctx context.Context, name string, limit int) ([]Run, error) {
	return all[Run](ctx, c, url.Values{}, limit, "workspaces", name, "runs")
}

// Run reads a run, with its planned changes.
func (c *Client) Run(ctx context.Context, id string) (Run, error) {
	return call[Run](ctx, c, c.get("runs", id))
}

// RunAction is something that a person can do to a run.
type RunAction string

// The actions on a run. ForceCancel kills an engine that Cancel has already interrupted.
const (
	Approve     RunAction = "approve"
	Discard     RunAction = "discard"
	Cancel      RunAction = "cancel"
	ForceCancel RunAction = "force-cancel"
)

// ActOnRun does something to a run, and returns it.
func (c *Client) ActOnRun(ctx context.Context, id string, action RunAction) (Run, error) {
	return call[Run](ctx, c, c.post(nil, "runs", id, "actions", string(action)))
}

// Log reads a phase's log from an offset. With wait, the request is a long poll that waits some seconds for new lines.
func (c *Client) Log(ctx context.Context, id string, phase run.Phase, offset int64, wait bool) (Log, error) {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "wait": {strconv.FormatBool(wait)}}
	return call[Log](ctx, c, c.at(http.MethodGet, query, "runs", id, "logs", string(phase)))
}

// StateVersions lists a workspace's hosted state versions, newest first.
func (c *Client) StateVersions(ctx context.Context, name string) ([]StateVersion, error) {
	return all[StateVersion](ctx, c, url.Values{}, 0, "workspaces", name, "state-versions")
}

// PullState reads a hosted state: the current one, or else the version with the given ID.
// A version outlives its workspace.
func (c *Client) PullState(ctx context.Context, name, version string) ([]byte, error) {
	return c.send(ctx, c.at(http.MethodGet, url.Values{"version": {version}}, "workspaces", name, "state"))
}

// Rollback makes a copy of an earlier state version current, and returns the copy.
func (c *Client) Rollback(ctx context.Context, name string, req RollbackRequest) (StateVersion, error) {
	return call[StateVersion](ctx, c, c.post(req, "workspaces", name, "state", "rollback"))
}

// AdoptState gives a workspace that manages nothing a state file, or else a deleted workspace's state version.
func (c *Client) AdoptState(ctx context.Context, name string, file []byte, versionID string) (StateVersion, error) {
	return call[StateVersion](
		ctx, c, c.post(AdoptRequest{State: file, Version: versionID}, "workspaces", name, "state", "adopt"),
	)
}

// Migrate moves a workspace's state to where its profiles now say.
func (c *Client) Migrate(ctx context.Context, name string, req MigrateRequest) (MigrateResponse, error) {
	return call[MigrateResponse](ctx, c, c.post(req, "workspaces", name, "state", "migrate"))
}

// Variables lists a workspace's variables.
func (c *Client) Variables(ctx context.Context, name string) ([]variable.Variable, error) {
	return all[variable.Variable](ctx, c, url.Values{}, 0, "workspaces", name, "variables")
}

// SetVariable creates the variable with v's key and category, or replaces it.
func (c *Client) SetVariable(ctx context.Context, name string, v variable.Variable) error {
	return c.do(ctx, c.post(v, "workspaces", name, "variables"))
}

// DeleteVariable deletes a variable.
func (c *Client) DeleteVariable(ctx context.Context, name, id string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "workspaces", name, "variables", id))
}

// CreateWorkerToken makes a token that can claim and relay jobs, and nothing else.
func (c *Client) CreateWorkerToken(ctx context.Context) (Token, error) {
	return call[Token](ctx, c, request{method: http.MethodPost, path: NativeBase + "/worker-tokens"})
}
