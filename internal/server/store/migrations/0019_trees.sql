-- +goose Up

-- Code is stored by content. A blob of kind 'tree' names a tree, whose files and listings are blobs of kind 'object'.
-- Those of kind 'archive' are tar.gz files, which a server converts when it starts.
CREATE INDEX blobs_trees ON blobs (kind, owner_id, name) WHERE kind = 'tree';

-- An object that was in no tree when the sweep last looked.
CREATE TABLE unused_objects (
    org_id TEXT NOT NULL,
    name   TEXT NOT NULL,
    since  BIGINT NOT NULL,
    PRIMARY KEY (org_id, name)
);
