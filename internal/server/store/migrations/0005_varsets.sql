-- Variable sets, and run triggers.

-- +goose Up
CREATE TABLE variable_sets (
    id        TEXT PRIMARY KEY,
    org_id    TEXT NOT NULL REFERENCES organizations (id) ON DELETE CASCADE,
    owner_id  TEXT REFERENCES projects (id) ON DELETE CASCADE, -- NULL if the organization owns it
    name      TEXT NOT NULL,
    is_global BOOLEAN NOT NULL,
    body      BYTEA NOT NULL,
    UNIQUE (org_id, name)
);

CREATE TABLE variable_set_targets (
    set_id    TEXT NOT NULL REFERENCES variable_sets (id) ON DELETE CASCADE,
    -- A project or a workspace.
    target_id TEXT NOT NULL,
    PRIMARY KEY (set_id, target_id)
);
CREATE INDEX variable_set_targets_target ON variable_set_targets (target_id);

-- An apply in the source queues a run in the workspace.
CREATE TABLE run_triggers (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    source_id    TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    created_at   BIGINT NOT NULL,
    UNIQUE (workspace_id, source_id)
);
CREATE INDEX run_triggers_source ON run_triggers (source_id);
