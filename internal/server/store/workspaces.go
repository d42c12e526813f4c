package store

import (
	"database/sql"
	"slices"
	"strconv"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

// workspaces has a placeholder for each that is damaged.
func (tx *Tx) workspaces(where string, args ...any) ([]*workspace.Workspace, error) {
	return collect(tx, func(rows *sql.Rows) (*workspace.Workspace, error) {
		var (
			id, project string
			body        []byte
			stale       bool
			due         sql.NullInt64
			location    sql.NullString
		)
		if err := rows.Scan(&id, &project, &body, &stale, &due, &location); err != nil {
			return nil, err
		}
		if tx.locations == nil {
			tx.locations = map[string]string{}
		}
		tx.locations[id] = location.String
		ws, err := unseal[workspace.Workspace](tx, id, body)
		if IsDamage(err) {
			return tx.workspacePlaceholder(id)
		}
		if err == nil {
			ws.ProjectID = project
			ws.Stale = stale
			ws.DueAt = fromMillis(due)
		}
		return ws, err
	}, `SELECT id, project_id, body, stale, due_at, state_location FROM workspaces WHERE `+where, args...)
}

// Workspace reads a workspace, even a removed one.
func (tx *Tx) Workspace(id string) (*workspace.Workspace, error) {
	return first(tx.intactWorkspaces(tx.workspaces(`id = $1`, id)))
}

// WorkspaceOrPlaceholder is Workspace, but has a placeholder for one that is damaged.
func (tx *Tx) WorkspaceOrPlaceholder(id string) (*workspace.Workspace, error) {
	return first(tx.workspaces(`id = $1`, id))
}

// LockWorkspace reads a workspace, and keeps others from changing it until the transaction ends.
func (tx *Tx) LockWorkspace(id string) (*workspace.Workspace, error) {
	return first(tx.intactWorkspaces(tx.workspaces(`id = $1`+tx.forUpdate(), id)))
}

// LockWorkspaceOrPlaceholder is LockWorkspace, but has a placeholder for one that is damaged.
func (tx *Tx) LockWorkspaceOrPlaceholder(id string) (*workspace.Workspace, error) {
	return first(tx.workspaces(`id = $1`+tx.forUpdate(), id))
}

// MarkDamaged makes the plain columns of a damaged workspace agree with its placeholder. It is due no more.
func (tx *Tx) MarkDamaged(ws *workspace.Workspace) error {
	tx.notify(ws.OrgID)
	return tx.exec(
		`UPDATE workspaces SET phase = $2, stale_phase = $2, is_current = FALSE, stale = FALSE, due_at = NULL, saves = saves + 1
		WHERE id = $1`,
		ws.ID, string(ws.Status.Phase),
	)
}

// LockWorkspacesNamed keeps others from changing those of the named workspaces that exist.
func (tx *Tx) LockWorkspacesNamed(orgID string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	list, args := inList([]any{orgID}, names)
	_, err := column[string](
		tx, `SELECT id FROM workspaces WHERE org_id = $1 AND name IN `+list+` ORDER BY name`+tx.forUpdate(), args...,
	)
	return err
}

// WorkspaceID finds a workspace by name.
func (tx *Tx) WorkspaceID(orgID, name string) (string, error) {
	return first(column[string](tx, `SELECT id FROM workspaces WHERE org_id = $1 AND name = $2`, orgID, name))
}

// WorkspaceName returns the organization of a workspace that has not been removed, and the name that its module sees.
func (tx *Tx) WorkspaceName(id string) (orgID, name string, err error) {
	_, err = first(collect(tx, func(rows *sql.Rows) (string, error) { return id, rows.Scan(&orgID, &name) },
		`SELECT org_id, COALESCE((SELECT links.name FROM links WHERE workspace_id = $1 AND kind = $2), name)
		FROM workspaces WHERE id = $1 AND name IS NOT NULL`, id, string(ToFirstName)))
	return orgID, name, err
}

// WorkspacesNamed reads those of the named workspaces that exist.
func (tx *Tx) WorkspacesNamed(orgID string, names []string) ([]*workspace.Workspace, error) {
	var all []*workspace.Workspace
	for chunk := range slices.Chunk(names, 500) {
		list, args := inList([]any{orgID}, chunk)
		some, err := tx.workspaces(`org_id = $1 AND name IN `+list+` ORDER BY name`, args...)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// WorkspacesAfter reads a page of the workspaces that the caller may read, by name.
func (tx *Tx) WorkspacesAfter(c access.Caller, orgID, after string, limit int) ([]*workspace.Workspace, error) {
	allowed, args := readable(c, orgID, "workspaces", []any{orgID, after, limit})
	return tx.workspaces(`org_id = $1 AND name > $2 AND `+allowed+` ORDER BY name LIMIT $3`, args...)
}

// WorkspaceNames lists the names of all the workspaces that the caller may read, in order.
func (tx *Tx) WorkspaceNames(c access.Caller, orgID string) ([]string, error) {
	allowed, args := readable(c, orgID, "workspaces", []any{orgID})
	return column[string](
		tx, `SELECT name FROM workspaces WHERE org_id = $1 AND name IS NOT NULL AND `+allowed+` ORDER BY name`, args...,
	)
}

// StackWorkspaces reads the workspaces that a stack owns.
func (tx *Tx) StackWorkspaces(orgID, stack string) ([]*workspace.Workspace, error) {
	return tx.workspaces(`org_id = $1 AND stack = $2 AND name IS NOT NULL ORDER BY name`, orgID, stack)
}

// StackIsEmpty reports whether a stack owns no workspace.
func (tx *Tx) StackIsEmpty(orgID, stack string) (bool, error) {
	ids, err := column[string](tx,
		`SELECT id FROM workspaces WHERE org_id = $1 AND stack = $2 AND name IS NOT NULL LIMIT 1`, orgID, stack)
	return len(ids) == 0, err
}

// inSet matches the rows applied from set $2, or from one beneath it.
const inSet = `(apply_set = $2 OR substr(apply_set, 1, length(CAST($2 AS TEXT)) + 1) = CAST($2 AS TEXT) || '/')`

// WorkspacesInSet reads the workspaces that were applied from a set by their own documents.
func (tx *Tx) WorkspacesInSet(orgID, set string) ([]*workspace.Workspace, error) {
	return tx.workspaces(`org_id = $1 AND stack = '' AND name IS NOT NULL AND `+inSet+` ORDER BY name`, orgID, set)
}

// dueSoon is longer than any server goes without looking for the next due time.
const dueSoon = 2 * time.Second

// SaveWorkspace stores a new or locked workspace.
func (tx *Tx) SaveWorkspace(ws *workspace.Workspace) error {
	tx.notify(ws.OrgID)
	if !ws.DueAt.IsZero() && time.Until(ws.DueAt) < dueSoon {
		tx.notify(TopicDue)
	}
	name := sql.NullString{String: ws.Name, Valid: !ws.Removed}
	return tx.save(
		`INSERT INTO workspaces (id, body, org_id, name, stack, apply_set, phase, deleting, is_current, stale, due_at, project_id, current_run_id, stale_phase)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (id) DO UPDATE SET saves = workspaces.saves + 1, body = $2, name = $4, stack = $5, apply_set = $6, phase = $7, deleting = $8, is_current = $9, stale = $10, due_at = $11, project_id = $12, current_run_id = $13, stale_phase = $14`,
		ws.ID, ws, ws.OrgID, name, ws.Stack, ws.ApplySet, string(ws.Status.Phase), ws.Deletion != nil,
		ws.Current && !ws.Stale, ws.Stale, millis(ws.DueAt), ws.ProjectID, ws.CurrentRun(), string(ws.StalePhase()),
	)
}

// LocationOwner finds the other workspace that has claimed a state location.
func (tx *Tx) LocationOwner(location, exceptID string) (*workspace.Workspace, error) {
	return first(tx.workspaces(`state_location = $1 AND id <> $2`, location, exceptID))
}

// ClaimLocation reserves a state location for a locked workspace, in place of any other. "" is none.
func (tx *Tx) ClaimLocation(id, location string) error {
	if claimed, known := tx.locations[id]; known && claimed == location {
		return nil
	}
	delete(tx.locations, id)
	return tx.exec(`UPDATE workspaces SET state_location = $2 WHERE id = $1 AND COALESCE(state_location, '') <> $3`,
		id, nullable(location), location)
}

// DueWorkspaces lists the workspaces that are due to be reconciled, the longest overdue first.
// Those that are current have only a timer to serve, which is nearly always that of a check.
func (tx *Tx) DueWorkspaces(now time.Time, limit int) (current, others []string, err error) {
	_, err = collect(tx, func(rows *sql.Rows) (id string, err error) {
		var isCurrent bool
		if err = rows.Scan(&id, &isCurrent); isCurrent {
			current = append(current, id)
		} else {
			others = append(others, id)
		}
		return id, err
	}, `SELECT id, is_current FROM workspaces WHERE due_at <= $1 ORDER BY due_at LIMIT `+
		strconv.Itoa(limit), now.UnixMilli())
	return current, others, err
}

// LockDue locks those of the workspaces that are still due, and that nobody else has locked.
// A damaged one has a placeholder.
func (tx *Tx) LockDue(ids []string, now time.Time) ([]*workspace.Workspace, error) {
	list, args := inList([]any{now.UnixMilli()}, ids)
	// The sum keeps the index of due times, which may hold a long backlog, from being chosen.
	return tx.workspaces(`due_at + 0 <= $1 AND id IN `+list+tx.skipLocked(), args...)
}

// NextDue returns when the next workspace is due, or zero if none is.
func (tx *Tx) NextDue() (time.Time, error) {
	due, err := first(column[sql.NullInt64](tx, `SELECT MIN(due_at) FROM workspaces WHERE due_at IS NOT NULL`))
	return fromMillis(due), err
}

// Postpone moves a workspace's due time.
func (tx *Tx) Postpone(id string, until time.Time) error {
	return tx.exec(`UPDATE workspaces SET due_at = $2 WHERE id = $1`, id, millis(until))
}

// CountByPhase counts all workspaces.
func (tx *Tx) CountByPhase() (map[string]int, error) {
	return tx.counts(`SELECT phase, COUNT(*) FROM workspaces WHERE name IS NOT NULL GROUP BY phase`)
}

func (tx *Tx) counts(query string) (map[string]int, error) {
	counts := map[string]int{}
	_, err := collect(tx, func(rows *sql.Rows) (key string, err error) {
		var n int
		err = rows.Scan(&key, &n)
		counts[key] = n
		return key, err
	}, query)
	return counts, err
}

// Variables reads a workspace's variables.
func (tx *Tx) Variables(workspaceID string) ([]*variable.Variable, error) {
	return bodies[variable.Variable](tx, `SELECT id, body FROM variables WHERE workspace_id = $1`, workspaceID)
}

// SaveVariable stores a variable.
func (tx *Tx) SaveVariable(workspaceID string, v variable.Variable) error {
	return tx.save(
		`INSERT INTO variables (id, body, workspace_id) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = $2`,
		v.ID, v, workspaceID,
	)
}

// DeleteVariable deletes a variable.
func (tx *Tx) DeleteVariable(id string) error {
	return tx.exec(`DELETE FROM variables WHERE id = $1`, id)
}
