package repositories

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
	"furrow/internal/forge"
	"furrow/internal/forge/connect"
	"furrow/internal/forge/github"
)

// freshToken returns the App's stored token for fetching, or else a new one.
func (t *turn) freshToken(ctx context.Context, app repository.App) (repository.AppToken, error) {
	identity := []string{t.spec().URL, app.ID, app.InstallationID, app.PrivateKey}
	wanted := t.Store.Fingerprint("app", fmt.Appendf(nil, "%q", identity))
	stored := t.doc.Progress.AppToken
	if stored.For == wanted && t.Now().Before(stored.RenewAt) {
		return stored, nil
	}
	value, err := t.requestToken(ctx, app)
	if err != nil {
		message := "The GitHub App of Secret " + t.spec().Secret + " got no token: " + fault.Message(err)
		if errors.Is(err, forge.ErrRefused) || errors.Is(err, forge.ErrNotFound) {
			message += "; check appID, installationID and privateKey, and that the App may read contents"
		}
		return stored, obstacle{workspace.ReasonInvalidSecret, message}
	}
	return repository.AppToken{Value: value, For: wanted, RenewAt: t.Now().UTC().Add(github.RenewAfter)}, nil
}

func (t *turn) requestToken(ctx context.Context, settings repository.App) (string, error) {
	app, err := connect.App(t.spec(), settings, t.Now)
	if err != nil {
		return "", err
	}
	return app.FetchToken(ctx)
}
