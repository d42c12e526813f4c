package repositories

import (
	"context"
	"fmt"

	"furrow/internal/core/repository"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// readSecret returns the content of a Secret that a Repository names.
func readSecret(tx *store.Tx, orgID, name string) (map[string]string, error) {
	doc, err := usecase.Optional(tx.Document(orgID, protocol.KindSecret, name))
	if err != nil {
		return nil, asObstacle(workspace.ReasonInvalidSecret, fmt.Errorf("read Secret %s: %w", name, err))
	}
	if doc == nil {
		return nil, obstacle{workspace.ReasonMissingSecret, "Secret " + name + " does not exist. Apply it."}
	}
	return doc.Spec.Secret.Data, nil
}

// checkSecrets makes sure that the Repository's Secrets can do their work, and keeps a GitHub App's token fresh.
func (t *turn) checkSecrets(ctx context.Context) error {
	spec := t.spec()
	credentials, err := usecase.View(ctx, t.Env, func(tx *store.Tx) (map[string]string, error) {
		if _, err := webhookSecret(tx, t.doc); err != nil || spec.Secret == "" {
			return nil, err
		}
		data, err := readSecret(tx, t.doc.OrgID, spec.Secret)
		if err != nil {
			return nil, err
		}
		return data, asObstacle(workspace.ReasonInvalidSecret, spec.CheckSecret(data))
	})
	if err != nil {
		return err
	}
	token := repository.AppToken{}
	if app, isApp := repository.AppIn(credentials); isApp {
		token, err = t.freshToken(ctx, app)
		if err != nil {
			return err
		}
	}
	if token.Value == t.doc.Progress.AppToken.Value && token.RenewAt.Equal(t.doc.Progress.AppToken.RenewAt) {
		return nil
	}
	return t.change(ctx, func(tx *store.Tx, p *repository.Progress) error {
		p.AppToken = token
		// A fetch may have failed for want of the token.
		_, err := tx.PollSourcesIn(t.doc.OrgID, source.Repository(spec.Address().URL), t.Now())
		return err
	})
}
