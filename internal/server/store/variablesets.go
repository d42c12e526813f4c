package store

import (
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
)

func (tx *Tx) variableSets(where string, args ...any) ([]*variable.Set, error) {
	return bodies[variable.Set](tx, `SELECT id, body FROM variable_sets WHERE `+where, args...)
}

// VariableSet finds a set by ID.
func (tx *Tx) VariableSet(id string) (*variable.Set, error) {
	return first(tx.variableSets(`id = $1`, id))
}

// VariableSetByName finds a set.
func (tx *Tx) VariableSetByName(orgID, name string) (*variable.Set, error) {
	return first(tx.variableSets(`org_id = $1 AND name = $2`, orgID, name))
}

// VariableSets reads all of an organization's sets, by name.
func (tx *Tx) VariableSets(orgID string) ([]*variable.Set, error) {
	return listed(tx, tx.variableSetPlaceholder, `SELECT id, body FROM variable_sets WHERE org_id = $1 ORDER BY name`,
		orgID)
}

// AppliedSets reads the sets that apply to a workspace, or to all of a project, by name.
func (tx *Tx) AppliedSets(to access.Scope) ([]variable.AppliedSet, error) {
	return collect(tx, func(rows *resultRows) (a variable.AppliedSet, err error) {
		var id string
		var body []byte
		if err = rows.Scan(&id, &body, &a.ByProject, &a.ByWorkspace); err == nil {
			a.Set, err = unseal[variable.Set](tx, id, body)
		}
		if IsDamage(err) {
			if _, err := tx.variableSetPlaceholder(id); err != nil {
				return a, err
			}
			return a, tx.Damage(id)
		}
		return a, err
	}, `SELECT s.id, s.body, p.set_id IS NOT NULL, w.set_id IS NOT NULL FROM variable_sets s
		LEFT JOIN variable_set_targets p ON p.set_id = s.id AND p.target_id = $2
		LEFT JOIN variable_set_targets w ON w.set_id = s.id AND w.target_id = $3
		WHERE s.org_id = $1 AND COALESCE(s.owner_id, $2) = $2
		AND (s.is_global OR p.set_id IS NOT NULL OR w.set_id IS NOT NULL)
		ORDER BY s.name`, to.Org, to.Project, to.Workspace)
}

// SaveVariableSet stores a set.
func (tx *Tx) SaveVariableSet(s *variable.Set) error {
	return tx.save(`INSERT INTO variable_sets (id, body, org_id, owner_id, name, is_global) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET body = $2, name = $5, is_global = $6`, s.ID, s, s.OrgID, nullable(
		s.OwnerID,
	), s.Name, s.Global)
}

// DeleteVariableSet deletes a set.
func (tx *Tx) DeleteVariableSet(id string) error {
	return tx.exec(`DELETE FROM variable_sets WHERE id = $1`, id)
}

// SetTarget is a project or a workspace that a set is applied to.
type SetTarget struct {
	access.Scope
	Name string
}

// SetTargets lists those of a set's targets that still exist, by name.
func (tx *Tx) SetTargets(setID string) ([]SetTarget, error) {
	return collect(tx, func(rows *resultRows) (t SetTarget, err error) {
		err = rows.Scan(&t.Org, &t.Project, &t.Workspace, &t.Name)
		return t, err
	}, `SELECT org_id, id, '', name FROM projects
		WHERE id IN (SELECT target_id FROM variable_set_targets WHERE set_id = $1)
		UNION ALL SELECT org_id, project_id, id, name FROM workspaces
		WHERE name IS NOT NULL AND id IN (SELECT target_id FROM variable_set_targets WHERE set_id = $1)
		ORDER BY 4`, setID)
}

// AddSetTarget applies a set to a project or a workspace.
func (tx *Tx) AddSetTarget(setID, targetID string) error {
	return tx.exec(`INSERT INTO variable_set_targets (set_id, target_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		setID, targetID)
}

// RemoveSetTarget undoes AddSetTarget.
func (tx *Tx) RemoveSetTarget(setID, targetID string) error {
	return tx.exec(`DELETE FROM variable_set_targets WHERE set_id = $1 AND target_id = $2`, setID, targetID)
}

// InvalidateSetUsers is Invalidate for the workspaces that a set, as it is stored, applies to. It only marks rows,
// in a few statements however many they are: each is then reconciled in a transaction of its own.
func (tx *Tx) InvalidateSetUsers(set *variable.Set, now time.Time) error {
	if len(set.Variables) == 0 {
		return nil
	}
	const users = `org_id = $1 AND name IS NOT NULL AND (EXISTS (SELECT 1 FROM variable_sets WHERE id = $2 AND is_global)
		OR id IN (SELECT target_id FROM variable_set_targets WHERE set_id = $2)
		OR project_id IN (SELECT target_id FROM variable_set_targets WHERE set_id = $2))`
	tx.notify(set.OrgID, TopicDue)
	if err := tx.exec(
		`UPDATE workspaces SET due_at = $3, stale = stale OR is_current, is_current = FALSE WHERE `+users, set.OrgID,
		set.ID, now.UnixMilli(),
	); err != nil {
		return err
	}
	upstreams, err := column[string](tx, `SELECT DISTINCT l.name FROM links l JOIN workspaces d ON d.id = l.workspace_id
		WHERE l.org_id = $1 AND l.kind = $3 AND d.is_current AND l.name IN (SELECT name FROM workspaces WHERE `+users+
		`)`, set.OrgID, set.ID, string(ToWorkspace))
	if err != nil {
		return err
	}
	for _, name := range upstreams {
		if err := tx.Invalidate(set.OrgID, Link{ToWorkspace, name}, now); err != nil {
			return err
		}
	}
	return nil
}
