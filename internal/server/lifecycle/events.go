package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/outbox"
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
			if err := outbox.Notify(tx, target, ws, event, now); err != nil {
				return fmt.Errorf("queue a notification: %w", err)
			}
		}
	}
	return nil
}
