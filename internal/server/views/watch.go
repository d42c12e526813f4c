package views

import (
	"context"
	"encoding/json"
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

// watchInterval is the least time between two reads of a subject.
const watchInterval = 150 * time.Millisecond

// Subject is what a page watches: a preview or a run if its ID is set, or else a workspace, or else the whole
// organization.
type Subject struct {
	Org, Workspace, RunID, PreviewID string
}

// Stamp returns text that changes whenever the subject may have changed, on any server. It is a long poll, which ends
// once the text differs from since. Each read costs a few look-ups by key, or a sum over one index.
func (s *Service) Stamp(ctx context.Context, c access.Caller, subject Subject, since string) (stamp string, err error) {
	watched, err := s.findWatched(ctx, c, subject)
	if err != nil {
		return "", err
	}
	reads := 0
	err = s.Await(ctx, watched.topic, usecase.LongPoll, func() (bool, error) {
		// In a large fleet, some workspace commits all the time.
		reads++
		if reads > 1 {
			sleep.For(ctx, watchInterval)
		}
		seen, err := usecase.View(ctx, s.Env, watched.read)
		stamp = archive.Digest([]byte(seen))[:16]
		return stamp != since, err
	})
	return stamp, err
}

// watched is how to notice a subject's changes.
type watched struct {
	// topic is notified of the commits that may change the subject.
	topic string
	// read returns text that differs after each change.
	read func(*store.Tx) (string, error)
}

func (s *Service) findWatched(ctx context.Context, c access.Caller, subject Subject) (watched, error) {
	switch {
	case subject.PreviewID != "":
		return s.watchPreview(ctx, c, subject)
	case subject.RunID != "":
		return ReadRun(ctx, s.Env, c, subject.RunID, func(_ *store.Tx, r Run) (watched, error) {
			return watched{r.ID, func(tx *store.Tx) (string, error) { return runVersion(tx, r.ID) }}, nil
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
			saves, err := tx.FleetSaves(c.Readable(orgID))
			return fmt.Sprint(saves), err
		}}, nil
	})
}

// runVersion returns text that changes with a run, its logs and, until the run ends, its workspace.
func runVersion(tx *store.Tx, id string) (string, error) {
	r, err := tx.Run(id)
	if err != nil {
		return "", authz.NameNotFound(err, "run %q", id)
	}
	var saves int64
	if !r.Done() {
		// The workspace says what the run waits for.
		saves, err = tx.WorkspaceSaves(r.WorkspaceID)
		if err != nil {
			return "", fmt.Errorf("count the workspace's saves: %w", err)
		}
	}
	planned, err := tx.LogSize(id, run.PlanPhase)
	if err != nil {
		return "", fmt.Errorf("measure the plan's log: %w", err)
	}
	applied, err := tx.LogSize(id, run.ApplyPhase)
	if err != nil {
		return "", fmt.Errorf("measure the apply's log: %w", err)
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return "", fmt.Errorf("encode the run: %w", err)
	}
	return fmt.Sprint(string(encoded), saves, planned, applied), nil
}
