package repositories

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
)

// renewAfter leaves a job at least half of the hour for which GitHub honours a token.
const renewAfter = 30 * time.Minute

// freshToken returns the App's stored token, or else a new one.
func (t *turn) freshToken(ctx context.Context, app repository.App) (repository.AppToken, error) {
	api := t.spec().GitHubAPI()
	wanted := t.Store.Fingerprint("app", fmt.Appendf(nil, "%q", []string{api, app.ID, app.InstallationID, app.PrivateKey}))
	stored := t.doc.Progress.AppToken
	if stored.For == wanted && t.Now().Before(stored.RenewAt) {
		return stored, nil
	}
	value, err := t.requestToken(ctx, api, app)
	if err != nil {
		message := "The GitHub App of Secret " + t.spec().Secret + " got no token: " + fault.Message(err)
		return stored, obstacle{workspace.ReasonInvalidSecret, message}
	}
	return repository.AppToken{Value: value, For: wanted, RenewAt: t.Now().UTC().Add(renewAfter)}, nil
}

// requestToken asks for a token that can only read code, since every run of the Repository's projects is given it.
func (s *Service) requestToken(ctx context.Context, api string, app repository.App) (string, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(app.PrivateKey))
	if err != nil {
		return "", fault.New(fault.Invalid, "privateKey is not an RSA key in PEM; give the file that GitHub made")
	}
	// GitHub takes a claim of at most ten minutes, and its clock may be behind.
	proof, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    app.ID,
		IssuedAt:  jwt.NewNumericDate(s.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(s.Now().Add(5 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return "", fmt.Errorf("sign the request: %w", err)
	}
	target := api + "/app/installations/" + url.PathEscape(app.InstallationID) + "/access_tokens"
	const readOnly = `{"permissions":{"contents":"read"}}`
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(readOnly))
	if err != nil {
		return "", fmt.Errorf("make the request: %w", err)
	}
	req.Header.Set("Authorization", "Bearer "+proof)
	req.Header.Set("Accept", "application/vnd.github+json")
	req.Header.Set("Content-Type", "application/json")
	status, body, err := s.Notifier.Call(req)
	if err != nil {
		return "", err
	}
	var answer struct {
		Token string `json:"token"`
	}
	if status != http.StatusCreated || json.Unmarshal(body, &answer) != nil || answer.Token == "" {
		return "", fault.New(fault.Invalid, "%s answered %d %s; check appID, installationID and privateKey, "+
			"and that the App may read contents", api, status, http.StatusText(status))
	}
	return answer.Token, nil
}
