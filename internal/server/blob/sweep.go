package blob

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// abandonedAfter is how long an upload may go without a new chunk.
	abandonedAfter = time.Hour
	sweepEvery     = 10 * time.Minute
)

// Sweep deletes the chunks that no blob has: those of an upload whose server died, and those of a blob that a small
// value has replaced. It returns how long to wait before the next sweep.
func Sweep(ctx context.Context, env *usecase.Env) (time.Duration, error) {
	since := env.Now().Add(-abandonedAfter)
	ids, err := usecase.View(ctx, env, func(tx *store.Tx) ([]string, error) { return tx.StrayContent(since) })
	if err != nil {
		return sweepEvery, fmt.Errorf("list the abandoned uploads: %w", err)
	}
	for _, id := range ids {
		err := env.Store.Update(ctx, func(tx *store.Tx) error { return tx.DeleteStrayContent(id, since) })
		if err != nil {
			return sweepEvery, fmt.Errorf("delete an abandoned upload: %w", err)
		}
	}
	return sweepEvery, nil
}
