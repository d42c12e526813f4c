// Package sso asks an OpenID Connect provider who someone is.
package sso

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
)

// Config is what an operator can set. Without an Issuer, single sign-on is off.
type Config struct {
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for besides openid. The default is profile, email, and groups if the provider has it.
	Scopes []string
	// NameClaim defaults to preferred_username, and GroupsClaim to groups.
	NameClaim, GroupsClaim string
	// AllowedGroups, if there are any, are those whose members alone may sign in.
	AllowedGroups []string
}

// Validate refuses settings that cannot work. It does not contact the provider.
func (c Config) Validate() error {
	if c.Issuer == "" {
		if c.ClientID+c.ClientSecret+c.NameClaim+c.GroupsClaim != "" || len(c.Scopes)+len(c.AllowedGroups) > 0 {
			return errors.New("the --oidc-* settings need --oidc-issuer")
		}
		return nil
	}
	u, err := url.Parse(c.Issuer)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" ||
		u.Scheme != "https" && (u.Scheme != "http" || !onLoopback(u)) {
		return errors.New("--oidc-issuer must look like https://HOST[/PATH], exactly as the provider names itself")
	}
	if c.ClientID == "" {
		return errors.New("--oidc-issuer needs --oidc-client-id")
	}
	return nil
}

func onLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

const (
	// timeout bounds each request to the provider.
	timeout = 10 * time.Second
	// rediscoverAfter lets a provider move its endpoints without a restart here.
	rediscoverAfter = time.Hour
)

// Provider is one OpenID Connect provider. It is first contacted when someone signs in, so that
// a server starts while it is down.
type Provider struct {
	Config
	client *http.Client
	known  atomic.Pointer[discovery]
}

type discovery struct {
	*oidc.Provider
	at time.Time
}

// New returns the provider, or nil if single sign-on is off.
func New(cfg Config) *Provider {
	if cfg.Issuer == "" {
		return nil
	}
	return &Provider{Config: cfg, client: &http.Client{Timeout: timeout}}
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if d := p.known.Load(); d != nil && time.Since(d.at) < rediscoverAfter {
		return d.Provider, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer)
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", p.Issuer, err)
	}
	p.known.Store(&discovery{found, time.Now()})
	return found, nil
}

// Attempt is one browser's way to the provider and back. Any server can finish it.
type Attempt struct {
	// Secret is random, and kept by that browser alone. State, nonce and PKCE verifier derive from it.
	Secret string
	// RedirectURI is where the provider sends the browser back to.
	RedirectURI string
	// WithoutGroups is set for a second try, after ErrGroupsScope.
	WithoutGroups bool
}

// ErrGroupsScope means that the provider may have refused the scope "groups", which only Furrow had chosen to ask for.
// Keycloak lists the scopes of all its clients, and refuses those that are not assigned to this one.
var ErrGroupsScope = errors.New("the identity provider refused the scope groups")

func (a Attempt) state() string    { return ident.Hash("state " + a.Secret) }
func (a Attempt) nonce() string    { return ident.Hash("nonce " + a.Secret) }
func (a Attempt) verifier() string { return ident.Hash("verifier " + a.Secret) }

func (p *Provider) oauth(found *oidc.Provider, a Attempt) *oauth2.Config {
	scopes := p.Scopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email"}
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		// Some providers give groups only when asked, and others refuse a scope that they do not know.
		if !a.WithoutGroups && found.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID:     p.ClientID,
		ClientSecret: p.ClientSecret,
		Endpoint:     found.Endpoint(),
		RedirectURL:  a.RedirectURI,
		Scopes:       scopes,
	}
}

// Begin returns the address at which the browser signs in.
func (p *Provider) Begin(ctx context.Context, a Attempt) (string, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return p.oauth(found, a).AuthCodeURL(a.state(), oidc.Nonce(a.nonce()), oauth2.S256ChallengeOption(a.verifier())), nil
}

// explainRefusal reads the provider's error. guessed says that the scope "groups" was Furrow's own choice.
func explainRefusal(answer url.Values, guessed bool) error {
	advice := ""
	if answer.Get("error") == "invalid_scope" {
		if guessed {
			return ErrGroupsScope
		}
		advice = "; the server's --oidc-scopes must name only scopes that its client may use"
	}
	reason := cmp.Or(answer.Get("error_description"), answer.Get("error"))
	return fault.New(fault.Unauthenticated, "the identity provider refused: %.200q%s", reason, advice)
}

// Finish reads the query with which the browser has come back, and returns who signed in.
// Any error but a fault.Error is meant for the operator's log, and contains no secret.
func (p *Provider) Finish(ctx context.Context, a Attempt, answer url.Values) (signin.Identity, error) {
	var none signin.Identity
	if a.Secret == "" || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(a.state())) != 1 {
		return none, fault.New(fault.Unauthenticated,
			"this single sign-on was not begun in this browser, or took too long; try again")
	}
	found, err := p.discover(ctx)
	if err != nil {
		return none, err
	}
	if answer.Get("error") != "" {
		guessed := len(p.Scopes) == 0 && slices.Contains(p.oauth(found, a).Scopes, "groups")
		return none, explainRefusal(answer, guessed)
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := p.oauth(found, a).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(a.verifier()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may quote the code or the client's secret.
		return none, fmt.Errorf(
			"redeem the code: the provider answered %s, %.60q; check the client's ID, secret and redirect URI",
			refusal.Response.Status, refusal.ErrorCode,
		)
	} else if err != nil {
		return none, fmt.Errorf("redeem the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return none, fmt.Errorf("verify the ID token: %w", err)
	}
	if token.Nonce != a.nonce() || token.Subject == "" {
		return none, errors.New("the ID token has the wrong nonce, or no subject")
	}
	return p.identify(ctx, found, token, tokens)
}
