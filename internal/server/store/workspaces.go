package store

import (
	"database/sql"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
)

// workspaces has a placeholder for each that is damaged.
func (tx *Tx) workspaces(where string, args ...any) ([]*workspace.Workspace, error) {
	return collect(tx, func(rows *resultRows) (*workspace.Workspace, error) {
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
		`UPDATE workspaces SET phase = $2, stale_phase = $2, is_current = FALSE, stale = FALSE, due_at = NULL,
		saves = saves + 1 WHERE id = $1`,
		ws.ID, string(ws.Status.Phase),
	)
}

// LockWorkspacesNamed keeps others from changing those of the named workspaces that exist.
func (tx *Tx) LockWorkspacesNamed(orgID string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	where := binding(orgID)
	list := where.list(names)
	_, err := column[string](
		tx, `SELECT id FROM workspaces WHERE org_id = $1 AND name IN `+list+` ORDER BY name`+tx.forUpdate(), where.args...,
	)
	return err
}

// WorkspaceID finds a workspace by name.
func (tx *Tx) WorkspaceID(orgID, name string) (string, error) {
	return first(column[string](tx, `SELECT id FROM workspaces WHERE org_id = $1 AND name = $2`, orgID, name))
}

// WorkspaceName returns the organization of a workspace that has not been removed, and the name that its module sees.
func (tx *Tx) WorkspaceName(id string) (orgID, name string, err error) {
	_, err = first(collect(tx, func(rows *resultRows) (string, error) { return id, rows.Scan(&orgID, &name) },
		`SELECT org_id, COALESCE((SELECT links.name FROM links WHERE workspace_id = $1 AND kind = $2), name)
		FROM workspaces WHERE id = $1 AND name IS NOT NULL`, id, string(ToFirstName)))
	return orgID, name, err
}

// WorkspacesNamed reads those of the named workspaces that exist.
func (tx *Tx) WorkspacesNamed(orgID string, names []string) ([]*workspace.Workspace, error) {
	var all []*workspace.Workspace
	for chunk := range slices.Chunk(names, 500) {
		where := binding(orgID)
		list := where.list(chunk)
		some, err := tx.workspaces(`org_id = $1 AND name IN `+list+` ORDER BY name`, where.args...)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// WorkspacesAfter reads a page of the workspaces that the filter admits, by name.
func (tx *Tx) WorkspacesAfter(visible access.Filter, after string, limit int) ([]*workspace.Workspace, error) {
	where := inOrganization(visible)
	where.require(`name > ` + where.arg(after))
	query := where.String() + ` ORDER BY name LIMIT ` + where.arg(limit)
	return tx.workspaces(query, where.args...)
}

// WorkspaceNames lists the names of all the workspaces that the filter admits, in order.
func (tx *Tx) WorkspaceNames(visible access.Filter) ([]string, error) {
	where := inOrganization(visible)
	return column[string](tx, `SELECT name FROM workspaces WHERE `+where.String()+` ORDER BY name`, where.args...)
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
		`INSERT INTO workspaces (id, body, org_id, name, stack, apply_set, phase, deleting, is_current, stale, due_at,
			project_id, current_run_id, stale_phase)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (id) DO UPDATE SET saves = workspaces.saves + 1, body = $2, name = $4, stack = $5,
			apply_set = $6, phase = $7, deleting = $8, is_current = $9, stale = $10, due_at = $11, project_id = $12,
			current_run_id = $13, stale_phase = $14`,
		ws.ID, ws, ws.OrgID, name, ws.Stack, ws.ApplySet, string(ws.Status.Phase), ws.Deletion != nil,
		ws.Current && !ws.Stale, ws.Stale, millis(ws.DueAt), ws.ProjectID, ws.CurrentRun(), string(ws.StalePhase()),
	)
}

// CountByPhase counts all workspaces.
func (tx *Tx) CountByPhase() (map[string]int, error) {
	return tx.counts(`SELECT phase, COUNT(*) FROM workspaces WHERE name IS NOT NULL GROUP BY phase`)
}

func (tx *Tx) counts(query string) (map[string]int, error) {
	counts := map[string]int{}
	_, err := collect(tx, func(rows *resultRows) (key string, err error) {
		var n int
		err = rows.Scan(&key, &n)
		counts[key] = n
		return key, err
	}, query)
	return counts, err
}

// WorkspaceIDsAfter lists a page of the workspaces of all organizations, removed ones too.
func (tx *Tx) WorkspaceIDsAfter(after string, limit int) ([]string, error) {
	return column[string](tx, `SELECT id FROM workspaces WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
}

// LivingWorkspaces returns those of the IDs whose workspaces have not been removed.
func (tx *Tx) LivingWorkspaces(ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	where := binding()
	list := where.list(ids)
	return column[string](tx, `SELECT id FROM workspaces WHERE name IS NOT NULL AND id IN `+list, where.args...)
}
