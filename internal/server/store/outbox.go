package store

import (
	"time"

	"furrow/internal/core/notify"
)

// MessageType says which sender takes a message.
type MessageType string

// NotificationMessage is an event for a Notification document.
const NotificationMessage MessageType = "notification"

// Message is something in the outbox, on its way to one receiver.
type Message struct {
	ID string `json:"id"`
	// Type, OrgID and ReceiverID are plain columns. Each receiver gets its messages one at a time, in order.
	Type       MessageType `json:"-"`
	OrgID      string      `json:"-"`
	ReceiverID string      `json:"-"`

	Attempts  int    `json:"attempts,omitempty"`
	LastError string `json:"lastError,omitempty"`
	// GivenUp messages are kept for people to see.
	GivenUp bool `json:"givenUp,omitempty"`

	// Each type has a field for its payload, and the others are nil.
	*Notice
}

// Notice is the payload of a NotificationMessage.
type Notice struct {
	NotificationID string       `json:"notificationID"`
	Event          notify.Event `json:"event"`
	// Unfiltered is set if the Notification was damaged when the event happened, so that nobody could tell whether
	// it wants the event. Labels are then those of the event's workspace, to tell that later.
	Unfiltered bool              `json:"unfiltered,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
}

const messageColumns = `id, type, org_id, receiver_id, body`

// messages has a placeholder, which is given up, for each message that is damaged.
func (tx *Tx) messages(query string, args ...any) ([]*Message, error) {
	return collect(tx, func(rows *resultRows) (*Message, error) {
		var plain Message
		var body []byte
		if err := rows.Scan(&plain.ID, &plain.Type, &plain.OrgID, &plain.ReceiverID, &body); err != nil {
			return nil, err
		}
		m, err := unseal[Message](tx, plain.ID, body)
		if IsDamage(err) {
			plain.GivenUp = true
			tx.notePlaceholder(plain.ID, "")
			plain.LastError = tx.Damage(plain.ID).Error()
			return &plain, nil
		}
		if err != nil {
			return nil, err
		}
		m.Type = plain.Type
		m.OrgID = plain.OrgID
		m.ReceiverID = plain.ReceiverID
		return m, nil
	}, query, args...)
}

// AddMessage puts a message at the back of its receiver's queue.
func (tx *Tx) AddMessage(m *Message, due time.Time) error {
	tx.notify(TopicOutbox)
	const query = `INSERT INTO outbox (id, body, type, org_id, receiver_id, due_at, seq)
		VALUES ($1, $2, $3, $4, $5, $6, (SELECT COALESCE(MAX(seq), 0) + 1 FROM outbox WHERE receiver_id = $5))`
	return tx.save(query, m.ID, m, string(m.Type), m.OrgID, m.ReceiverID, due.UnixMilli())
}

// UpdateMessage stores a message that is to be tried again at due, unless it is given up.
// A message that has been deleted meanwhile stays deleted.
func (tx *Tx) UpdateMessage(m *Message, due time.Time) error {
	tx.notify(TopicOutbox)
	if m.GivenUp {
		due = time.Time{}
	}
	const query = `UPDATE outbox SET body = $2, due_at = $3 WHERE id = $1`
	return tx.save(query, m.ID, m, millis(due.Truncate(time.Millisecond)))
}

// TakeDueMessages returns the oldest message of each receiver, if it is due, and hides it from other servers
// until a time.
func (tx *Tx) TakeDueMessages(now, until time.Time) ([]*Message, error) {
	const oldest = `SELECT id FROM outbox WHERE receiver_id = o.receiver_id AND due_at IS NOT NULL
		ORDER BY seq, id LIMIT 1`
	due := `SELECT id FROM outbox o WHERE due_at <= $1 AND id = (` + oldest + `) LIMIT 100` + tx.skipLocked()
	query := `UPDATE outbox SET due_at = $2 WHERE id IN (` + due + `) RETURNING ` + messageColumns
	return tx.messages(query, now.UnixMilli(), until.UnixMilli())
}

// Deliveries reads a receiver's undelivered messages, newest first.
func (tx *Tx) Deliveries(receiverID string) ([]*Message, error) {
	return tx.messages(`SELECT `+messageColumns+` FROM outbox WHERE receiver_id = $1 ORDER BY seq DESC`, receiverID)
}

// GiveUpMessage stops trying a message, and leaves its body alone.
func (tx *Tx) GiveUpMessage(id string) error {
	tx.notify(TopicOutbox)
	return tx.exec(`UPDATE outbox SET due_at = NULL WHERE id = $1`, id)
}

// DeleteMessage deletes a message that has been delivered.
func (tx *Tx) DeleteMessage(id string) error {
	tx.notify(TopicOutbox)
	return tx.exec(`DELETE FROM outbox WHERE id = $1`, id)
}

// dropMessagesTo deletes the messages of a receiver that is being deleted.
func (tx *Tx) dropMessagesTo(receiverID string) error {
	return tx.exec(`DELETE FROM outbox WHERE receiver_id = $1`, receiverID)
}
