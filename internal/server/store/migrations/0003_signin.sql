-- Browser sessions, secrets that work once, and counts of failed sign-ins.

-- +goose Up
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
