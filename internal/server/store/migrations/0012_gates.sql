-- +goose Up

-- The version of the worker protocol that a worker speaks. The first release names none.
ALTER TABLE workers ADD COLUMN protocol INTEGER NOT NULL DEFAULT 0;

-- The name that a removed workspace had, if it left resources behind. '?' is not yet worked out from its body.
ALTER TABLE workspaces ADD COLUMN orphan_name TEXT;
UPDATE workspaces SET orphan_name = '?' WHERE name IS NULL;
CREATE INDEX workspaces_orphans ON workspaces (org_id, orphan_name) WHERE orphan_name IS NOT NULL;

-- Has a row once a restored server has been resumed, unless the backup was known to lack nothing.
CREATE TABLE last_restore (
    singleton  INTEGER PRIMARY KEY,
    taken_at   BIGINT NOT NULL,
    resumed_at BIGINT NOT NULL
);
