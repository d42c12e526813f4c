-- +goose Up

-- Until now, all that an organization owned was an archive of code.
ALTER TABLE blobs ADD COLUMN kind TEXT NOT NULL DEFAULT '';
UPDATE blobs SET kind = 'archive' WHERE owner_id IN (SELECT id FROM organizations);
CREATE INDEX blobs_archives ON blobs (kind, owner_id, name) WHERE kind = 'archive';

-- If a blob has a content_id, its bytes are in blob_chunks, and its data holds only their number.
ALTER TABLE blobs ADD COLUMN content_id TEXT NOT NULL DEFAULT '';

-- Chunks are written before their blob exists. Until it does, owner_id and name are NULL.
CREATE TABLE blob_contents (
    id         TEXT PRIMARY KEY,
    owner_id   TEXT,
    name       TEXT,
    written_at BIGINT NOT NULL,
    FOREIGN KEY (owner_id, name) REFERENCES blobs (owner_id, name) ON DELETE CASCADE
);
CREATE INDEX blob_contents_blob ON blob_contents (owner_id, name);

CREATE TABLE blob_chunks (
    content_id TEXT NOT NULL REFERENCES blob_contents (id) ON DELETE CASCADE,
    seq        BIGINT NOT NULL,
    data       BYTEA NOT NULL,
    PRIMARY KEY (content_id, seq)
);
