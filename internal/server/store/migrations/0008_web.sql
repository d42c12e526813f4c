-- +goose Up
-- Counts the saves of a workspace, so that an open page learns of a change without reading it.
ALTER TABLE workspaces ADD COLUMN saves BIGINT NOT NULL DEFAULT 1;

-- The fleet is counted, filtered and paged from this alone. The rows themselves are large.
CREATE INDEX workspaces_fleet ON workspaces (org_id, name, phase, stale, stack, project_id, id, saves);

-- The run whose trace a replay uses, so that handing it out need not open its workspace.
ALTER TABLE jobs ADD COLUMN trace_id TEXT NOT NULL DEFAULT '';
