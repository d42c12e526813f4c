package github

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	gh "github.com/google/go-github/v93/github"

	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// RenewAfter leaves a token at least half of the hour for which GitHub honours it.
const RenewAfter = 30 * time.Minute

// App is a GitHub App, as it is installed for a repository's owner.
type App struct {
	site         *url.URL
	installation int64
	now          func() time.Time
	// api signs in as the App itself, which can only ask for tokens and describe itself.
	api *gh.Client
}

// NewApp checks the App's settings, and sends nothing.
func NewApp(site *url.URL, settings repository.App, now func() time.Time) (*App, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(settings.PrivateKey))
	if err != nil {
		return nil, fault.New(fault.Invalid, "privateKey is not an RSA key in PEM; give the file that GitHub made")
	}
	installation, err := strconv.ParseInt(settings.InstallationID, 10, 64)
	if err != nil {
		return nil, fault.New(fault.Invalid, "installationID is not a number; it ends the URL of the installation's page")
	}
	prove := func(context.Context) (string, error) {
		// GitHub takes a claim of at most ten minutes, and its clock may be behind.
		proof, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer:    settings.ID,
			IssuedAt:  jwt.NewNumericDate(now().Add(-time.Minute)),
			ExpiresAt: jwt.NewNumericDate(now().Add(5 * time.Minute)),
		}).SignedString(key)
		if err != nil {
			return "", &forge.Error{Kind: forge.ErrRefused, Detail: "privateKey cannot sign: " + err.Error()}
		}
		return "Bearer " + proof, nil
	}
	api, err := newAPI(&rest.Transport{API: apiOf(site), Authorization: prove, Now: now})
	if err != nil {
		return nil, err
	}
	return &App{site: site, installation: installation, now: now, api: api}, nil
}

// FetchToken returns a new token that can only read code, since runs are given it.
func (a *App) FetchToken(ctx context.Context) (string, error) {
	return a.newToken(ctx, &gh.InstallationTokenOptions{
		Permissions: &gh.InstallationPermissions{Contents: new("read")},
	})
}

func (a *App) newToken(ctx context.Context, options *gh.InstallationTokenOptions) (string, error) {
	token, _, err := a.api.Apps.CreateInstallationToken(ctx, a.installation, options)
	if err != nil {
		return "", rest.Failure(err)
	}
	if token.GetToken() == "" {
		return "", rest.Malformed()
	}
	return token.GetToken(), nil
}

// login returns the name under which the App comments.
func (a *App) login(ctx context.Context) (string, error) {
	app, _, err := a.api.Apps.Get(ctx, "")
	if err != nil {
		return "", rest.Failure(err)
	}
	if app.GetSlug() == "" {
		return "", rest.Malformed()
	}
	return app.GetSlug() + "[bot]", nil
}

// Client returns a client that acts as the App, with tokens that open only that repository.
func (a *App) Client(owner, name string) (*Client, error) {
	tokens := &appTokens{app: a, repository: name}
	api, err := newAPI(&rest.Transport{
		API:           apiOf(a.site),
		Authorization: tokens.authorization,
		Rejected:      func() { tokens.rejected.Store(true) },
		Now:           a.now,
	})
	if err != nil {
		return nil, err
	}
	return &Client{api: api, owner: owner, name: name, app: a}, nil
}

// appTokens keeps the token for pull requests fresh. That token exists only in the server's memory.
type appTokens struct {
	app        *App
	repository string
	rejected   atomic.Bool

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (t *appTokens) authorization(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rejected.Load() || !t.app.now().Before(t.renewAt) {
		token, err := t.app.newToken(ctx, &gh.InstallationTokenOptions{
			Repositories: []string{t.repository},
			Permissions: &gh.InstallationPermissions{
				Contents: new("read"), Metadata: new("read"), PullRequests: new("write"), Statuses: new("write"),
			},
		})
		if err != nil {
			return "", asTokenFailure(err)
		}
		t.token, t.renewAt = token, t.app.now().Add(RenewAfter)
		t.rejected.Store(false)
	}
	return "Bearer " + t.token, nil
}

// asTokenFailure keeps a missing installation from being taken for a missing pull request or commit.
func asTokenFailure(err error) error {
	failure, ok := errors.AsType[*forge.Error](err)
	if !ok || !errors.Is(err, forge.ErrNotFound) && !errors.Is(err, forge.ErrRefused) {
		return err
	}
	return &forge.Error{Kind: forge.ErrRefused, Detail: "the GitHub App got no token: " + failure.Detail +
		"; check that it is installed for the repository, and may write pull requests and commit statuses"}
}
