-- One schema serves SQLite and PostgreSQL. Times are Unix milliseconds.
-- Columns hold only what queries need; each body and data column is sealed.

-- +goose Up
CREATE TABLE encryption_key (
    singleton INTEGER PRIMARY KEY,
    key_id    TEXT NOT NULL
);

CREATE TABLE organizations (
    id   TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE workspaces (
    id             TEXT PRIMARY KEY,
    org_id         TEXT NOT NULL REFERENCES organizations (id),
    name           TEXT, -- NULL once removed
    stack          TEXT NOT NULL,
    apply_set      TEXT NOT NULL,
    phase          TEXT NOT NULL,
    deleting       BOOLEAN NOT NULL,
    is_current     BOOLEAN NOT NULL,
    stale          BOOLEAN NOT NULL,
    due_at         BIGINT,
    state_location TEXT UNIQUE,
    body           BYTEA NOT NULL,
    UNIQUE (org_id, name)
);
CREATE INDEX workspaces_due ON workspaces (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX workspaces_stack ON workspaces (org_id, stack);

-- What each workspace uses, by name, so that a change finds those whom it concerns.
CREATE TABLE links (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    org_id       TEXT NOT NULL,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, kind, name)
);
CREATE INDEX links_target ON links (org_id, kind, name);

CREATE TABLE documents (
    id          TEXT PRIMARY KEY,
    org_id      TEXT NOT NULL REFERENCES organizations (id),
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    apply_set   TEXT NOT NULL,
    default_for TEXT NOT NULL,
    body        BYTEA NOT NULL,
    UNIQUE (org_id, kind, name)
);
CREATE INDEX documents_default ON documents (org_id, default_for);

CREATE TABLE variables (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    body         BYTEA NOT NULL
);
CREATE INDEX variables_workspace ON variables (workspace_id);

CREATE TABLE config_versions (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    body         BYTEA NOT NULL
);

CREATE TABLE runs (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    seq          BIGINT NOT NULL,
    is_open      BOOLEAN NOT NULL,
    is_check     BOOLEAN NOT NULL,
    body         BYTEA NOT NULL,
    UNIQUE (workspace_id, seq)
);
CREATE INDEX runs_open ON runs (workspace_id, is_open, seq);

CREATE TABLE log_chunks (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    phase  TEXT NOT NULL,
    -- The chunk holds the log's bytes from start up to, but not including, stop.
    start  BIGINT NOT NULL,
    stop   BIGINT NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (run_id, phase, stop)
);

CREATE TABLE state_versions (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    seq          BIGINT NOT NULL,
    pending      BOOLEAN NOT NULL,
    body         BYTEA NOT NULL,
    UNIQUE (workspace_id, seq)
);

CREATE TABLE blobs (
    owner_id TEXT NOT NULL,
    name     TEXT NOT NULL,
    data     BYTEA NOT NULL,
    PRIMARY KEY (owner_id, name)
);

CREATE TABLE sources (
    id         TEXT PRIMARY KEY,
    repository TEXT NOT NULL,
    due_at     BIGINT,
    body       BYTEA NOT NULL
);
CREATE INDEX sources_due ON sources (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sources_repository ON sources (repository);

CREATE TABLE jobs (
    id           TEXT PRIMARY KEY,
    kind         TEXT NOT NULL,
    -- The run or source that the job is for.
    subject_id   TEXT NOT NULL UNIQUE,
    workspace_id TEXT NOT NULL,
    priority     INTEGER NOT NULL,
    queued_at    BIGINT NOT NULL,
    status       TEXT NOT NULL,
    log_base     BIGINT NOT NULL,
    -- The worker that gets a check first, for a moment.
    steered_to   TEXT NOT NULL,
    claimed_at   BIGINT,
    lease_hash   TEXT NOT NULL DEFAULT '',
    worker       TEXT NOT NULL DEFAULT '',
    expires_at   BIGINT
);
CREATE INDEX jobs_queue ON jobs (status, priority, queued_at);
CREATE INDEX jobs_expiry ON jobs (expires_at) WHERE expires_at IS NOT NULL;

-- A profile's caps on checks, and the checks that count against them.
CREATE TABLE gates (
    profile_id     TEXT PRIMARY KEY REFERENCES documents (id) ON DELETE CASCADE,
    max_concurrent BIGINT NOT NULL,
    max_per_minute BIGINT NOT NULL
);

CREATE TABLE job_gates (
    job_id     TEXT NOT NULL,
    profile_id TEXT NOT NULL,
    claimed_at BIGINT,
    PRIMARY KEY (job_id, profile_id)
);
CREATE INDEX job_gates_profile ON job_gates (profile_id, claimed_at);

CREATE TABLE outbox (
    id              TEXT PRIMARY KEY,
    notification_id TEXT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    seq             BIGINT NOT NULL,
    due_at          BIGINT, -- NULL once it has run out of retries
    body            BYTEA NOT NULL
);
CREATE INDEX outbox_due ON outbox (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_notification ON outbox (notification_id, seq);
