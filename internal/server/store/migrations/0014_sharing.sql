-- +goose Up

-- A job's kind of work and its project, as in 'apply/prj-1'. Slots are shared out among lanes.
ALTER TABLE jobs ADD COLUMN lane TEXT NOT NULL DEFAULT 'fetch/';
UPDATE jobs SET lane = CASE
    WHEN kind IN ('apply', 'migrate') THEN 'apply/'
    WHEN kind = 'replay' OR EXISTS (SELECT 1 FROM runs r WHERE r.id = subject_id AND r.operation = 'plan_only')
        THEN 'speculative/'
    ELSE 'plan/'
END || COALESCE((SELECT w.project_id FROM workspaces w WHERE w.id = workspace_id), '')
WHERE kind <> 'fetch';
-- Scheduled checks, of priority 2, are in no lane's queue.
CREATE INDEX jobs_lanes ON jobs (status, pool_id, lane, priority, queued_at) WHERE priority < 2;

ALTER TABLE jobs ADD COLUMN earlier_tries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN preempted BOOLEAN NOT NULL DEFAULT FALSE;

-- When a run was last followed. NULL unless it is one that ends when its stock CLI has gone.
ALTER TABLE runs ADD COLUMN followed_at BIGINT;
CREATE INDEX runs_followed ON runs (followed_at) WHERE followed_at IS NOT NULL;
