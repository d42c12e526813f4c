package views

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/sleep"
)

// Progress reads some workspaces' phases. It is a long poll, which ends once they differ from what the client has.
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
	repositories := followers{}
	for _, ws := range found {
		line := protocol.WorkspaceProgress{
			Member:      Member(s.Env, ws),
			Reason:      ws.ShownStatus(s.Now()).Reason,
			SourceError: ws.Status.SourceError,
			Flow:        ws.UpstreamValuesHash,
			Due:         ws.Due(s.Now()),
		}
		line.Run, err = ShownRun(tx, ws)
		if err != nil {
			return progress, err
		}
		line.Behind, err = repositories.behind(tx, ws)
		if err != nil {
			return progress, err
		}
		if ws.Spec.Declared() {
			line.Undeclared = ws.Undeclared
		}
		if err := explainWait(s.Env, tx, ws, line.Run, &line.Reason, &line.Message); err != nil {
			return progress, err
		}
		if line.Reason == workspace.ReasonWaitingForUpstream {
			if _, err := nameStateOwners(tx, c, ws, &line.Message); err != nil {
				return progress, err
			}
		}
		progress.Workspaces = append(progress.Workspaces, line)
	}
	encoded, err := json.Marshal(progress)
	if err != nil {
		return progress, fmt.Errorf("encode the progress: %w", err)
	}
	progress.Version = archive.Digest(encoded)
	return progress, nil
}
