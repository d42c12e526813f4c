-- +goose Up
-- Tells this database from every other, its own copies included. A restore leaves the row out, and a server makes it.
CREATE TABLE identity (
    singleton   INTEGER PRIMARY KEY,
    id          TEXT NOT NULL,
    -- NULL unless the database began as a copy of another.
    restored_at BIGINT,
    -- Servers raise this as they run, so an earlier copy of the database has a lower count.
    ticks       BIGINT NOT NULL,
    ticked_at   BIGINT NOT NULL
);

-- Workers that take no jobs for want of room. Each repeats its report for as long as that lasts.
CREATE TABLE full_disks (
    pool_id     TEXT NOT NULL,
    worker      TEXT NOT NULL,
    reported_at BIGINT NOT NULL,
    PRIMARY KEY (pool_id, worker)
);
