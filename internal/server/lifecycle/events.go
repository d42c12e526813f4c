package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// queueEvents stores a workspace's events for delivery, in the transaction that caused them.
func queueEvents(tx *store.Tx, ws *workspace.Workspace, events []notify.Event, now time.Time) error {
	if len(events) == 0 {
		return nil
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return fmt.Errorf("read the organization: %w", err)
	}
	targets, err := tx.Documents(org.ID, protocol.KindNotification)
	if err != nil {
		return fmt.Errorf("read the Notifications: %w", err)
	}
	for _, event := range events {
		event.Organization = org.Name
		event.Phase = ws.Status.Phase
		for _, target := range targets {
			d := &store.Delivery{ID: ident.New("msg"), NotificationID: target.ID, Event: event}
			if tx.Damage(target.ID) != nil {
				// The Notification's filter cannot be read now, so it is applied when the message is sent.
				d.Unfiltered = true
				d.Labels = ws.Labels
			} else if !target.Spec.Notification.Wants(event.Type, ws.Name, ws.Labels) {
				continue
			}
			if err := tx.SaveDelivery(d, now); err != nil {
				return fmt.Errorf("queue a notification: %w", err)
			}
		}
	}
	return nil
}
