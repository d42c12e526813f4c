package views

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/sleep"
)

func shownStatus(env *usecase.Env, ws *workspace.Workspace) workspace.Status {
	return ws.ShownStatus(env.Now())
}

func Member(env *usecase.Env, ws *workspace.Workspace) workspace.Member {
	status := shownStatus(env, ws)
	return workspace.Member{Name: ws.Name, Phase: status.Phase, Message: status.Message, Busy: status.Busy}
}

// workspacePage is smaller than other pages, since each workspace comes with its history of checks.
const workspacePage = 50

// Workspaces reads Workspace documents.
func (s *Service) Workspaces() usecase.Collection[protocol.Workspace] {
	return usecase.Collection[protocol.Workspace]{
		Kind: protocol.KindWorkspace,
		Get: func(ctx context.Context, c access.Caller, org, name string) (protocol.Workspace, error) {
			return authz.ReadListed(ctx, s.Env, c, authz.Ref{Org: org, Name: name},
				func(tx *store.Tx, ws *workspace.Workspace) (protocol.Workspace, error) {
					return DescribeWorkspace(s.Env, tx, ws)
				})
		},
		List: func(
			ctx context.Context, c access.Caller, org, after string, labels map[string]string,
		) (protocol.Page[protocol.Workspace], error) {
			return authz.ReadOrg(ctx, s.Env, c, org,
				func(tx *store.Tx, orgID string) (protocol.Page[protocol.Workspace], error) {
					all, err := tx.WorkspacesAfter(c, orgID, after, workspacePage)
					if err != nil {
						return protocol.Page[protocol.Workspace]{}, err
					}
					var p protocol.Page[protocol.Workspace]
					if len(all) == workspacePage {
						p.Next = all[workspacePage-1].Name
					}
					p.Items, err = s.describeWorkspaces(tx, slices.DeleteFunc(all, func(ws *workspace.Workspace) bool {
						return !workspace.HasLabels(ws.Labels, labels)
					}))
					return p, err
				})
		},
	}
}

func DescribeWorkspace(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace) (protocol.Workspace, error) {
	shown, err := ShownRun(tx, ws)
	if err != nil {
		return protocol.Workspace{}, err
	}
	return describeWithRun(env, tx, ws, shown)
}

// describeWorkspaces reads the runs of a page of workspaces at once.
func (s *Service) describeWorkspaces(tx *store.Tx, all []*workspace.Workspace) ([]protocol.Workspace, error) {
	ids := make([]string, len(all))
	for i, ws := range all {
		ids[i] = shownRunID(ws)
	}
	runs, err := tx.RunsByID(ids)
	described := make([]protocol.Workspace, len(all))
	for i := 0; err == nil && i < len(all); i++ {
		var shown *protocol.Run
		if r := runs[ids[i]]; r != nil {
			shown = new(DescribeRun(r, all[i]))
		}
		described[i], err = describeWithRun(s.Env, tx, all[i], shown)
	}
	return described, err
}

func describeWithRun(
	env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, shown *protocol.Run,
) (protocol.Workspace, error) {
	status := &protocol.WorkspaceStatus{
		Status: shownStatus(env, ws), Engine: ws.Settings.Engine, Outputs: map[string]json.RawMessage{},
		Upstreams: ws.Spec.Upstreams(), Paused: ws.Halted(), Drift: ws.Checks.Drift, Run: shown, Failure: ws.Failure,
		State: protocol.StateStatus{Serial: ws.State.Serial, Lineage: ws.State.Lineage, Resources: ws.State.Resources},
	}
	if pinned := ws.State.Pinned; pinned != nil {
		status.State.Location = pinned.String()
	}
	if a := ws.Applied; a != nil {
		status.Applied = true
		status.Revision = a.Revision
		status.Engine = a.Engine
	}
	for name, output := range ws.Outputs {
		status.Outputs[name] = output.Value
		if output.Sensitive {
			status.Outputs[name] = variable.Text(workspace.Masked)
		}
	}
	if ws.Lock != nil {
		status.LockedBy = ws.Lock.RunID + ws.Lock.User
	}
	status.RetryAt = reconcile.PendingRetry(ws)
	status.Sync = describeChecks(ws)
	err := explainWait(env, tx, ws, shown, &status.Reason, &status.Message)
	meta := protocol.Metadata{
		Name:       ws.Name,
		Labels:     ws.Labels,
		ID:         ws.ID,
		UID:        ws.UID,
		Generation: ws.DocumentGeneration(),
		Stack:      ws.Stack,
		CreatedAt:  ws.CreatedAt,
	}
	if tx.Damage(ws.ID) != nil {
		meta.Labels = usecase.MergeMaps(meta.Labels, map[string]string{protocol.DamagedLabel: "true"})
	}
	header := protocol.Header{APIVersion: protocol.APIVersion, Kind: protocol.KindWorkspace, Metadata: meta}
	described := protocol.Workspace{Header: header, Spec: ws.Spec, Status: status}
	if err == nil && ws.ProjectID != access.DefaultProjectID(ws.OrgID) {
		var project access.Project
		project, err = usecase.Optional(tx.Project(ws.ProjectID))
		described.Spec.Project = project.Name
	}
	return described, err
}

// describeChecks returns nil for a workspace that has nothing to do with checks.
func describeChecks(ws *workspace.Workspace) *protocol.SyncStatus {
	checks := &ws.Checks
	if checks.Next.IsZero() && len(checks.History) == 0 && !checks.Current.Running() {
		return nil
	}
	sync := &protocol.SyncStatus{Next: checks.Next, History: checks.History}
	if len(checks.History) > 0 {
		last := checks.History[0]
		sync.Last = last.At
		sync.Method = last.Method
		sync.Verdict = last.Verdict
		sync.Why = last.Why
	}
	synced := ws.Status.Condition(workspace.Synchronized)
	if synced.Status == "Unknown" && (sync.Verdict != "" || synced.Reason == workspace.ReasonCheckOverdue) {
		sync.Verdict = workspace.Unknown
	}
	if checks.Current.Running() {
		sync.Running = &protocol.RunningCheck{
			Method: workspace.ByReplay,
			RunID:  checks.Current.RunID(),
			Due:    checks.Current.Due,
		}
		if checks.Current.State == workspace.CheckPlanning {
			sync.Running.Method = workspace.ByPlan
		}
	}
	return sync
}

// shownRunID names the run that holds the workspace's lock, or else its latest.
func shownRunID(ws *workspace.Workspace) string {
	if ws.Lock != nil && ws.Lock.RunID != "" {
		return ws.Lock.RunID
	}
	return ws.LatestRunID
}

func ShownRun(tx *store.Tx, ws *workspace.Workspace) (*protocol.Run, error) {
	id := shownRunID(ws)
	if id == "" {
		return nil, nil
	}
	r, err := tx.RunOrPlaceholder(id)
	if err != nil {
		return nil, err
	}
	return new(DescribeRun(r, ws)), nil
}

// Progress reads some workspaces' phases, waiting a while for them to differ from what the client has.
func (s *Service) Progress(
	ctx context.Context, c access.Caller, orgName string, req protocol.ProgressRequest,
) (progress protocol.Progress, err error) {
	orgID, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(_ *store.Tx, orgID string) (string, error) {
		return orgID, nil
	})
	if err != nil {
		return progress, err
	}
	err = s.Await(ctx, orgID, usecase.LongPoll, func() (bool, error) {
		// Reading many workspaces after each of their commits would cost more than the commits.
		if req.Since != "" {
			sleep.For(ctx, min(time.Duration(len(req.Names))*5*time.Millisecond, time.Second))
		}
		progress, err = usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Progress, error) {
			return s.progress(tx, c, orgID, req)
		})
		return progress.Version != req.Since, err
	})
	return progress, err
}

func (s *Service) progress(
	tx *store.Tx, c access.Caller, orgID string, req protocol.ProgressRequest,
) (protocol.Progress, error) {
	progress := protocol.Progress{Workspaces: []protocol.WorkspaceProgress{}}
	found, err := ReadableNamed(tx, c, orgID, req.Names)
	if err != nil {
		return progress, err
	}
	progress.Superseded, err = s.superseded(tx, orgID, req.Marks, found)
	if err != nil {
		return progress, err
	}
	if req.Watch {
		var names []string
		for _, ws := range found {
			names = append(names, ws.Name)
		}
		progress.Watch, err = WatchWorkspaces(s.Env, tx, c, orgID, names, nil)
		if err != nil {
			return progress, err
		}
	}
	for _, ws := range found {
		line := protocol.WorkspaceProgress{
			Member: Member(s.Env, ws), Reason: shownStatus(s.Env, ws).Reason, SourceError: ws.Status.SourceError,
			Flow: ws.UpstreamValuesHash, Due: ws.Due(s.Now()),
		}
		line.Run, err = ShownRun(tx, ws)
		if err != nil {
			return progress, err
		}
		if ws.Spec.Declared() {
			line.Undeclared = ws.Undeclared
		}
		if err := explainWait(s.Env, tx, ws, line.Run, &line.Reason, &line.Message); err != nil {
			return progress, err
		}
		progress.Workspaces = append(progress.Workspaces, line)
	}
	encoded, err := json.Marshal(progress)
	progress.Version = archive.Digest(encoded)
	return progress, err
}

// Graph reads how an organization's workspaces depend on each other.
func (s *Service) Graph(ctx context.Context, c access.Caller, orgName string) (protocol.Graph, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (protocol.Graph, error) {
		graph := protocol.Graph{Workspaces: []protocol.GraphNode{}}
		for after := ""; ; {
			some, err := tx.WorkspacesAfter(c, orgID, after, usecase.PageSize)
			if err != nil || len(some) == 0 {
				if !c.Can(access.Read, access.Scope{Org: orgID}) {
					dropLooseEdges(graph)
				}
				return graph, err
			}
			for _, ws := range some {
				graph.Workspaces = append(graph.Workspaces, s.graphNode(ws))
				after = ws.Name
			}
		}
	})
}

// dropLooseEdges drops the edges to workspaces that the graph lacks, whether they are missing or hidden.
func dropLooseEdges(graph protocol.Graph) {
	shown := map[string]bool{}
	for _, node := range graph.Workspaces {
		shown[node.Name] = true
	}
	for i, node := range graph.Workspaces {
		graph.Workspaces[i].Upstreams = slices.DeleteFunc(node.Upstreams, func(edge protocol.GraphEdge) bool {
			return !shown[edge.Name]
		})
	}
}

// OutputsUsed lists the outputs of an upstream that a spec reads.
func OutputsUsed(spec workspace.Spec, upstream string) []string {
	used := map[string]bool{}
	for _, ref := range spec.AllRefs() {
		if ref.Workspace == upstream {
			used[ref.Output] = true
		}
	}
	return slices.Sorted(maps.Keys(used))
}
