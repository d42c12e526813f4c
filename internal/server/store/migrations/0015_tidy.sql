-- +goose Up
-- No query uses these.
DROP INDEX workspaces_unfilled;
DROP INDEX runs_unfilled;

ALTER TABLE tokens RENAME COLUMN role TO kind;
ALTER TABLE tokens RENAME COLUMN name TO description;
