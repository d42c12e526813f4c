-- Worker pools. The default pool has the ID '' and no row, so nothing refers to pools by a foreign key.

-- +goose Up
CREATE TABLE pools (
    id     TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES organizations (id) ON DELETE CASCADE,
    name   TEXT NOT NULL,
    body   BYTEA NOT NULL,
    UNIQUE (org_id, name)
);

CREATE TABLE pool_tokens (
    id          TEXT PRIMARY KEY,
    hash        TEXT NOT NULL UNIQUE,
    pool_id     TEXT NOT NULL,
    description TEXT NOT NULL,
    created_by  TEXT NOT NULL,
    creator_id  TEXT NOT NULL,
    created_at  BIGINT NOT NULL
);
CREATE INDEX pool_tokens_pool ON pool_tokens (pool_id);

INSERT INTO pool_tokens (id, hash, pool_id, description, created_by, creator_id, created_at)
SELECT id, hash, '', '', 'admin', 'user-admin', created_at FROM tokens WHERE role = 'worker';
DELETE FROM tokens WHERE role = 'worker';

CREATE TABLE workers (
    pool_id  TEXT NOT NULL,
    name     TEXT NOT NULL,
    token_id TEXT NOT NULL,
    version  TEXT NOT NULL,
    slots    BIGINT NOT NULL,
    seen_at  BIGINT NOT NULL,
    PRIMARY KEY (pool_id, name)
);

ALTER TABLE jobs ADD COLUMN pool_id TEXT NOT NULL DEFAULT '';
DROP INDEX jobs_queue;
CREATE INDEX jobs_queue ON jobs (status, pool_id, priority, queued_at);
