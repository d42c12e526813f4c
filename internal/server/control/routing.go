package control

import (
	"cmp"
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// wantedPool reads the pool that a workspace asks for, or returns nil if there is none by that name.
func wantedPool(tx *store.Tx, ws *workspace.Workspace) (*pool.Pool, error) {
	switch key := ws.WantedPool(); key {
	case "":
		return tx.DefaultPoolFor(ws.Scope())
	case ws.Spec.Pool:
		return optional(tx.PoolByName(ws.OrgID, key))
	default:
		p, err := optional(tx.Pool(key))
		if p != nil && p.OrgID != ws.OrgID {
			p = nil
		}
		return p, err
	}
}

// routeToPool returns the ID of the pool that gets the workspace's jobs. A workspace that cannot have
// the pool that it asks for waits, since the default pool would run it with other credentials.
func routeToPool(tx *store.Tx, ws *workspace.Workspace) (string, *resolve.Obstacle, error) {
	p, err := wantedPool(tx, ws)
	if err != nil {
		return "", nil, err
	}
	if p == nil {
		message := fmt.Sprintf("Waiting for pool %s, which does not exist. "+
			"An owner of the organization can run `furrow pool create %[1]s --workspace %s`.", ws.WantedPool(), ws.Name)
		return pool.Nobody, &resolve.Obstacle{Reason: workspace.ReasonMissingPool, Message: message}, nil
	}
	if !p.Admits(ws.ID, ws.ProjectID) {
		refusal, err := poolRefusal(tx, p, ws)
		return pool.Nobody, refusal, err
	}
	return p.ID, nil, nil
}

// checkPoolSetting refuses an agent pool that the workspace could only wait for.
func checkPoolSetting(tx *store.Tx, ws *workspace.Workspace, change SettingsChange) error {
	if change.PoolID == "" || ws.Spec.Pool != "" {
		return nil
	}
	p, err := wantedPool(tx, ws)
	if err == nil && (p == nil || !p.Admits(ws.ID, ws.ProjectID)) {
		err = fault.New(fault.Invalid, "the organization has no agent pool %q that admits workspace %s; see `furrow pool list` and `furrow pool allow`", change.PoolID, ws.Name)
	}
	return err
}

// explainWait says so if the workspace has a job that no worker is there to take. That is worked out
// at each read, so that a worker's coming and going changes no workspace.
func (s *Service) explainWait(tx *store.Tx, ws *workspace.Workspace, shown *protocol.Run, reason *workspace.Reason, message *string) error {
	checking := ws.Checks.Current.Running()
	queued := *reason == workspace.ReasonFetching || shown != nil && (shown.Status == run.PlanQueued || shown.Status == run.ApplyQueued)
	if !queued && !checking || ws.PoolID == pool.Nobody {
		return nil
	}
	if queued {
		if full, err := s.explainFullDisks(tx, ws.PoolID, message); full || err != nil {
			return err
		}
	}
	missing, err := s.missingWorker(tx, ws)
	if missing == "" {
		return err
	}
	if queued && ws.Hold == nil {
		*reason = workspace.ReasonNoWorker
	}
	*message += " " + missing
	return err
}

// missingWorker says what to do if no worker is there to take the workspace's jobs. Otherwise it returns "".
func (s *Service) missingWorker(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	if ws.PoolID == pool.Nobody {
		return "", nil
	}
	served, err := tx.PoolIsServed(ws.PoolID, s.Now().Add(-pool.Silence))
	if served || err != nil {
		return "", err
	}
	p, err := wantedPool(tx, ws)
	if store.IsDamage(err) {
		return workspace.DamageMessage(err), nil
	}
	name := cmp.Or(p, defaultPool()).Name
	return fmt.Sprintf("Pool %s has no live worker of this version: upgrade any older one, or start `furrow worker` with a token from `furrow pool token create %[1]s`.", name), err
}
