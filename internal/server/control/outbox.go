package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/notify"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

const (
	// maxDeliveries, with the back-off, keeps trying for about half a day.
	maxDeliveries = 100
	// deliveryTime is how long one server has to try a delivery before another may.
	deliveryTime = time.Minute
)

// queueEvents stores the unit's events for delivery, in the transaction that caused them.
func (u *unit) queueEvents() error {
	if len(u.Events) == 0 {
		return nil
	}
	org, err := u.tx.Organization(u.ws.OrgID)
	if err != nil {
		return err
	}
	targets, err := u.tx.Documents(org.ID, protocol.KindNotification)
	if err != nil {
		return err
	}
	for _, event := range u.Events {
		event.Organization, event.Phase = org.Name, u.ws.Status.Phase
		for _, target := range targets {
			d := &store.Delivery{ID: ident.New("msg"), NotificationID: target.ID, Event: event}
			if u.tx.Damage(target.ID) != nil {
				d.Unfiltered, d.Labels = true, u.ws.Labels
			} else if !target.Spec.Notification.Wants(event.Type, u.ws.Name, u.ws.Labels) {
				continue
			}
			if err := u.tx.SaveDelivery(d, u.Now); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver tries the next event of each Notification.
func (s *Service) deliver(ctx context.Context) error {
	var due []*store.Delivery
	err := s.store.Update(ctx, func(tx *store.Tx) (err error) {
		due, err = tx.TakeDueDeliveries(s.Now(), s.Now().Add(deliveryTime))
		due = slices.DeleteFunc(due, func(d *store.Delivery) bool {
			if tx.Damage(d.ID) == nil {
				return false
			}
			// It would keep every later event from its receiver.
			err = errors.Join(err, tx.GiveUpDelivery(d.ID))
			return true
		})
		return err
	})
	if err != nil {
		return err
	}
	errs := make([]error, len(due))
	var sending sync.WaitGroup
	for i, d := range due {
		sending.Go(func() { errs[i] = s.recordDelivery(ctx, *d, s.send(ctx, d)) })
	}
	sending.Wait()
	return errors.Join(errs...)
}

func (s *Service) send(ctx context.Context, d *store.Delivery) error {
	var spec notify.Spec
	var signingKey string
	err := s.store.View(ctx, func(tx *store.Tx) error {
		target, err := tx.DocumentByID(d.NotificationID)
		if err != nil {
			return err
		}
		spec = *target.Spec.Notification
		url, err := secretValue(tx, target.OrgID, spec.URLFrom)
		if spec.URL = cmp.Or(url, spec.URL); err == nil {
			signingKey, err = secretValue(tx, target.OrgID, spec.SigningKey)
		}
		return err
	})
	if err != nil {
		return err
	}
	if d.Unfiltered && !spec.Wants(d.Event.Type, d.Event.Workspace, d.Labels) {
		return nil
	}
	return s.Notifier.Send(ctx, cmp.Or(spec.Type, notify.Webhook), spec.URL, signingKey, d.Event)
}

func secretValue(tx *store.Tx, orgID string, ref *workspace.SecretKey) (string, error) {
	if ref == nil {
		return "", nil
	}
	doc, err := tx.Document(orgID, protocol.KindSecret, ref.Secret)
	if err != nil {
		return "", named(err, "Secret %q", ref.Secret)
	}
	if value := doc.Spec.Secret.Data[ref.Key]; value != "" {
		return value, nil
	}
	return "", fault.New(fault.Invalid, "the Secret %s has no key %s", ref.Secret, ref.Key)
}

func (s *Service) recordDelivery(ctx context.Context, d store.Delivery, failure error) error {
	if store.IsDamage(failure) {
		// The receiver was not tried, so this is no attempt, and the event waits for the mending.
		d.LastError = failure.Error()
		return s.store.Update(ctx, func(tx *store.Tx) error { return tx.SaveDelivery(&d, s.Now().Add(damageRetry)) })
	}
	if failure != nil {
		d.Attempts++
		d.LastError, d.GivenUp = failure.Error(), d.Attempts >= maxDeliveries
		s.Log.Warn("a notification was not delivered", "event", d.Event.ID, "attempt", d.Attempts, "error", failure)
	}
	// A delivery that was made must be recorded even during a shutdown, or it would be made twice.
	return s.store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if target, err := optional(tx.DocumentByID(d.NotificationID)); failure == nil || target == nil {
			return cmp.Or(err, tx.DeleteDelivery(d.ID))
		}
		return tx.SaveDelivery(&d, s.Now().Add(reconcile.Backoff(d.ID, d.Attempts)))
	})
}
