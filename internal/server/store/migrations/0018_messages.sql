-- +goose Up

-- The outbox takes messages of any type, whose receiver need not be a document. SQLite cannot drop a foreign key,
-- so the table is made again.
DROP INDEX outbox_due;
DROP INDEX outbox_notification;
ALTER TABLE outbox RENAME TO notification_outbox;

CREATE TABLE outbox (
    id          TEXT PRIMARY KEY,
    type        TEXT NOT NULL,
    org_id      TEXT NOT NULL,
    receiver_id TEXT NOT NULL,
    seq         BIGINT NOT NULL,
    due_at      BIGINT, -- NULL once it has run out of retries
    body        BYTEA NOT NULL
);
CREATE INDEX outbox_due ON outbox (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_receiver ON outbox (receiver_id, seq);

INSERT INTO outbox (id, type, org_id, receiver_id, seq, due_at, body)
SELECT o.id, 'notification', d.org_id, d.id, o.seq, o.due_at, o.body
FROM notification_outbox o JOIN documents d ON d.id = o.notification_id;
DROP TABLE notification_outbox;
