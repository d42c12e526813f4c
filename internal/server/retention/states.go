package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// keptStateVersions is how many of a workspace's newest versions are kept whatever their age.
const keptStateVersions = 10

// maxVersionsRead is how many of a workspace's oldest versions one pass considers.
const maxVersionsRead = 10_000

// pruneStates deletes the state versions that were replaced before cutoff.
func (p *Pruner) pruneStates(ctx context.Context, cutoff time.Time) (pruned int, err error) {
	for after := ""; ; {
		ids, err := usecase.View(ctx, p.Env, func(tx *store.Tx) ([]string, error) {
			return tx.WorkspacesWithHistory(keptStateVersions, after, usecase.PageSize)
		})
		if err != nil || len(ids) == 0 {
			return pruned, err
		}
		after = ids[len(ids)-1]
		for _, id := range ids {
			err := p.Store.Update(ctx, func(tx *store.Tx) error {
				old, err := outlivedVersions(tx, id, cutoff)
				if err != nil {
					return err
				}
				for _, v := range old {
					if err := tx.DeleteStateVersion(v.ID); err != nil {
						return fmt.Errorf("delete state version %s: %w", v.ID, err)
					}
				}
				tx.OnCommit(func() { pruned += len(old) })
				return nil
			})
			// A workspace with a damaged record keeps all its history, since an older state may be needed to mend it.
			if usecase.UnlessDamage(err) != nil {
				return pruned, fmt.Errorf("prune the states of workspace %s: %w", id, err)
			}
		}
	}
}

// outlivedVersions locks a workspace, and returns some of the state versions that were replaced before cutoff.
func outlivedVersions(tx *store.Tx, workspaceID string, cutoff time.Time) ([]*state.Version, error) {
	ws, err := tx.LockWorkspace(workspaceID)
	if err != nil {
		return nil, fmt.Errorf("lock the workspace: %w", err)
	}
	if ws.Hold != nil {
		return nil, nil
	}
	open, err := tx.OpenRunsWithPreviews(ws.ID)
	if err != nil {
		return nil, fmt.Errorf("read the open runs: %w", err)
	}
	total, err := tx.CountStateVersions(ws.ID)
	if err != nil {
		return nil, fmt.Errorf("count the state versions: %w", err)
	}
	// The first version in the window is kept. Its creation is when the second was replaced.
	oldest := store.Window{Offset: max(keptStateVersions-1, total-maxVersionsRead), Limit: maxVersionsRead}
	versions, err := tx.StateVersions(ws.ID, oldest)
	if err != nil {
		return nil, fmt.Errorf("list the state versions: %w", err)
	}
	for _, v := range versions {
		if damage := tx.Damage(v.ID); damage != nil {
			return nil, damage
		}
	}
	var old []*state.Version
	for i := 1; i < len(versions); i++ {
		v, replacedAt := versions[i], versions[i-1].CreatedAt
		inUse := v.ID == ws.State.VersionID || slices.ContainsFunc(open, func(r *run.Run) bool {
			return r.StateVersionID == v.ID
		})
		// A version that never became current may be the only record of a resource.
		if !inUse && !v.SetAside && replacedAt.Before(cutoff) {
			old = append(old, v)
		}
	}
	if len(old) == 0 || ws.State.VersionID == "" {
		return old, nil
	}
	return old, checkCurrentState(tx, ws)
}

// checkCurrentState returns an error unless the workspace's current state can be read.
func checkCurrentState(tx *store.Tx, ws *workspace.Workspace) error {
	if _, err := inputs.CurrentVersion(tx, ws); err != nil {
		return err
	}
	file := blob.State(ws.State.VersionID)
	_, err := tx.Blob(file)
	return usecase.MustExist(err, file.Label())
}
