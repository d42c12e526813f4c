package views

import (
	"cmp"
	"fmt"

	"furrow/internal/core/pool"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// explainWait says so if the workspace has a job that no worker is there to take. That is worked out
// at each read, so that a worker's coming and going changes no workspace.
func explainWait(
	env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, shown *protocol.Run, reason *workspace.Reason,
	message *string,
) error {
	checking := ws.Checks.Current.Running()
	queued := *reason == workspace.ReasonFetching || shown != nil && (shown.Status == run.PlanQueued ||
		shown.Status == run.ApplyQueued)
	if !queued && !checking || ws.PoolID == pool.Nobody {
		return nil
	}
	if queued {
		if full, err := explainFullDisks(env, tx, ws.PoolID, message); full || err != nil {
			return err
		}
	}
	missing, err := MissingWorker(env, tx, ws)
	if missing == "" {
		return err
	}
	if queued && ws.Hold == nil {
		*reason = workspace.ReasonNoWorker
	}
	*message += " " + missing
	return err
}

// MissingWorker says what to do if no worker is there to take the workspace's jobs. Otherwise it returns "".
func MissingWorker(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace) (string, error) {
	if ws.PoolID == pool.Nobody {
		return "", nil
	}
	served, err := tx.PoolIsServed(ws.PoolID, env.Now().Add(-pool.Silence))
	if served || err != nil {
		return "", err
	}
	p, err := inputs.WantedPool(tx, ws)
	if store.IsDamage(err) {
		return workspace.DamageMessage(err), nil
	}
	name := cmp.Or(p, inputs.DefaultPool()).Name
	return fmt.Sprintf("Pool %s has no live worker of this version: upgrade any older one, "+
		"or start `furrow worker` with a token from `furrow pool token create %[1]s`.", name), err
}
