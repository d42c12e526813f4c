package views

import (
	"fmt"
	"strings"
	"time"

	"furrow/internal/core/pool"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// explainWait adds to a workspace's reason and message if no worker can take its job. This is worked out at each read,
// so that no workspace has to be rewritten when a worker comes or goes.
func explainWait(
	env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, shown *protocol.Run, reason *workspace.Reason,
	message *string,
) error {
	runQueued := shown != nil && (shown.Status == run.PlanQueued || shown.Status == run.ApplyQueued)
	queued := runQueued || *reason == workspace.ReasonFetching
	if !queued && !ws.Checks.Current.Running() || ws.PoolID == pool.Nobody {
		return nil
	}
	if queued {
		full, err := FullDisks(env, tx, ws.PoolID)
		if err != nil {
			return fmt.Errorf("look for full disks: %w", err)
		}
		if len(full) > 0 {
			*message += " The disk of worker " + strings.Join(full, ", ") +
				" is full, so it takes no jobs until there is room."
			return nil
		}
	}
	missing, err := MissingWorker(env, tx, ws)
	if err != nil || missing == "" {
		return err
	}
	if queued && ws.Hold == nil {
		*reason = workspace.ReasonNoWorker
	}
	*message += " " + missing
	return nil
}

// MissingWorker says what to do if no worker is there to take the workspace's jobs. Otherwise it returns "".
func MissingWorker(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace) (string, error) {
	if ws.PoolID == pool.Nobody {
		return "", nil
	}
	served, err := tx.PoolIsServed(ws.PoolID, env.Now().Add(-pool.Silence))
	if err != nil {
		return "", fmt.Errorf("look for live workers: %w", err)
	}
	if served {
		return "", nil
	}
	p, err := inputs.WantedPool(tx, ws)
	if store.IsDamage(err) {
		return workspace.DamageMessage(err), nil
	}
	if err != nil {
		return "", fmt.Errorf("find the workspace's pool: %w", err)
	}
	name := pool.DefaultName
	if p != nil {
		name = p.Name
	}
	return fmt.Sprintf("Pool %s has no live worker of this version: upgrade any older one, "+
		"or start `furrow worker` with a token from `furrow pool token create %[1]s`.", name), nil
}

// FullDiskLife is how long a worker's report of a full disk counts. The worker repeats it every second.
const FullDiskLife = 4 * time.Second

// FullDisks names the workers of a pool that have no room for a job.
func FullDisks(env *usecase.Env, tx *store.Tx, poolID string) ([]string, error) {
	return tx.FullDisks(poolID, env.Now().Add(-FullDiskLife))
}
