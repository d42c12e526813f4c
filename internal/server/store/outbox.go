package store

import (
	"time"

	"furrow/internal/core/notify"
)

// Delivery is an event on its way to one Notification.
type Delivery struct {
	ID             string       `json:"id"`
	NotificationID string       `json:"notificationID"`
	Event          notify.Event `json:"event"`
	Attempts       int          `json:"attempts,omitempty"`
	LastError      string       `json:"lastError,omitempty"`
	// GivenUp deliveries are kept for people to see.
	GivenUp bool `json:"givenUp,omitempty"`
	// Unfiltered is set if the Notification was damaged when the event happened, so that nobody could tell whether
	// it wants the event. Labels are then those of the event's workspace, to tell that later.
	Unfiltered bool              `json:"unfiltered,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
}

// SaveDelivery stores a delivery that is to be tried at due, unless it is given up.
func (tx *Tx) SaveDelivery(d *Delivery, due time.Time) error {
	tx.notify(TopicOutbox)
	if d.GivenUp {
		due = time.Time{}
	}
	return tx.save(`INSERT INTO outbox (id, body, notification_id, due_at, seq)
		VALUES ($1, $2, $3, $4, (SELECT COALESCE(MAX(seq), 0) + 1 FROM outbox WHERE notification_id = $3))
		ON CONFLICT (id) DO UPDATE SET body = $2, due_at = $4`, d.ID, d, d.NotificationID, millis(
		due.Truncate(time.Millisecond),
	))
}

// TakeDueDeliveries returns the oldest delivery of each Notification, if it is due, and hides it
// from other servers until a time. So each receiver gets its events one at a time, in order.
func (tx *Tx) TakeDueDeliveries(now, until time.Time) ([]*Delivery, error) {
	return listed(tx, tx.deliveryPlaceholder, `UPDATE outbox SET due_at = $2
		WHERE id IN (SELECT id FROM outbox o WHERE due_at <= $1
		AND id = (SELECT id FROM outbox WHERE notification_id = o.notification_id AND due_at IS NOT NULL ORDER BY seq, id LIMIT 1)
		LIMIT 100`+tx.skipLocked()+`) RETURNING id, body`, now.UnixMilli(), until.UnixMilli())
}

// Deliveries reads a Notification's undelivered events, newest first.
func (tx *Tx) Deliveries(notificationID string) ([]*Delivery, error) {
	const query = `SELECT id, body FROM outbox WHERE notification_id = $1 ORDER BY seq DESC`
	return listed(tx, tx.deliveryPlaceholder, query, notificationID)
}

// GiveUpDelivery stops trying a delivery, and leaves its body alone.
func (tx *Tx) GiveUpDelivery(id string) error {
	tx.notify(TopicOutbox)
	return tx.exec(`UPDATE outbox SET due_at = NULL WHERE id = $1`, id)
}

// DeleteDelivery deletes a delivery that has been made.
func (tx *Tx) DeleteDelivery(id string) error {
	tx.notify(TopicOutbox)
	return tx.exec(`DELETE FROM outbox WHERE id = $1`, id)
}
