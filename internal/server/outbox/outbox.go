// Package outbox sends the messages that transactions have queued, and retries those that fail.
//
// A new type of message needs a store.MessageType with its payload, and a sender in New.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// MaxDeliveries is how often a message is tried. With the back-off, that takes about half a day.
	MaxDeliveries = 100
	// deliveryTime is how long one server has to try a message before another may.
	deliveryTime = time.Minute
)

// A sender makes one attempt at a message of its type. It returns nil if the message is delivered or no longer wanted.
type sender func(context.Context, *store.Message) error

// Service delivers the outbox.
type Service struct {
	*usecase.Env
	senders map[store.MessageType]sender
}

// New returns the service.
func New(env *usecase.Env) *Service {
	s := &Service{Env: env}
	s.senders = map[store.MessageType]sender{
		store.NotificationMessage: s.sendNotification,
	}
	return s
}

// Deliver tries the next message of each receiver.
func (s *Service) Deliver(ctx context.Context) error {
	var due []*store.Message
	err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		due, err = takeDue(tx, s.Now())
		return err
	})
	if err != nil {
		return fmt.Errorf("take the due messages: %w", err)
	}
	errs := make([]error, len(due))
	var sending sync.WaitGroup
	for i, m := range due {
		sending.Go(func() { errs[i] = s.recordAttempt(ctx, m, s.send(ctx, m)) })
	}
	sending.Wait()
	return errors.Join(errs...)
}

// takeDue gives up damaged messages, since each would keep all later ones from its receiver.
func takeDue(tx *store.Tx, now time.Time) ([]*store.Message, error) {
	taken, err := tx.TakeDueMessages(now, now.Add(deliveryTime))
	if err != nil {
		return nil, err
	}
	var intact []*store.Message
	for _, m := range taken {
		if tx.Damage(m.ID) == nil {
			intact = append(intact, m)
			continue
		}
		if err := tx.GiveUpMessage(m.ID); err != nil {
			return nil, err
		}
	}
	return intact, nil
}

func (s *Service) send(ctx context.Context, m *store.Message) error {
	send := s.senders[m.Type]
	if send == nil {
		return fmt.Errorf("this server cannot send a message of type %q", m.Type)
	}
	return send(ctx, m)
}

// recordAttempt deletes a message that was delivered, and otherwise sets the time of its next attempt.
func (s *Service) recordAttempt(ctx context.Context, m *store.Message, failure error) error {
	// A delivery that was made must be recorded even during a shutdown, or it would be made twice.
	ctx = context.WithoutCancel(ctx)
	if failure == nil {
		return s.Store.Update(ctx, func(tx *store.Tx) error { return tx.DeleteMessage(m.ID) })
	}
	m.LastError = fault.Message(failure)
	// After damage the receiver was not tried, so that is no attempt, and the message waits for the mending.
	wait := usecase.DamageRetry
	if !store.IsDamage(failure) {
		m.Attempts++
		m.GivenUp = m.Attempts >= MaxDeliveries
		wait = reconcile.Backoff(m.ID, m.Attempts)
		s.Log.Warn("a "+string(m.Type)+" was not delivered", "message", m.ID, "attempt", m.Attempts, "error", failure)
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error { return tx.UpdateMessage(m, s.Now().Add(wait)) })
}
