package server

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/hcpapi"
	"furrow/internal/server/httpx"
	"furrow/internal/server/ratelimit"
	"furrow/internal/server/session"
	"furrow/internal/server/workerapi"
)

// The default and the highest rate limit, in requests a second.
const (
	DefaultRateLimit = 500
	maxRateLimit     = 1_000_000
)

// credential is one token, or all of a user's browser sessions.
type credential struct{ owner, token string }

// throttle refuses requests beyond the rate limit, before they have done anything.
type throttle struct {
	face    httpx.Face
	guard   *session.Guard
	proxies httpx.Proxies
	limit   int
	// The tables are separate, so that strangers cannot crowd out those with a credential.
	credentials *ratelimit.Table[credential]
	networks    *ratelimit.Table[netip.Prefix]
	next        http.Handler
}

func throttled(next http.Handler, face httpx.Face, guard *session.Guard, cfg Config) http.Handler {
	if cfg.RateLimit == 0 {
		return next
	}
	return &throttle{
		face: face, guard: guard, proxies: cfg.Proxies, limit: cfg.RateLimit, next: next,
		credentials: ratelimit.New[credential](cfg.RateLimit), networks: ratelimit.New[netip.Prefix](cfg.RateLimit),
	}
}

// unlimited reports whether a path is exempt, because its clients do not retry a refusal: probes, a page's
// assets, the stock CLIs' discovery and ping, and the signed URLs of logs and uploads.
func unlimited(path string) bool {
	switch path {
	case "/healthz", "/readyz", "/.well-known/terraform.json", "/api/v2/ping":
		return true
	}
	return strings.HasPrefix(path, "/signed/") || strings.HasPrefix(path, "/assets/")
}

func (t *throttle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if unlimited(r.URL.Path) {
		t.next.ServeHTTP(w, r)
		return
	}
	r, caller, err := t.identify(r)
	switch now := time.Now(); {
	case fault.CodeOf(err) != "":
		if !t.networks.Allow(networkOf(t.proxies.Client(r)), now) {
			t.refuse(w, r, "address without a valid token")
			return
		}
	case err != nil: // The database is in trouble, and the route will say so.
	case strings.HasPrefix(r.URL.Path, protocol.WorkerBase+"/") && caller.Can(access.Work, access.Scope{}):
	case !t.credentials.Allow(credential{caller.ID, caller.TokenID}, now):
		// A client that is cut off while it sends sees a network error, and not this answer.
		_, _ = io.CopyN(io.Discard, r.Body, workerapi.MaxArtifact)
		t.refuse(w, r, "token")
		return
	}
	t.next.ServeHTTP(w, r)
}

func (t *throttle) identify(r *http.Request) (*http.Request, access.Caller, error) {
	if !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") && r.Header.Get("Cookie") != "" {
		caller, err := t.guard.Recheck(r)
		return r, caller, err
	}
	return t.face.Identify(r)
}

// networkOf takes an IPv6 /64 for one address, because one machine usually has it all.
func networkOf(address netip.Addr) netip.Prefix {
	network, _ := address.Prefix(min(address.BitLen(), 64)) // The length fits the address.
	return network
}

func (t *throttle) refuse(w http.ResponseWriter, r *http.Request, sender string) {
	// A bucket has room again within a second. The stock CLIs obey only the second header.
	w.Header().Set("Retry-After", "1")
	w.Header().Set(protocol.RateLimitReset, "1")
	body := protocol.ErrorBody{
		Code: fault.RateLimited,
		Message: fmt.Sprintf(
			"requests are over the limit of %d a second for one %s; slow down, or raise the server's --rate-limit",
			t.limit, sender,
		),
	}
	switch {
	case strings.HasPrefix(r.URL.Path, "/api/v2/"):
		hcpapi.Refuse(w, http.StatusTooManyRequests, body)
	case strings.Contains(r.Header.Get("Accept"), "text/html"):
		http.Error(w, body.Message, http.StatusTooManyRequests)
	default:
		httpx.WriteJSON(w, http.StatusTooManyRequests, "application/json", body)
	}
}
