-- The schema of the first release, whose databases and backups carry the number 9.
-- One schema serves SQLite and PostgreSQL. Times are Unix milliseconds.
-- Columns hold only what queries need; each body and data column is sealed.

-- +goose Up
CREATE TABLE encryption_key (
    singleton       INTEGER PRIMARY KEY,
    key_id          TEXT NOT NULL,
    -- former_id is the key that rows may still be sealed with, while a rotation is unfinished.
    former_id       TEXT NOT NULL DEFAULT '',
    -- Sealed. NULL until the first rotation, since it is until then derived from the key.
    fingerprint_key BYTEA
);

CREATE TABLE organizations (
    id                 TEXT PRIMARY KEY,
    name               TEXT NOT NULL UNIQUE,
    email              TEXT NOT NULL DEFAULT '',
    created_at         BIGINT NOT NULL DEFAULT 0,
    allow_force_delete BOOLEAN NOT NULL DEFAULT FALSE,
    -- A deleted organization keeps its row, for the runs and states of its former workspaces.
    deleted            BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE tokens (
    id            TEXT PRIMARY KEY,
    hash          TEXT NOT NULL UNIQUE,
    name          TEXT NOT NULL,
    role          TEXT NOT NULL,
    created_at    BIGINT NOT NULL,
    owner_id      TEXT NOT NULL DEFAULT '',
    created_by    TEXT NOT NULL DEFAULT '',
    created_by_id TEXT NOT NULL DEFAULT '',
    sole          BOOLEAN NOT NULL DEFAULT FALSE,
    expires_at    BIGINT,
    last_used_at  BIGINT
);
CREATE INDEX tokens_owner ON tokens (owner_id);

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
    -- No foreign key: a removed workspace outlives its project.
    project_id     TEXT NOT NULL DEFAULT '',
    current_run_id TEXT,
    -- Counts the saves of a workspace, so that an open page learns of a change without reading it.
    saves          BIGINT NOT NULL DEFAULT 1,
    UNIQUE (org_id, name)
);
CREATE INDEX workspaces_due ON workspaces (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX workspaces_stack ON workspaces (org_id, stack);
CREATE INDEX workspaces_project ON workspaces (project_id, name);
CREATE INDEX workspaces_unfilled ON workspaces (id) WHERE current_run_id IS NULL;
-- The fleet is counted, filtered and paged from this alone. The rows themselves are large.
CREATE INDEX workspaces_fleet ON workspaces (org_id, name, phase, stale, stack, project_id, id, saves);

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
    body         BYTEA NOT NULL,
    created_at   BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX config_versions_workspace ON config_versions (workspace_id, created_at);

CREATE TABLE runs (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    seq          BIGINT NOT NULL,
    is_open      BOOLEAN NOT NULL,
    is_check     BOOLEAN NOT NULL,
    body         BYTEA NOT NULL,
    status       TEXT NOT NULL DEFAULT '',
    source       TEXT NOT NULL DEFAULT '',
    operation    TEXT NOT NULL DEFAULT '',
    created_by   TEXT NOT NULL DEFAULT '',
    created_at   BIGINT NOT NULL DEFAULT 0,
    revision     TEXT NOT NULL DEFAULT '',
    -- One bit for each part of a run that retention has let go.
    pruned       INTEGER NOT NULL DEFAULT 0,
    UNIQUE (workspace_id, seq)
);
CREATE INDEX runs_open ON runs (workspace_id, is_open, seq);
CREATE INDEX runs_unfilled ON runs (id) WHERE status = '';
CREATE INDEX runs_created ON runs (created_at) WHERE NOT is_check;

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
    expires_at   BIGINT,
    pool_id      TEXT NOT NULL DEFAULT '',
    -- The run whose trace a replay uses, so that handing it out need not open its workspace.
    trace_id     TEXT NOT NULL DEFAULT ''
);
CREATE INDEX jobs_expiry ON jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX jobs_queue ON jobs (status, pool_id, priority, queued_at);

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

CREATE TABLE users (
    id            TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    email         TEXT NOT NULL,
    site_admin    BOOLEAN NOT NULL,
    disabled      BOOLEAN NOT NULL,
    invited       BOOLEAN NOT NULL DEFAULT FALSE,
    password_hash TEXT NOT NULL,
    oidc_issuer   TEXT,
    oidc_subject  TEXT,
    created_at    BIGINT NOT NULL,
    UNIQUE (oidc_issuer, oidc_subject)
);
CREATE UNIQUE INDEX users_name ON users (lower(name));
CREATE INDEX users_email ON users (lower(email));

CREATE TABLE projects (
    id          TEXT PRIMARY KEY,
    org_id      TEXT NOT NULL REFERENCES organizations (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    description TEXT NOT NULL,
    created_at  BIGINT NOT NULL
);
CREATE UNIQUE INDEX projects_name ON projects (org_id, lower(name));

-- by_oidc marks what a sign-in added, and so what a later one may take away.
CREATE TABLE memberships (
    id      TEXT PRIMARY KEY,
    org_id  TEXT NOT NULL REFERENCES organizations (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    by_oidc BOOLEAN NOT NULL,
    UNIQUE (user_id, org_id)
);
CREATE INDEX memberships_org ON memberships (org_id);

CREATE TABLE teams (
    id         TEXT PRIMARY KEY,
    org_id     TEXT NOT NULL REFERENCES organizations (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    secret     BOOLEAN NOT NULL,
    own_tokens BOOLEAN NOT NULL DEFAULT FALSE,
    duties     TEXT NOT NULL DEFAULT '', -- Separated by spaces
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX teams_name ON teams (org_id, lower(name));

CREATE TABLE team_groups (
    team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
    name    TEXT NOT NULL,
    PRIMARY KEY (team_id, name)
);
CREATE INDEX team_groups_name ON team_groups (name);

CREATE TABLE team_members (
    team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    by_oidc BOOLEAN NOT NULL,
    PRIMARY KEY (team_id, user_id)
);
CREATE INDEX team_members_user ON team_members (user_id);

CREATE TABLE grants (
    id        TEXT PRIMARY KEY,
    org_id    TEXT NOT NULL,
    team_id   TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
    -- An organization, a project or a workspace.
    target_id TEXT NOT NULL,
    level     TEXT NOT NULL,
    UNIQUE (team_id, target_id)
);
CREATE INDEX grants_target ON grants (target_id);

-- IDs sort by time. The log outlives all that it names, so it has no foreign key.
CREATE TABLE audit_events (
    id     TEXT PRIMARY KEY,
    org_id TEXT NOT NULL,
    at     BIGINT NOT NULL,
    actor  TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    body   BYTEA NOT NULL
);
CREATE INDEX audit_events_org ON audit_events (org_id, id);
CREATE INDEX audit_events_target ON audit_events (org_id, target, id);

CREATE TABLE sessions (
    id         TEXT PRIMARY KEY, -- a hash of the cookie
    user_id    TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_user ON sessions (user_id);
CREATE INDEX sessions_expiry ON sessions (expires_at);

-- Sign-in links, and OAuth authorization codes.
CREATE TABLE tickets (
    id         TEXT PRIMARY KEY, -- a hash of the secret
    user_id    TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL,
    body       BYTEA NOT NULL
);
CREATE INDEX tickets_user ON tickets (user_id);

CREATE TABLE signin_failures (
    id         TEXT PRIMARY KEY, -- a keyed hash of an account's name, an address or a device
    failures   INTEGER NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX signin_failures_expiry ON signin_failures (expires_at);

-- A copy of each workspace's labels.
CREATE TABLE workspace_tags (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    org_id       TEXT NOT NULL,
    name         TEXT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name)
);
CREATE INDEX workspace_tags_name ON workspace_tags (org_id, name, value, workspace_id);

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

-- The runs that have a run task to call, or to give up on. The rest is in the run.
CREATE TABLE task_timers (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    due_at BIGINT NOT NULL
);
CREATE INDEX task_timers_due ON task_timers (due_at);

-- The default pool has the ID '' and no row, so nothing refers to pools by a foreign key.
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

CREATE TABLE workers (
    pool_id  TEXT NOT NULL,
    name     TEXT NOT NULL,
    token_id TEXT NOT NULL,
    version  TEXT NOT NULL,
    slots    BIGINT NOT NULL,
    seen_at  BIGINT NOT NULL,
    PRIMARY KEY (pool_id, name)
);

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
