// Package session is how a browser proves who it is: cookies, and the defence against forged requests.
package session

import (
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/server/account"
	"furrow/internal/server/httpx"
	"furrow/internal/server/sso"
)

// Where a request that changes something carries the token that CSRF returns.
const (
	CSRFField  = "csrf"
	CSRFHeader = "X-CSRF-Token"
)

// SignInPath is the page that a browser without a session is sent to.
const SignInPath = "/login"

// The size of the largest form.
const (
	MaxForm = 16 << 20
	// MaxPublicForm is for those who have not signed in.
	MaxPublicForm = 16 << 10
)

// Config is what an operator can set.
type Config struct {
	ExternalURL string
	Proxies     httpx.Proxies
	SSO         sso.Config
}

// Guard admits browsers.
type Guard struct {
	log     *slog.Logger
	signIn  *account.SignIn
	config  Config
	origins *http.CrossOriginProtection
	// provider is nil without single sign-on.
	provider *sso.Provider
}

// NewGuard returns the guard of a server.
func NewGuard(log *slog.Logger, signIn *account.SignIn, cfg Config) *Guard {
	g := &Guard{
		log:      log,
		signIn:   signIn,
		config:   cfg,
		origins:  http.NewCrossOriginProtection(),
		provider: sso.New(cfg.SSO),
	}
	// A proxy may have changed the Host. Without an external URL this fails, and adds nothing.
	_ = g.origins.AddTrustedOrigin(cfg.ExternalURL)
	return g
}

// Refuse shows a browser why it was not admitted.
type Refuse = func(http.ResponseWriter, *http.Request, error)

type visitor struct {
	caller access.Caller
	csrf   string
}

type visitorKey struct{}

// Caller returns who sent a request. Outside Require, that is someone with no rights.
func Caller(ctx context.Context) access.Caller {
	v, _ := ctx.Value(visitorKey{}).(visitor)
	return v.caller
}

// CSRF returns the token that the session's forms must carry.
func CSRF(ctx context.Context) string {
	v, _ := ctx.Value(visitorKey{}).(visitor)
	return v.csrf
}

// Require serves next to browsers that are signed in, and sends others to sign in. A request that
// may change something must carry the session's token; next finds its form parsed.
func (g *Guard) Require(next http.Handler, refuse Refuse) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := g.Recheck(r)
		if fault.Is(err, fault.Unauthenticated) && isNavigation(r) {
			http.Redirect(w, r, SignInURL(r.URL.RequestURI()), http.StatusSeeOther)
			return
		}
		// The CSRF token derives from the cookie. Neither the token nor the stored hash reveals the cookie.
		v := visitor{caller, ident.Hash("csrf " + g.cookie(r, sessionCookie))}
		if err == nil {
			r = r.WithContext(context.WithValue(r.Context(), visitorKey{}, v))
			err = g.checkForm(w, r, MaxForm)
		}
		if err == nil && !isSafe(r) && !v.sent(r.Header.Get(CSRFHeader)) && !v.sent(r.PostForm.Get(CSRFField)) {
			err = fault.New(fault.Forbidden,
				"this form is out of date, or came from another site; reload the page and try again")
		}
		if err != nil {
			refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (v visitor) sent(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(v.csrf)) == 1
}

// Allow serves next to any browser. With no session there is no token, so a form is taken only
// if the browser says that it came from this site.
func (g *Guard) Allow(next http.Handler, refuse Refuse) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.checkForm(w, r, MaxPublicForm); err != nil {
			refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Recheck returns who the request's session is now, with the rights that they have now.
func (g *Guard) Recheck(r *http.Request) (access.Caller, error) {
	return g.signIn.SessionCaller(r.Context(), g.cookie(r, sessionCookie))
}

func (g *Guard) checkForm(w http.ResponseWriter, r *http.Request, limit int64) error {
	if isSafe(r) {
		return nil
	}
	if g.origins.Check(r) != nil {
		return fault.New(fault.Forbidden,
			"this form came from another site; if Furrow is behind a proxy, start it with --external-url")
	}
	return ReadForm(w, r, limit)
}

// ReadForm parses a posted form of at most limit bytes.
func ReadForm(w http.ResponseWriter, r *http.Request, limit int64) error {
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	err := r.ParseForm()
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.New(fault.TooLarge, "the form is larger than the limit of %s", humanize.IBytes(uint64(limit)))
	}
	if err != nil {
		return fault.New(fault.Invalid, "the form cannot be read")
	}
	for _, values := range r.PostForm {
		// PostgreSQL cannot even compare such text.
		if text := strings.Join(values, " "); !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return fault.New(fault.Invalid, "the form must be UTF-8, with no NUL")
		}
	}
	return nil
}

func isSafe(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// isNavigation tells a request for a page from a script's request, which could not use the sign-in page.
func isNavigation(r *http.Request) bool {
	mode := r.Header.Get("Sec-Fetch-Mode")
	return isSafe(r) && (mode == "" || mode == "navigate") && r.Header.Get("Accept") != "text/event-stream"
}

// SignInURL returns the sign-in page that leads on to next.
func SignInURL(next string) string {
	next = LocalPath(next)
	if next == "/" {
		return SignInPath
	}
	return SignInPath + "?" + url.Values{"next": {next}}.Encode()
}

// maxNext keeps an address within what a cookie can hold.
const maxNext = 2000

// LocalPath returns next if it is a page of this server, or else "/".
func LocalPath(next string) string {
	// Browsers read a backslash as a slash and drop tabs, and http.Redirect removes dot segments.
	odd := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") ||
		strings.ContainsFunc(next, odd) || len(next) > maxNext {
		return "/"
	}
	return next
}

// BaseURL returns the address at which the browser reaches the server.
func (g *Guard) BaseURL(r *http.Request) string { return httpx.BaseURL(g.config.ExternalURL, r) }

func (g *Guard) address(r *http.Request) netip.Addr { return g.config.Proxies.Client(r) }
