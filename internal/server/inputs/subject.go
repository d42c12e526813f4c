package inputs

import (
	"fmt"

	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// RuleSubject returns what the scope of a policy set or a run task is matched against.
func RuleSubject(tx *store.Tx, ws *workspace.Workspace) (stage.Subject, error) {
	project, err := tx.Project(ws.ProjectID)
	if err != nil {
		return stage.Subject{}, fmt.Errorf("read the project of %s: %w", ws.Name, err)
	}
	return stage.Subject{
		ID:        ws.ID,
		Name:      ws.Name,
		Project:   project.Name,
		ProjectID: ws.ProjectID,
		Labels:    ws.Labels,
		Deleting:  ws.Deletion != nil,
	}, nil
}
