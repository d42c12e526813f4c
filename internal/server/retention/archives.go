package retention

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// pruneArchives marks the archives that nothing uses, and deletes those that were marked before cutoff. One snapshot
// sees every present use. A use that begins after the snapshot goes through UseArchive, which clears the mark.
func (p *Pruner) pruneArchives(ctx context.Context, cutoff time.Time) (pruned int, err error) {
	var archives []store.Archive
	uses := archiveUses{used: map[store.Blob]bool{}, damagedOrgs: map[string]bool{}}
	err = p.Store.View(ctx, func(tx *store.Tx) (err error) {
		archives, err = tx.Archives()
		if err != nil {
			return fmt.Errorf("list the archives: %w", err)
		}
		if err := uses.addWorkspaces(tx); err != nil {
			return fmt.Errorf("find the archives of workspaces: %w", err)
		}
		if err := uses.addPreviews(tx); err != nil {
			return fmt.Errorf("find the archives of previews: %w", err)
		}
		if err := uses.addSources(tx); err != nil {
			return fmt.Errorf("find the archives of sources: %w", err)
		}
		if err := uses.addPullRequests(tx); err != nil {
			return fmt.Errorf("find the archives of pull requests: %w", err)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	for _, archive := range archives {
		used := uses.used[archive.Blob] || uses.damagedOrgs[archive.Owner]
		marked := !archive.UnusedSince.IsZero()
		switch {
		case used && marked:
			err = p.Store.Update(ctx, func(tx *store.Tx) error {
				_, err := tx.UseArchive(archive.Blob)
				return err
			})
		case !used && !marked:
			err = p.Store.Update(ctx, func(tx *store.Tx) error { return tx.MarkUnused(archive.Blob, p.Now()) })
		case marked && !archive.UnusedSince.After(cutoff):
			err = p.Store.Update(ctx, func(tx *store.Tx) error {
				deleted, err := tx.DeleteUnusedArchive(archive.Blob, cutoff)
				if deleted {
					tx.OnCommit(func() { pruned++ })
				}
				return err
			})
		}
		if err != nil {
			return pruned, fmt.Errorf("prune archive %s: %w", archive.Label(), err)
		}
	}
	return pruned, nil
}

// archiveUses collects the archives that must be kept.
type archiveUses struct {
	used map[store.Blob]bool
	// damagedOrgs keep all their archives, since a damaged record may refer to any of them.
	damagedOrgs map[string]bool
}

func (uses archiveUses) add(orgID string, names ...string) {
	for _, name := range names {
		uses.used[blob.Archive(orgID, name)] = true
	}
}

func (uses archiveUses) addWorkspaces(tx *store.Tx) error {
	for after := ""; ; {
		ids, err := tx.WorkspaceIDsAfter(after, usecase.PageSize)
		if err != nil || len(ids) == 0 {
			return err
		}
		after = ids[len(ids)-1]
		for _, id := range ids {
			ws, err := tx.WorkspaceOrPlaceholder(id)
			if err != nil {
				return err
			}
			err = uses.addWorkspace(tx, ws)
			if store.IsDamage(err) {
				uses.damagedOrgs[ws.OrgID] = true
			} else if err != nil {
				return err
			}
		}
	}
}

// addWorkspace adds the archives of a workspace's code, and of its open and needed runs.
func (uses archiveUses) addWorkspace(tx *store.Tx, ws *workspace.Workspace) error {
	if ws.Removed {
		return nil
	}
	if damage := tx.Damage(ws.ID); damage != nil {
		return damage
	}
	uses.add(ws.OrgID, ws.Archives()...)
	if ws.ConfigVersionID != "" {
		cv, err := tx.ConfigVersion(ws.ConfigVersionID)
		if err != nil {
			return fmt.Errorf("read the configuration version: %w", err)
		}
		uses.add(ws.OrgID, cv.Archive)
	}
	open, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return fmt.Errorf("read the open runs: %w", err)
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
			return fmt.Errorf("read a run's inputs: %w", err)
		}
		uses.add(ws.OrgID, in.Archives()...)
		modules, err := usecase.Optional(trees.Output(id, protocol.Modules).Get(tx))
		if err != nil {
			return fmt.Errorf("read the name of a run's modules: %w", err)
		}
		uses.add(ws.OrgID, modules)
	}
	return nil
}

func (uses archiveUses) addSources(tx *store.Tx) error {
	for after := ""; ; {
		sources, err := tx.SourcesAfter(after, usecase.PageSize)
		if err != nil || len(sources) == 0 {
			return err
		}
		for _, src := range sources {
			after = src.ID
			if tx.Damage(src.ID) != nil {
				uses.damagedOrgs[src.OrgID] = true
			}
			uses.add(src.OrgID, src.Archive, src.Uploaded, src.Merge.BaseArchive)
		}
	}
}

// addPullRequests passes over one that is damaged, which is previewed afresh once it has been mended.
func (uses archiveUses) addPullRequests(tx *store.Tx) error {
	active, err := tx.EveryActivePullRequest()
	for _, p := range active {
		uses.add(p.OrgID, p.Archives()...)
	}
	return err
}
