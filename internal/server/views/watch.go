package views

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/sleep"
)

// watchRest is the least time between two looks at a subject.
const watchRest = 150 * time.Millisecond

// Subject is what someone watches: a run if it has one, or else a workspace, or else an organization's workspaces.
type Subject struct {
	Org, Workspace, RunID string
}

// Stamp returns text that changes when the subject may have, on whichever server. While that text is
// since, it waits a while for a change. Each look costs a few reads by key, or a sum over one index.
func (s *Service) Stamp(ctx context.Context, c access.Caller, subject Subject, since string) (stamp string, err error) {
	watched, err := s.findWatched(ctx, c, subject)
	if err != nil {
		return "", err
	}
	looks := 0
	err = s.Await(ctx, watched.topic, usecase.LongPoll, func() (bool, error) {
		// In a large fleet, some workspace commits all the time.
		looks++
		if looks > 1 {
			sleep.For(ctx, watchRest)
		}
		seen, err := usecase.View(ctx, s.Env, watched.look)
		stamp = archive.Digest([]byte(seen))[:16]
		return stamp != since, err
	})
	return stamp, err
}

type watched struct {
	topic string
	look  func(*store.Tx) (string, error)
}

func (s *Service) findWatched(ctx context.Context, c access.Caller, subject Subject) (watched, error) {
	switch {
	case subject.RunID != "":
		return ReadRun(ctx, s.Env, c, subject.RunID, func(_ *store.Tx, r Run) (watched, error) {
			return watched{r.ID, func(tx *store.Tx) (string, error) { return lookAtRun(tx, r.ID) }}, nil
		})
	case subject.Workspace != "":
		return authz.ReadListed(ctx, s.Env, c, authz.Ref{Org: subject.Org, Name: subject.Workspace},
			func(_ *store.Tx, ws *workspace.Workspace) (watched, error) {
				return watched{ws.OrgID, func(tx *store.Tx) (string, error) {
					saves, err := tx.WorkspaceSaves(ws.ID)
					return fmt.Sprint(ws.ID, saves), err
				}}, nil
			})
	}
	return authz.ReadOrg(ctx, s.Env, c, subject.Org, func(_ *store.Tx, orgID string) (watched, error) {
		return watched{orgID, func(tx *store.Tx) (string, error) {
			saves, err := tx.FleetSaves(c, orgID)
			return fmt.Sprint(saves), err
		}}, nil
	})
}

func lookAtRun(tx *store.Tx, id string) (string, error) {
	r, err := tx.Run(id)
	if err != nil {
		return "", authz.NameNotFound(err, "run %q", id)
	}
	var saves int64
	if !r.Done() {
		// What it waits for is in its workspace.
		saves, err = tx.WorkspaceSaves(r.WorkspaceID)
	}
	planned, planErr := tx.LogSize(id, run.PlanPhase)
	applied, applyErr := tx.LogSize(id, run.ApplyPhase)
	encoded, encodeErr := json.Marshal(r)
	return fmt.Sprint(string(encoded), saves, planned, applied), errors.Join(err, planErr, applyErr, encodeErr)
}
