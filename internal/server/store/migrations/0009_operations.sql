-- +goose Up
-- former_id is the key that rows may still be sealed with, while a rotation is unfinished.
ALTER TABLE encryption_key ADD COLUMN former_id TEXT NOT NULL DEFAULT '';
-- Sealed. NULL until the first rotation, since it is until then derived from the key.
ALTER TABLE encryption_key ADD COLUMN fingerprint_key BYTEA;

-- One bit for each part of a run that retention has let go.
ALTER TABLE runs ADD COLUMN pruned INTEGER NOT NULL DEFAULT 0;

CREATE TABLE unused_archives (
    org_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    since  BIGINT NOT NULL,
    PRIMARY KEY (org_id, digest)
);

-- Background work that one server does for all.
CREATE TABLE chores (
    name       TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL
);

-- Has a row from a restore until an operator resumes.
CREATE TABLE restoration (
    singleton INTEGER PRIMARY KEY,
    taken_at  BIGINT NOT NULL,
    paused    BOOLEAN NOT NULL
);
