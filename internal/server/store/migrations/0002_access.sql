-- Users, projects, teams, grants and the audit log.

-- +goose Up
ALTER TABLE organizations ADD COLUMN email TEXT NOT NULL DEFAULT '';
ALTER TABLE organizations ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE organizations ADD COLUMN allow_force_delete BOOLEAN NOT NULL DEFAULT FALSE;
-- A deleted organization keeps its row, for the runs and states of its former workspaces.
ALTER TABLE organizations ADD COLUMN deleted BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE organizations SET created_at = COALESCE((SELECT MIN(created_at) FROM tokens), 0);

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

-- No foreign key: a removed workspace outlives its project.
ALTER TABLE workspaces ADD COLUMN project_id TEXT NOT NULL DEFAULT '';
CREATE INDEX workspaces_project ON workspaces (project_id, name);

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

-- role is now the kind of caller, and name the description.
ALTER TABLE tokens ADD COLUMN owner_id TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN created_by TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN created_by_id TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN sole BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE tokens ADD COLUMN expires_at BIGINT;
ALTER TABLE tokens ADD COLUMN last_used_at BIGINT;
CREATE INDEX tokens_owner ON tokens (owner_id);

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

-- What exists gets its default project, its owners, and the user admin.
INSERT INTO users (id, name, email, site_admin, disabled, password_hash, created_at)
    SELECT 'user-admin', 'admin', '', TRUE, FALSE, '', created_at FROM organizations ORDER BY created_at LIMIT 1;
INSERT INTO projects (id, org_id, name, description, created_at)
    SELECT 'prj-' || substr(id, 5), id, 'Default Project', '', created_at FROM organizations;
INSERT INTO teams (id, org_id, name, secret, created_at)
    SELECT 'team-' || substr(id, 5), id, 'owners', FALSE, created_at FROM organizations;
INSERT INTO memberships (id, org_id, user_id, by_oidc) SELECT 'ou-' || substr(id, 5), id, 'user-admin', FALSE FROM organizations;
INSERT INTO team_members (team_id, user_id, by_oidc) SELECT id, 'user-admin', FALSE FROM teams;
UPDATE workspaces SET project_id = 'prj-' || substr(org_id, 5);
UPDATE tokens SET role = 'user', owner_id = 'user-admin' WHERE role = 'admin';
