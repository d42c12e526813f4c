-- +goose Up

CREATE TABLE repositories (
    id        TEXT PRIMARY KEY REFERENCES documents (id) ON DELETE CASCADE,
    org_id    TEXT NOT NULL,
    source_id TEXT NOT NULL, -- empty while it follows nothing
    due_at    BIGINT,
    taken_by  TEXT NOT NULL -- cleared by a wake-up, so that whoever has taken it cannot put that off
);
CREATE INDEX repositories_due ON repositories (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX repositories_org ON repositories (org_id);
CREATE INDEX repositories_source ON repositories (source_id);
