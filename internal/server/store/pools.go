package store

import (
	"database/sql"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
)

// ToPool links a workspace to the pool that it asks for: by name from a spec, by ID from a setting.
const ToPool LinkKind = "pool"

// Pool finds a pool.
func (tx *Tx) Pool(id string) (*pool.Pool, error) {
	return first(bodies[pool.Pool](tx, `SELECT id, body FROM pools WHERE id = $1`, id))
}

// PoolByName finds one of an organization's pools.
func (tx *Tx) PoolByName(orgID, name string) (*pool.Pool, error) {
	return first(bodies[pool.Pool](tx, `SELECT id, body FROM pools WHERE org_id = $1 AND name = $2`, orgID, name))
}

// Pools reads an organization's pools, by name.
func (tx *Tx) Pools(orgID string) ([]*pool.Pool, error) {
	return listed(tx, tx.poolPlaceholder, `SELECT id, body FROM pools WHERE org_id = $1 ORDER BY name`, orgID)
}

// SavePool stores a pool.
func (tx *Tx) SavePool(p *pool.Pool) error {
	return tx.save(`INSERT INTO pools (id, body, org_id, name) VALUES ($1, $2, $3, `+
		`$4) ON CONFLICT (id) DO UPDATE SET body = $2, name = $4`, p.ID, p, p.OrgID, p.Name)
}

// DeletePool deletes a pool, with its tokens and the record of its workers.
func (tx *Tx) DeletePool(id string) error {
	for _, from := range []string{`workers WHERE pool_id`, `pool_tokens WHERE pool_id`, `pools WHERE id`} {
		if err := tx.exec(`DELETE FROM `+from+` = $1`, id); err != nil {
			return err
		}
	}
	return nil
}

// PoolUsers lists, by name, some of the workspaces that ask for a pool and that the filter admits.
func (tx *Tx) PoolUsers(visible access.Filter, p *pool.Pool, limit int) ([]NamedID, error) {
	where := binding(p.OrgID, string(ToPool), p.Name, p.ID, limit)
	where.require(`l.org_id = $1 AND l.kind = $2 AND l.name IN ($3, $4)`)
	where.admitted(visible)
	return collect(tx, func(rows *resultRows) (w NamedID, err error) {
		err = rows.Scan(&w.ID, &w.Name)
		return w, err
	}, `SELECT workspaces.id, workspaces.name FROM links l JOIN workspaces ON workspaces.id = l.workspace_id
		WHERE `+where.String()+` ORDER BY workspaces.name LIMIT $5`, where.args...)
}

// NamedID is an object's ID and name.
type NamedID struct{ ID, Name string }

// A token outlives its pool only if the whole organization was deleted, and is then void.
func (tx *Tx) poolTokens(where string, args ...any) ([]pool.Token, error) {
	return collect(tx, func(rows *resultRows) (t pool.Token, err error) {
		var created sql.NullInt64
		err = rows.Scan(&t.ID, &t.PoolID, &t.Description, &t.CreatedBy, &t.CreatedByID, &created)
		t.CreatedAt = fromMillis(created)
		return t, err
	}, `SELECT id, pool_id, description, created_by, creator_id, created_at FROM pool_tokens t
		WHERE (pool_id = '' OR EXISTS (SELECT 1 FROM pools WHERE id = t.pool_id)) AND `+where, args...)
}

// PoolToken finds a worker's token.
func (tx *Tx) PoolToken(id string) (pool.Token, error) { return first(tx.poolTokens(`id = $1`, id)) }

// PoolTokenBySecret finds the token that a worker has shown.
func (tx *Tx) PoolTokenBySecret(secret string) (pool.Token, error) {
	return first(tx.poolTokens(`hash = $1`, ident.Hash(secret)))
}

// PoolTokens reads a pool's tokens, oldest first.
func (tx *Tx) PoolTokens(poolID string) ([]pool.Token, error) {
	return tx.poolTokens(`pool_id = $1 ORDER BY created_at, id`, poolID)
}

// AddPoolToken stores a token with the hash of its secret.
func (tx *Tx) AddPoolToken(t pool.Token, secret string) error {
	return tx.exec(`INSERT INTO pool_tokens (id, hash, pool_id, description, created_by, creator_id, `+
		`created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		t.ID, ident.Hash(secret), t.PoolID, t.Description, t.CreatedBy, t.CreatedByID, t.CreatedAt.UnixMilli())
}

// DeletePoolToken deletes a token, and forgets the workers that used it.
func (tx *Tx) DeletePoolToken(id string) error {
	if err := tx.exec(`DELETE FROM workers WHERE token_id = $1`, id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM pool_tokens WHERE id = $1`, id)
}

// SeeWorker records that a worker has asked for work.
func (tx *Tx) SeeWorker(w pool.Worker) error {
	return tx.exec(
		`INSERT INTO workers (pool_id, name, token_id, version, slots, seen_at, protocol) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (pool_id, name) DO UPDATE SET token_id = $3, version = $4, slots = $5, seen_at = $6, protocol = $7`,
		w.PoolID, w.Name, w.TokenID, w.Version, w.Slots, w.SeenAt.UnixMilli(), w.Protocol,
	)
}

// ForgetWorker deletes one worker.
func (tx *Tx) ForgetWorker(poolID, name string) error {
	return tx.exec(`DELETE FROM workers WHERE pool_id = $1 AND name = $2`, poolID, name)
}

// ForgetWorkers deletes the workers that have had no job, and not asked for one, since a time.
func (tx *Tx) ForgetWorkers(since time.Time) error {
	return tx.exec(`DELETE FROM workers WHERE seen_at < $1 AND NOT EXISTS
		(SELECT 1 FROM jobs j WHERE j.expires_at IS NOT NULL AND j.pool_id = workers.pool_id
			AND j.worker = workers.name)`, since.UnixMilli())
}

// Workers reads a pool's workers, by name. One with no free slot asks for nothing, so its leases
// tell when it was last heard.
func (tx *Tx) Workers(poolID string, leaseTime time.Duration) ([]pool.Worker, error) {
	return collect(tx, func(rows *resultRows) (w pool.Worker, err error) {
		var seen, expires sql.NullInt64
		err = rows.Scan(&w.PoolID, &w.Name, &w.TokenID, &w.Version, &w.Slots, &seen, &w.Busy, &expires, &w.Protocol)
		seen.Int64 = max(seen.Int64, expires.Int64-leaseTime.Milliseconds())
		w.SeenAt = fromMillis(seen)
		return w, err
	}, `SELECT w.pool_id, w.name, w.token_id, w.version, w.slots, w.seen_at, COALESCE(j.busy, 0), j.expires, w.protocol
		FROM workers w
		LEFT JOIN (SELECT worker, COUNT(*) AS busy, MAX(expires_at) AS expires FROM jobs
			WHERE expires_at IS NOT NULL AND pool_id = $1 GROUP BY worker) j
		ON j.worker = w.name WHERE w.pool_id = $1 ORDER BY w.name`, poolID)
}

// PoolIsServed reports whether any of a pool's workers that is new enough has asked for work since a time, or any holds
// a lease.
func (tx *Tx) PoolIsServed(poolID string, since time.Time) (bool, error) {
	return first(column[bool](
		tx, `SELECT EXISTS (SELECT 1 FROM workers WHERE pool_id = $1 AND seen_at > $2 AND protocol >= $3)
		OR EXISTS (SELECT 1 FROM jobs WHERE expires_at IS NOT NULL AND pool_id = $1)`, poolID,
		since.UnixMilli(), protocol.WorkerProtocol,
	))
}

// Queue is the jobs that wait for a pool's workers.
type Queue struct {
	Jobs int
	// Since is when the oldest of them was asked for.
	Since time.Time
}

// Queue measures a pool's queue.
func (tx *Tx) Queue(poolID string) (Queue, error) {
	return first(collect(tx, func(rows *resultRows) (q Queue, err error) {
		var since sql.NullInt64
		err = rows.Scan(&q.Jobs, &since)
		q.Since = fromMillis(since)
		return q, err
	}, `SELECT COUNT(*), MIN(queued_at) FROM jobs WHERE status = 'queued' AND pool_id = $1`, poolID))
}

// AllPools reads the pools of every organization.
func (tx *Tx) AllPools() ([]*pool.Pool, error) {
	return listed(tx, tx.poolPlaceholder, `SELECT id, body FROM pools ORDER BY org_id, name`)
}

// PoolHasJobs reports whether a pool's workers have jobs that they may still deliver.
func (tx *Tx) PoolHasJobs(poolID string) (bool, error) {
	return first(column[bool](tx,
		`SELECT EXISTS (SELECT 1 FROM jobs WHERE status IN ('started', 'lapsed') AND pool_id = $1)`, poolID))
}
