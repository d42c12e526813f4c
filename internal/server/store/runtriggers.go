package store

import "furrow/internal/core/workspace"

// runTriggers leaves out those of removed workspaces.
func (tx *Tx) runTriggers(where, id string) ([]workspace.RunTrigger, error) {
	return collect(tx, func(rows *resultRows) (t workspace.RunTrigger, err error) {
		err = rows.Scan(&t.ID, &t.WorkspaceID, &t.SourceID, &t.WorkspaceName, &t.SourceName, instant{&t.CreatedAt})
		return t, err
	}, `SELECT t.id, w.id, s.id, w.name, s.name, t.created_at FROM run_triggers t
		JOIN workspaces w ON w.id = t.workspace_id JOIN workspaces s ON s.id = t.source_id
		WHERE `+where+` AND w.name IS NOT NULL AND s.name IS NOT NULL ORDER BY w.name, s.name`, id)
}

// RunTrigger finds a trigger.
func (tx *Tx) RunTrigger(id string) (workspace.RunTrigger, error) {
	return first(tx.runTriggers(`t.id = $1`, id))
}

// InboundTriggers lists the triggers that queue runs in a workspace.
func (tx *Tx) InboundTriggers(workspaceID string) ([]workspace.RunTrigger, error) {
	return tx.runTriggers(`t.workspace_id = $1`, workspaceID)
}

// OutboundTriggers lists the triggers whose source is a workspace.
func (tx *Tx) OutboundTriggers(workspaceID string) ([]workspace.RunTrigger, error) {
	return tx.runTriggers(`t.source_id = $1`, workspaceID)
}

// AddRunTrigger stores a new trigger.
func (tx *Tx) AddRunTrigger(t workspace.RunTrigger) error {
	return tx.exec(`INSERT INTO run_triggers (id, workspace_id, source_id, created_at) VALUES ($1, $2, $3, $4)`,
		t.ID, t.WorkspaceID, t.SourceID, t.CreatedAt.UnixMilli())
}

// DeleteRunTrigger deletes a trigger.
func (tx *Tx) DeleteRunTrigger(id string) error {
	return tx.exec(`DELETE FROM run_triggers WHERE id = $1`, id)
}
