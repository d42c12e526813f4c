package lifecycle

import (
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// queueEvents stores the unit's events for delivery, in the transaction that caused them.
func (wtx *WorkspaceTx) queueEvents() error {
	if len(wtx.Events) == 0 {
		return nil
	}
	org, err := wtx.Tx.Organization(wtx.Workspace.OrgID)
	if err != nil {
		return err
	}
	targets, err := wtx.Tx.Documents(org.ID, protocol.KindNotification)
	if err != nil {
		return err
	}
	for _, event := range wtx.Events {
		event.Organization = org.Name
		event.Phase = wtx.Workspace.Status.Phase
		for _, target := range targets {
			d := &store.Delivery{ID: ident.New("msg"), NotificationID: target.ID, Event: event}
			if wtx.Tx.Damage(target.ID) != nil {
				d.Unfiltered = true
				d.Labels = wtx.Workspace.Labels
			} else if !target.Spec.Notification.Wants(event.Type, wtx.Workspace.Name, wtx.Workspace.Labels) {
				continue
			}
			if err := wtx.Tx.SaveDelivery(d, wtx.Now); err != nil {
				return err
			}
		}
	}
	return nil
}
