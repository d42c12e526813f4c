package retention

import (
	"context"
	"errors"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// pruneArchives notes which archives nothing uses, and deletes those that have been so since cutoff.
// One snapshot sees every use. A use that begins later goes through UseArchive, which cancels the note.
func (s *Pruner) pruneArchives(ctx context.Context, cutoff time.Time) (pruned int, err error) {
	var archives []store.Archive
	used := map[store.Blob]bool{}
	// Any archive of an organization may be what one of its damaged records refers to.
	damaged := map[string]bool{}
	err = s.Store.View(ctx, func(tx *store.Tx) error {
		var err error
		archives, err = tx.Archives()
		return errors.Join(err, markWorkspaceArchives(tx, used, damaged), markSourceArchives(tx, used, damaged))
	})
	for _, archive := range archives {
		used[archive.Blob] = used[archive.Blob] || damaged[archive.Owner]
	}
	for _, archive := range archives {
		if err != nil {
			break
		}
		switch marked := !archive.UnusedSince.IsZero(); {
		case used[archive.Blob] && marked:
			err = s.Store.Update(ctx, func(tx *store.Tx) error {
				_, err := tx.UseArchive(archive.Blob)
				return err
			})
		case !used[archive.Blob] && !marked:
			err = s.Store.Update(ctx, func(tx *store.Tx) error { return tx.MarkUnused(archive.Blob, s.Now()) })
		case marked && !archive.UnusedSince.After(cutoff):
			err = s.Store.Update(ctx, func(tx *store.Tx) error {
				deleted, err := tx.DeleteUnusedArchive(archive.Blob, cutoff)
				if deleted {
					tx.OnCommit(func() { pruned++ })
				}
				return err
			})
		}
	}
	return pruned, err
}

func markWorkspaceArchives(tx *store.Tx, used map[store.Blob]bool, damaged map[string]bool) error {
	for after := ""; ; {
		ids, err := tx.WorkspaceIDsAfter(after, usecase.PageSize)
		if err != nil || len(ids) == 0 {
			return err
		}
		for _, after = range ids {
			ws, err := tx.WorkspaceOrPlaceholder(after)
			if err != nil {
				return err
			}
			err = markArchivesOf(tx, ws, used)
			if store.IsDamage(err) {
				damaged[ws.OrgID] = true
			} else if err != nil {
				return err
			}
		}
	}
}

func markArchivesOf(tx *store.Tx, ws *workspace.Workspace, used map[store.Blob]bool) error {
	if ws.Removed {
		return nil
	}
	if damage := tx.Damage(ws.ID); damage != nil {
		return damage
	}
	used[blob.Archive(ws.OrgID, ws.Archive)] = true
	if ws.ConfigVersionID != "" {
		cv, err := tx.ConfigVersion(ws.ConfigVersionID)
		if err != nil {
			return err
		}
		used[blob.Archive(ws.OrgID, cv.Archive)] = true
	}
	open, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return err
	}
	ids := map[string]bool{}
	for _, id := range neededRuns(ws) {
		ids[id] = true
	}
	for _, r := range open {
		ids[r.ID] = true
	}
	for id := range ids {
		in, err := usecase.Optional(blob.RunInputs(id).Get(tx))
		if err != nil {
			return err
		}
		used[blob.Archive(ws.OrgID, in.Archive)] = true
	}
	return nil
}

func markSourceArchives(tx *store.Tx, used map[store.Blob]bool, damaged map[string]bool) error {
	for after := ""; ; {
		sources, err := tx.SourcesAfter(after, usecase.PageSize)
		if err != nil || len(sources) == 0 {
			return err
		}
		for _, src := range sources {
			after = src.ID
			damaged[src.OrgID] = damaged[src.OrgID] || tx.Damage(src.ID) != nil
			used[blob.Archive(src.OrgID, src.Archive)] = true
			used[blob.Archive(src.OrgID, src.Uploaded)] = true
		}
	}
}
