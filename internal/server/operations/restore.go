package operations

import (
	"context"
	"fmt"
	"io"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/server/backup"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Backup returns a function that writes the whole database, as it is at one moment.
func (s *Service) Backup(ctx context.Context, c access.Caller) (func(io.Writer) error, error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return nil, err
	}
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		return s.RecordAudit(tx, c, access.Scope{}, "server.backup", "", "")
	})
	return func(w io.Writer) error { return backup.Write(ctx, w, s.Store, s.Now()) }, err
}

// eachWorkspace calls fn with every workspace of every organization, locked. Each transaction takes a batch of them.
func (s *Service) eachWorkspace(ctx context.Context, fn func(*store.Tx, *workspace.Workspace) error) error {
	const atOnce = 50
	for after := ""; ; {
		var ids []string
		err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
			ids, err = tx.WorkspaceIDsAfter(after, atOnce)
			if err != nil {
				return fmt.Errorf("list the workspaces: %w", err)
			}
			for _, id := range ids {
				ws, err := usecase.Optional(tx.LockWorkspace(id))
				if store.IsDamage(err) {
					// A damaged workspace does nothing until it is rebuilt, and rebuilding pauses it.
					continue
				}
				if err == nil && ws != nil && !ws.Removed {
					err = fn(tx, ws)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil || len(ids) < atOnce {
			return err
		}
		after = ids[len(ids)-1]
	}
}

// PauseIfRestored pauses every workspace of a database that was just restored, and must be
// called before anything is served. It returns when the backup was taken, or zero if there is none.
func (s *Service) PauseIfRestored(ctx context.Context) (time.Time, error) {
	restored, err := usecase.Optional(usecase.View(ctx, s.Env, (*store.Tx).Restoration))
	if err != nil || restored.TakenAt.IsZero() || restored.Paused {
		return restored.TakenAt, err
	}
	err = s.eachWorkspace(ctx, func(tx *store.Tx, ws *workspace.Workspace) error {
		return lifecycle.DespiteDamage(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			return wtx.Restored(restored.TakenAt)
		})
	})
	if err == nil {
		err = s.Store.Update(ctx, (*store.Tx).RestorationPaused)
	}
	return restored.TakenAt, err
}

// ResumeAll ends the pause that a restore began, and returns how many workspaces were still in it.
// Those that a person paused stay paused. Unless the caller says that nothing was applied since the backup,
// the next plan with changes in each workspace waits for approval.
func (s *Service) ResumeAll(ctx context.Context, c access.Caller, nothingApplied bool) (resumed int, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
			return err
		}
		detail := fmt.Sprintf("nothing applied since the backup: %t", nothingApplied)
		if err := s.RecordAudit(tx, c, access.Scope{}, "server.resume", "", detail); err != nil {
			return fmt.Errorf("write the audit event: %w", err)
		}
		restored, err := usecase.Optional(tx.Restoration())
		if err != nil {
			return fmt.Errorf("read the record of the restore: %w", err)
		}
		switch {
		case nothingApplied:
			err = tx.ForgetLastRestore()
		case !restored.TakenAt.IsZero():
			err = tx.SaveLastRestore(store.Restore{TakenAt: restored.TakenAt, ResumedAt: s.Now()})
		}
		if err != nil {
			return err
		}
		return tx.EndRestoration()
	})
	if err != nil {
		return 0, err
	}
	err = s.eachWorkspace(ctx, func(tx *store.Tx, ws *workspace.Workspace) error {
		if !ws.Restored() && (!nothingApplied || ws.MayLackSince.IsZero()) {
			return nil
		}
		tx.OnCommit(func() { resumed++ })
		return lifecycle.DespiteDamage(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			return wtx.EndRestore(nothingApplied)
		})
	})
	return resumed, err
}
