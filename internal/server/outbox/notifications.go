package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Notify queues a workspace's event for a Notification document, if that wants it.
func Notify(tx *store.Tx, target *store.Document, ws *workspace.Workspace, event notify.Event, now time.Time) error {
	notice := &store.Notice{NotificationID: target.ID, Event: event}
	if tx.Damage(target.ID) != nil {
		notice.Unfiltered = true
		notice.Labels = ws.Labels
	} else if !target.Spec.Notification.Wants(event.Type, ws.Name, ws.Labels) {
		return nil
	}
	return tx.AddMessage(&store.Message{
		ID:         ident.New("msg"),
		Type:       store.NotificationMessage,
		OrgID:      target.OrgID,
		ReceiverID: target.ID,
		Notice:     notice,
	}, now)
}

// endpoint is a Notification with its secrets filled in.
type endpoint struct {
	notify.Spec
	signingKey string
}

func (s *Service) sendNotification(ctx context.Context, m *store.Message) error {
	notice := m.Notice
	if notice == nil {
		return errors.New("the message has no event")
	}
	to, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*endpoint, error) {
		return findEndpoint(tx, notice.NotificationID)
	})
	if err != nil || to == nil {
		return err
	}
	if notice.Unfiltered && !to.Wants(notice.Event.Type, notice.Event.Workspace, notice.Labels) {
		return nil
	}
	return s.Notifier.Send(ctx, cmp.Or(to.Type, notify.Webhook), to.URL, to.signingKey, notice.Event)
}

// findEndpoint returns nil if the Notification has been deleted.
func findEndpoint(tx *store.Tx, notificationID string) (*endpoint, error) {
	doc, err := usecase.Optional(tx.DocumentByID(notificationID))
	if err != nil {
		return nil, fmt.Errorf("read the Notification: %w", err)
	}
	if doc == nil {
		return nil, nil
	}
	to := &endpoint{Spec: *doc.Spec.Notification}
	url, err := SecretValue(tx, doc.OrgID, to.URLFrom)
	if err != nil {
		return nil, err
	}
	to.URL = cmp.Or(url, to.URL)
	to.signingKey, err = SecretValue(tx, doc.OrgID, to.SigningKey)
	return to, err
}

// SecretValue returns the value of a Secret's key, or "" if ref is nil.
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
