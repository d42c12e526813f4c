package views

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Member summarizes a workspace's status, as a stack lists it.
func Member(env *usecase.Env, ws *workspace.Workspace) workspace.Member {
	status := ws.ShownStatus(env.Now())
	return workspace.Member{Name: ws.Name, Phase: status.Phase, Message: status.Message, Busy: status.Busy}
}

// DescribeWorkspace returns a workspace as a document with its status.
func DescribeWorkspace(
	env *usecase.Env, tx *store.Tx, c access.Caller, ws *workspace.Workspace,
) (protocol.Workspace, error) {
	shown, err := ShownRun(tx, ws)
	if err != nil {
		return protocol.Workspace{}, err
	}
	// A workspace at rest does not learn by itself that an upstream is damaged, yet every command on it would fail.
	_, err = inputs.Upstreams(tx, ws)
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		ws = new(*ws)
		ws.StopForDamage(damage, env.Now())
	} else if err != nil {
		return protocol.Workspace{}, fmt.Errorf("read the upstreams: %w", err)
	}
	described, err := describeWithRun(env, tx, c, ws, shown, sourceRevisions{}, followers{})
	if err != nil {
		return described, err
	}
	described.Status.Reads = describeReads(ws)
	return described, nil
}

// describeWorkspaces is DescribeWorkspace for a page of workspaces. It reads all their runs in one query.
func (s *Service) describeWorkspaces(
	tx *store.Tx, c access.Caller, page []*workspace.Workspace,
) ([]protocol.Workspace, error) {
	ids := make([]string, len(page))
	for i, ws := range page {
		ids[i] = shownRunID(ws)
	}
	runs, err := tx.RunsByID(ids)
	if err != nil {
		return nil, fmt.Errorf("read the workspaces' runs: %w", err)
	}
	described := make([]protocol.Workspace, len(page))
	revisions, repositories := sourceRevisions{}, followers{}
	for i, ws := range page {
		var shown *protocol.Run
		if r := runs[ids[i]]; r != nil {
			shown = new(DescribeRun(r, ws))
		}
		described[i], err = describeWithRun(s.Env, tx, c, ws, shown, revisions, repositories)
		if err != nil {
			return nil, err
		}
	}
	return described, nil
}

func describeWithRun(
	env *usecase.Env, tx *store.Tx, c access.Caller,
	ws *workspace.Workspace, shown *protocol.Run, revisions sourceRevisions, repositories followers,
) (protocol.Workspace, error) {
	status := describeStatus(ws, shown, env.Now())
	if err := explainWait(env, tx, ws, shown, &status.Reason, &status.Message); err != nil {
		return protocol.Workspace{}, err
	}
	var err error
	status.ReadsStateOf, err = nameStateOwners(tx, c, ws, &status.Message)
	if err != nil {
		return protocol.Workspace{}, err
	}
	status.CurrentRevision, err = revisions.current(tx, ws)
	if err != nil {
		return protocol.Workspace{}, err
	}
	behind, err := repositories.behind(tx, ws)
	if err != nil {
		return protocol.Workspace{}, err
	}
	if behind != "" {
		status.Message = strings.TrimSpace(status.Message + "\n" + behind)
	}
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
	spec := ws.Spec
	if ws.ProjectID != access.DefaultProjectID(ws.OrgID) {
		project, err := usecase.Optional(tx.Project(ws.ProjectID))
		if err != nil {
			return protocol.Workspace{}, fmt.Errorf("read the project: %w", err)
		}
		spec.Project = project.Name
	}
	header := protocol.Header{APIVersion: protocol.APIVersion, Kind: protocol.KindWorkspace, Metadata: meta}
	return protocol.Workspace{Header: header, Spec: spec, Status: status}, nil
}

// describeStatus returns the part of a status that needs no further reads.
func describeStatus(ws *workspace.Workspace, shown *protocol.Run, now time.Time) *protocol.WorkspaceStatus {
	status := &protocol.WorkspaceStatus{
		Status:    ws.ShownStatus(now),
		Engine:    ws.Settings.Engine,
		Outputs:   map[string]json.RawMessage{},
		Upstreams: ws.Spec.Upstreams(),
		Paused:    ws.Halted(),
		Drift:     ws.Checks.Drift,
		Run:       shown,
		Failure:   ws.Failure,
		Request:   ws.Request,
		State:     protocol.StateStatus{Serial: ws.State.Serial, Lineage: ws.State.Lineage, Resources: ws.State.Resources},
		RetryAt:   reconcile.PendingRetry(ws),
		Sync:      describeChecks(ws),
	}
	if ws.State.Pinned != nil {
		status.State.Location = ws.State.Pinned.String()
	}
	if ws.Applied != nil {
		status.Applied = true
		status.Revision = ws.Applied.Revision
		status.Engine = ws.Applied.Engine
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
	return status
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

// shownRunID names the run that ShownRun describes.
func shownRunID(ws *workspace.Workspace) string {
	if ws.Lock != nil && ws.Lock.RunID != "" {
		return ws.Lock.RunID
	}
	return ws.LatestRunID
}

// ShownRun describes the run that owns the workspace's lock, or else its latest run. It returns nil if there is none.
func ShownRun(tx *store.Tx, ws *workspace.Workspace) (*protocol.Run, error) {
	id := shownRunID(ws)
	if id == "" {
		return nil, nil
	}
	r, err := tx.RunOrPlaceholder(id)
	if err != nil {
		return nil, fmt.Errorf("read the workspace's run: %w", err)
	}
	return new(DescribeRun(r, ws)), nil
}
