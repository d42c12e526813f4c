-- +goose Up

-- The phase that a workspace shows while it is stale. Whether it is declared is sealed, so a row has this
-- estimate until it is next saved.
ALTER TABLE workspaces ADD COLUMN stale_phase TEXT NOT NULL DEFAULT '';
UPDATE workspaces SET stale_phase = CASE WHEN phase IN ('Ready', 'Drifted') THEN 'Waiting' ELSE phase END;

DROP INDEX workspaces_fleet;
CREATE INDEX workspaces_fleet ON workspaces (org_id, name, phase, stale, stale_phase, stack, project_id, id, saves);
