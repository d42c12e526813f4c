-- +goose Up
-- The runs that have a run task to call, or to give up on. The rest is in the run.
CREATE TABLE task_timers (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    due_at BIGINT NOT NULL
);
CREATE INDEX task_timers_due ON task_timers (due_at);
