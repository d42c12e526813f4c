// Package retention deletes runs, states and archives that have outlived their time.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Pruner deletes what the server's retention settings no longer keep.
type Pruner struct {
	*usecase.Env
}

// NewPruner returns the pruner of a server.
func NewPruner(env *usecase.Env) *Pruner {
	return &Pruner{Env: env}
}

// Pruned counts what retention has deleted.
type Pruned struct {
	Logs, Plans, States, Archives int
}

// Retain prunes, if that is due and no other server has begun to. It returns how long to wait before the next call.
func (p *Pruner) Retain(ctx context.Context) (time.Duration, error) {
	every := p.Retention.Interval()
	wait := min(every, 10*time.Minute)
	var mine bool
	err := p.Store.Update(ctx, func(tx *store.Tx) error {
		restored, err := usecase.Optional(tx.Restoration())
		if err != nil {
			return fmt.Errorf("look for a restore: %w", err)
		}
		if !restored.TakenAt.IsZero() {
			// After a restore, the old history may be the only record of what existed.
			return nil
		}
		mine, err = tx.TakeChore("retention", p.Now(), every)
		return err
	})
	if err != nil || !mine {
		return wait, err
	}
	pruned, err := p.Prune(ctx)
	if pruned != (Pruned{}) {
		p.Log.Info("old history deleted",
			"logs", pruned.Logs, "plans", pruned.Plans, "states", pruned.States, "archives", pruned.Archives)
	}
	return wait, err
}

// Prune deletes the history that is past its retention. A failure with one kind of history does not stop the others.
func (p *Pruner) Prune(ctx context.Context) (Pruned, error) {
	var pruned Pruned
	var errs [4]error
	if keep := p.Retention.Logs; keep > 0 {
		pruned.Logs, errs[0] = p.pruneRuns(ctx, store.RunLogs, keep, p.deleteLogs)
	}
	if keep := p.Retention.Plans; keep > 0 {
		pruned.Plans, errs[1] = p.pruneRuns(ctx, store.RunPlan, keep, deletePlan)
	}
	if keep := p.Retention.States; keep > 0 {
		pruned.States, errs[2] = p.pruneStates(ctx, p.Now().Add(-keep))
	}
	if keep := p.Retention.Archives; keep > 0 {
		pruned.Archives, errs[3] = p.pruneArchives(ctx, p.Now().Add(-keep))
	}
	return pruned, errors.Join(errs[:]...)
}
