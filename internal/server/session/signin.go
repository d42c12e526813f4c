package session

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/server/account"
	"furrow/internal/server/sso"
)

// SSOCallbackPath is the redirect URI that the identity provider must know, below the server's URL.
const SSOCallbackPath = "/login/sso/callback"

// ssoLife is how long someone may take at the identity provider.
const ssoLife = 15 * time.Minute

func (g *Guard) visit(r *http.Request) account.Visit {
	return account.Visit{Address: g.address(r), Session: g.cookie(r, sessionCookie), Device: g.cookie(r, deviceCookie)}
}

// setSession gives the browser its session.
func (g *Guard) setSession(w http.ResponseWriter, r *http.Request, s account.Session) {
	g.setCookie(w, r, sessionCookie, s.Secret, s.Life)
	if s.Device != "" {
		g.setCookie(w, r, deviceCookie, s.Device, signin.DeviceLife)
	}
}

// SignInWithPassword begins a session.
func (g *Guard) SignInWithPassword(w http.ResponseWriter, r *http.Request, name, password string) error {
	s, err := g.signIn.SignInWithPassword(r.Context(), g.visit(r), name, password)
	if err == nil {
		g.setSession(w, r, s)
	}
	return err
}

// SignInWithLink begins a session, and uses up the link whose code it is.
func (g *Guard) SignInWithLink(w http.ResponseWriter, r *http.Request, code string) error {
	s, err := g.signIn.SignInWithLink(r.Context(), g.visit(r), code)
	if err == nil {
		g.setSession(w, r, s)
	}
	return err
}

// ChangePassword ends all of the user's sessions, and gives this browser a new one.
func (g *Guard) ChangePassword(w http.ResponseWriter, r *http.Request, current, password string) error {
	s, err := g.signIn.ChangePasswordInSession(r.Context(), Caller(r.Context()), g.visit(r), current, password)
	if err == nil {
		g.setSession(w, r, s)
	}
	return err
}

// SignOut ends the browser's session.
func (g *Guard) SignOut(w http.ResponseWriter, r *http.Request) error {
	err := g.signIn.SignOut(r.Context(), g.visit(r))
	if err == nil {
		g.clearCookie(w, r, sessionCookie)
	}
	return err
}

// HasSSO reports whether single sign-on is set up.
func (g *Guard) HasSSO() bool { return g.provider != nil }

var errNoSSO = &fault.Error{Code: fault.NotFound, Message: "single sign-on is not set up on this server"}

// BeginSSO returns the address of the identity provider's sign-in, which will lead on to next.
func (g *Guard) BeginSSO(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	if !g.HasSSO() {
		return "", errNoSSO
	}
	return g.beginAttempt(w, r, ident.NewSecret("sso"), next)
}

// secondTry is the suffix of the secret of an attempt that asks for no groups.
const secondTry = "-again"

// beginAttempt stores the attempt's secret in a cookie, and returns the address at the identity provider.
func (g *Guard) beginAttempt(w http.ResponseWriter, r *http.Request, secret, next string) (string, error) {
	address, err := g.provider.Begin(r.Context(), g.attempt(r, secret))
	if err != nil {
		return "", g.explainSSO(err)
	}
	g.setCookie(w, r, ssoCookie, secret+"."+base64.RawURLEncoding.EncodeToString([]byte(LocalPath(next))), ssoLife)
	return address, nil
}

// FinishSSO begins a session for a browser that has come back from the identity provider, unless it returns
// an address there at which to try again. Even with an error, it returns the page that the browser was on its way to.
func (g *Guard) FinishSSO(w http.ResponseWriter, r *http.Request) (next, again string, err error) {
	if !g.HasSSO() {
		return "/", "", errNoSSO
	}
	secret, encoded, _ := strings.Cut(g.cookie(r, ssoCookie), ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded) // LocalPath judges whatever comes out.
	next = LocalPath(string(decoded))
	identity, err := g.provider.Finish(r.Context(), g.attempt(r, secret), r.URL.Query())
	if errors.Is(err, sso.ErrGroupsScope) {
		g.log.Warn("trying single sign-on again without the scope groups, which the provider refused; " +
			"assign that scope to the client, or set --oidc-scopes")
		again, err = g.beginAttempt(w, r, ident.NewSecret("sso")+secondTry, next)
		return next, again, err
	}
	g.clearCookie(w, r, ssoCookie)
	if identity.InfoError != nil {
		g.log.Warn("the identity provider's user info could not be read", "error", identity.InfoError)
	}
	if err != nil {
		return next, "", g.signIn.RefuseSSO(r.Context(), g.visit(r), g.explainSSO(err))
	}
	s, err := g.signIn.SignInWithSSO(r.Context(), g.visit(r), identity, g.provider.AllowedGroups)
	if err == nil {
		g.setSession(w, r, s)
	}
	return next, "", err
}

func (g *Guard) attempt(r *http.Request, secret string) sso.Attempt {
	return sso.Attempt{
		Secret: secret, RedirectURI: g.BaseURL(r) + SSOCallbackPath, WithoutGroups: strings.HasSuffix(secret, secondTry),
	}
}

func (g *Guard) explainSSO(err error) error {
	if fault.CodeOf(err) != "" {
		return err
	}
	g.log.Warn("single sign-on failed", "error", err)
	return fault.New(fault.Unauthenticated,
		"the identity provider could not be reached, or its answer could not be used; try again, or see the server's log")
}
