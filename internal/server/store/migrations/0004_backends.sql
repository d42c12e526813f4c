-- What lists of workspaces, runs and configuration versions are filtered and sorted by.
-- The values of older rows are in their sealed bodies, so the store fills them in when it opens.

-- +goose Up
-- A copy of each workspace's labels.
CREATE TABLE workspace_tags (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    org_id       TEXT NOT NULL,
    name         TEXT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name)
);
CREATE INDEX workspace_tags_name ON workspace_tags (org_id, name, value, workspace_id);

ALTER TABLE workspaces ADD COLUMN current_run_id TEXT; -- NULL until filled in
CREATE INDEX workspaces_unfilled ON workspaces (id) WHERE current_run_id IS NULL;

ALTER TABLE runs ADD COLUMN status TEXT NOT NULL DEFAULT ''; -- empty until filled in
ALTER TABLE runs ADD COLUMN source TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN operation TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN created_by TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN revision TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_unfilled ON runs (id) WHERE status = '';
CREATE INDEX runs_created ON runs (created_at) WHERE NOT is_check;

-- Zero for those made before it was recorded.
ALTER TABLE config_versions ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX config_versions_workspace ON config_versions (workspace_id, created_at);
