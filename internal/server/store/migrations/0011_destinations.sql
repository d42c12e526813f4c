-- +goose Up
-- The place that a workspace's state is being copied to. No other workspace may take it meanwhile.
ALTER TABLE workspaces ADD COLUMN state_destination TEXT;
CREATE INDEX workspaces_state_destination ON workspaces (state_destination) WHERE state_destination IS NOT NULL;
