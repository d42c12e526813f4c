-- +goose Up

CREATE TABLE previews (
    id         TEXT PRIMARY KEY,
    org_id     TEXT NOT NULL,
    creator_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    is_open    BOOLEAN NOT NULL,
    due_at     BIGINT NOT NULL, -- once it has ended, when it is to be deleted
    body       BYTEA NOT NULL
);
CREATE INDEX previews_due ON previews (due_at);
CREATE INDEX previews_open ON previews (creator_id) WHERE is_open = TRUE;
CREATE INDEX previews_org ON previews (org_id, created_at, id);

-- The runs, stand-ins and sources of a preview, by their IDs.
CREATE TABLE preview_parts (
    preview_id TEXT NOT NULL REFERENCES previews (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    PRIMARY KEY (preview_id, kind, name)
);
CREATE INDEX preview_parts_named ON preview_parts (kind, name);
