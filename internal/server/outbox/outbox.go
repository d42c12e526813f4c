package outbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// MaxDeliveries, with the back-off, keeps trying for about half a day.
	MaxDeliveries = 100
	// deliveryTime is how long one server has to try a delivery before another may.
	deliveryTime = time.Minute
)

// Deliver tries the next event of each Notification.
func (s *Service) Deliver(ctx context.Context) error {
	var due []*store.Delivery
	err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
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
	err := s.Store.View(ctx, func(tx *store.Tx) error {
		target, err := tx.DocumentByID(d.NotificationID)
		if err != nil {
			return err
		}
		spec = *target.Spec.Notification
		url, err := SecretValue(tx, target.OrgID, spec.URLFrom)
		spec.URL = cmp.Or(url, spec.URL)
		if err == nil {
			signingKey, err = SecretValue(tx, target.OrgID, spec.SigningKey)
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

func SecretValue(tx *store.Tx, orgID string, ref *workspace.SecretKey) (string, error) {
	if ref == nil {
		return "", nil
	}
	doc, err := tx.Document(orgID, protocol.KindSecret, ref.Secret)
	if err != nil {
		return "", authz.NameNotFound(err, "Secret %q", ref.Secret)
	}
	if value := doc.Spec.Secret.Data[ref.Key]; value != "" {
		return value, nil
	}
	return "", fault.New(fault.Invalid, "the Secret %s has no key %s", ref.Secret, ref.Key)
}

func (s *Service) recordDelivery(ctx context.Context, d store.Delivery, failure error) error {
	if store.IsDamage(failure) {
		// The receiver was not tried, so this is no attempt, and the event waits for the mending.
		d.LastError = fault.Message(failure)
		return s.Store.Update(ctx, func(tx *store.Tx) error { return tx.SaveDelivery(&d, s.Now().Add(usecase.DamageRetry)) })
	}
	if failure != nil {
		d.Attempts++
		d.LastError = fault.Message(failure)
		d.GivenUp = d.Attempts >= MaxDeliveries
		s.Log.Warn("a notification was not delivered", "event", d.Event.ID, "attempt", d.Attempts, "error", failure)
	}
	// A delivery that was made must be recorded even during a shutdown, or it would be made twice.
	return s.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if target, err := usecase.Optional(tx.DocumentByID(d.NotificationID)); failure == nil || target == nil {
			if err != nil {
				return err
			}
			return tx.DeleteDelivery(d.ID)
		}
		return tx.SaveDelivery(&d, s.Now().Add(reconcile.Backoff(d.ID, d.Attempts)))
	})
}
