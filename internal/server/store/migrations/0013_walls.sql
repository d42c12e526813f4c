-- +goose Up
-- Who may use the default pool. The target is an organization, a project or a workspace, as kind says.
CREATE TABLE default_pool_loans (
    target_id TEXT NOT NULL,
    kind      TEXT NOT NULL,
    org_id    TEXT NOT NULL REFERENCES organizations (id),
    PRIMARY KEY (target_id, kind)
);
CREATE INDEX default_pool_loans_org ON default_pool_loans (org_id);

-- Every project could use it until now, and those that exist keep it.
INSERT INTO default_pool_loans (target_id, kind, org_id) SELECT id, 'project', org_id FROM projects;

-- Who has sent an archive's bytes, and so may name its digest in a spec.
CREATE TABLE archive_uploaders (
    org_id    TEXT NOT NULL,
    digest    TEXT NOT NULL,
    caller_id TEXT NOT NULL,
    PRIMARY KEY (org_id, digest, caller_id),
    FOREIGN KEY (org_id, digest) REFERENCES blobs (owner_id, name) ON DELETE CASCADE
);

-- Pinned sources outlived their last workspace, and kept its credentials.
DELETE FROM jobs WHERE kind = 'fetch' AND subject_id NOT IN (SELECT name FROM links WHERE kind = 'source');
DELETE FROM sources WHERE id NOT IN (SELECT name FROM links WHERE kind = 'source');

-- Each dependent is reconciled once, which records the outputs that it borrows under a grant.
UPDATE workspaces SET due_at = 1 WHERE id IN (SELECT workspace_id FROM links WHERE kind = 'workspace');
