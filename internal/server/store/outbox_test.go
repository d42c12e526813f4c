package store

import (
	"errors"
	"path/filepath"
	"testing"

	"furrow/internal/core/notify"
	"furrow/internal/protocol"
	"furrow/internal/server/seal"
	"furrow/internal/testenv"
)

func TestTheUndeliveredEventsOfAReleaseAreStillDue(t *testing.T) {
	file, url := filepath.Join(t.TempDir(), "furrow.db"), testenv.Postgres(t)
	ring, err := unpackRelease("testdata/releases/schema-9", file)
	if err != nil {
		t.Fatal(err)
	}
	old, err := connect(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	const body = `{"id":"msg-old","notificationID":"doc-old","event":{"id":"event-1"},"attempts":2}`
	fixture{Store: old, t: t}.do(func(tx *Tx) error {
		return errors.Join(
			tx.exec(`INSERT INTO documents (id, body, org_id, kind, name, apply_set, default_for)
				SELECT 'doc-old', body, org_id, 'Notification', 'old', '', '' FROM workspaces WHERE name = 'app'`),
			tx.exec(`INSERT INTO outbox (id, notification_id, seq, due_at, body) VALUES ('msg-old', 'doc-old', 1, 1, $1)`,
				ring.Newest().Seal("msg-old", []byte(body))),
		)
	})
	if err := errors.Join(old.Close(), copyUnmigrated(t, file, url)); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{file, url} {
		s, err := Open(t.Context(), address, func(bool) (*seal.Ring, error) { return ring, nil })
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		f := fixture{Store: s, t: t}
		org := get(f, func(tx *Tx) (Organization, error) { return tx.OrganizationByName("default") })
		m := get(f, func(tx *Tx) (*Message, error) { return first(tx.TakeDueMessages(now, now)) })
		f.want("the message", []any{m.Type, m.OrgID, m.ReceiverID, m.NotificationID, m.Event.ID, m.Attempts},
			[]any{NotificationMessage, org.ID, "doc-old", "doc-old", "event-1", 2})
	}
}

func TestAMessageGoesWithItsDocumentAndStaysGone(t *testing.T) {
	eachStore(t, func(f fixture) {
		doc := &Document{ID: "doc", OrgID: f.orgID, Kind: protocol.KindNotification}
		notice := &Notice{NotificationID: doc.ID, Event: notify.Event{ID: "event-1"}}
		m := &Message{ID: "msg", Type: NotificationMessage, OrgID: f.orgID, ReceiverID: doc.ID, Notice: notice}
		waiting := func(tx *Tx) ([]*Message, error) { return tx.Deliveries(doc.ID) }
		f.do(func(tx *Tx) error { return errors.Join(tx.SaveDocument(doc), tx.AddMessage(m, now)) })
		f.want("the messages before", len(get(f, waiting)), 1)
		f.do(func(tx *Tx) error { return errors.Join(tx.DeleteDocument(doc.ID), tx.UpdateMessage(m, now)) })
		f.want("the messages after", len(get(f, waiting)), 0)
	})
}
