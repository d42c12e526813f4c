-- +goose Up

-- Both tables are worked on in turns, which store/turns.go describes.

CREATE TABLE forge_watches (
    id            TEXT PRIMARY KEY,
    org_id        TEXT NOT NULL,
    repository_id TEXT NOT NULL UNIQUE REFERENCES documents (id) ON DELETE CASCADE,
    paused_until  BIGINT NOT NULL DEFAULT 0, -- the end of the forge's rate limit
    asked         BIGINT NOT NULL DEFAULT 1,
    due_at        BIGINT,
    taken_by      TEXT NOT NULL DEFAULT '',
    taken_until   BIGINT NOT NULL DEFAULT 0,
    body          BYTEA NOT NULL
);
CREATE INDEX forge_watches_due ON forge_watches (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX forge_watches_org ON forge_watches (org_id);

-- A row outlives its Repository, so that its preview is canceled, and runs still link to it.
CREATE TABLE pull_requests (
    id            TEXT PRIMARY KEY,
    org_id        TEXT NOT NULL,
    repository_id TEXT NOT NULL,
    number        BIGINT NOT NULL,
    phase         TEXT NOT NULL,
    branch_id     TEXT NOT NULL DEFAULT '', -- the source of the base branch
    source_id     TEXT NOT NULL DEFAULT '', -- the source of the merge, while it is fetched
    allowed_head  TEXT NOT NULL DEFAULT '', -- the commit that a user of Furrow has allowed
    allowed_by    TEXT NOT NULL DEFAULT '',
    asked         BIGINT NOT NULL DEFAULT 1,
    due_at        BIGINT,
    taken_by      TEXT NOT NULL DEFAULT '',
    taken_until   BIGINT NOT NULL DEFAULT 0,
    body          BYTEA NOT NULL
);
CREATE INDEX pull_requests_due ON pull_requests (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX pull_requests_org ON pull_requests (org_id, phase);
CREATE INDEX pull_requests_active ON pull_requests (repository_id, number) WHERE phase <> 'done';
CREATE INDEX pull_requests_branch ON pull_requests (branch_id);
CREATE INDEX pull_requests_source ON pull_requests (source_id);

CREATE TABLE pull_request_runs (
    run_id          TEXT NOT NULL,
    pull_request_id TEXT NOT NULL REFERENCES pull_requests (id) ON DELETE CASCADE,
    PRIMARY KEY (run_id, pull_request_id)
);
CREATE INDEX pull_request_runs_pull_request ON pull_request_runs (pull_request_id);
