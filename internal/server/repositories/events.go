package repositories

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// webhookSecret returns the secret of a Repository's webhook, or "" if it has none.
func webhookSecret(tx *store.Tx, doc *store.Document) (string, error) {
	key := doc.Spec.Repository.WebhookSecret
	if key == nil {
		return "", nil
	}
	data, err := readSecret(tx, doc.OrgID, key.Secret)
	if err != nil {
		return "", err
	}
	// A value that was read from a file often ends in a line break, which the host's form drops.
	secret := strings.TrimRight(data[key.Key], "\r\n")
	if secret == "" {
		message := "Secret " + key.Secret + " has no value for the key " + key.Key + "."
		return "", obstacle{workspace.ReasonMissingSecret, message}
	}
	return secret, nil
}

// Sender is the host of a Repository, which has proved that it has the webhook's secret.
type Sender struct {
	repository *store.Document
}

// Authenticate returns the sender of an event, if signedWith accepts the secret of the Repository's webhook.
// Anyone may ask, so a Repository that is missing, or has no webhook, is refused as a wrong signature is.
func (s *Service) Authenticate(ctx context.Context, org, name string, signedWith func(string) bool) (Sender, error) {
	var doc *store.Document
	secret, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (string, error) {
		found, err := tx.OrganizationByName(org)
		if err != nil {
			return "", err
		}
		doc, err = tx.Document(found.ID, protocol.KindRepository, name)
		if err != nil {
			return "", err
		}
		return webhookSecret(tx, doc)
	})
	_, blocked := errors.AsType[obstacle](err)
	if err != nil && !blocked && !errors.Is(err, store.ErrNotFound) && !store.IsDamage(err) {
		return Sender{}, fmt.Errorf("read the webhook's secret: %w", err)
	}
	if secret == "" || !signedWith(secret) {
		// Polling hides this mistake, so without a record it only makes Furrow seem slow.
		if doc != nil {
			s.Log.WarnContext(ctx, "refused a webhook whose signature is missing or wrong",
				"organization", org, "repository", name)
		}
		return Sender{}, fault.New(fault.Unauthenticated,
			"the webhook's signature is missing or wrong; give it the value that the Repository's webhookSecret names")
	}
	return Sender{doc}, nil
}

// Pushed polls, at once, the organization's sources in the sender's repository, and returns how many there are.
// A push says only when to look: what runs is what the worker then finds.
func (s *Service) Pushed(ctx context.Context, from Sender) (sources int, err error) {
	doc := from.repository
	err = s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		sources, err = tx.PollSourcesIn(doc.OrgID, source.Repository(doc.Spec.Repository.Address().URL), s.Now())
		return err
	})
	return sources, err
}
