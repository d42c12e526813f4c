package server

import (
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"furrow/internal/core/fault"
	"furrow/internal/server/api"
	"furrow/internal/server/hcpapi"
	"furrow/internal/server/hookapi"
	"furrow/internal/server/httpx"
	"furrow/internal/server/oauthapi"
	"furrow/internal/server/services"
	"furrow/internal/server/session"
	"furrow/internal/server/web"
	"furrow/internal/server/workerapi"
)

// newHandler adds the routes of every HTTP face to mux, and returns the handler that serves them.
func newHandler(mux *httpx.Mux, all *services.All, cfg Config) http.Handler {
	face := httpx.Face{Log: all.Log, Authenticate: all.Authenticate}
	guard := session.NewGuard(all.Log, all.SignIn, session.Config{
		ExternalURL: cfg.ExternalURL,
		Proxies:     cfg.Proxies,
		SSO:         cfg.SSO,
	})
	hcpapi.Register(mux, hcpServices(all), cfg.ExternalURL)
	api.Register(mux, nativeServices(all))
	workerapi.Register(mux, workerServices(all))
	hookapi.Register(mux, hookapi.Services{
		Log: all.Log, Dispatch: all.Dispatch, Repositories: all.Repositories, PullRequests: all.PullRequests,
	}, cfg.WebhookSecret)
	oauthapi.Register(mux, all.Log, all.SignIn, cfg.Proxies)
	web.Register(mux, webServices(all), guard)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", &readiness{operations: all.Operations, cfg: cfg})
	mux.Handle("GET /metrics", face.Private(face.Public(metrics(all.Operations, all.Counters, tokenOwner))))
	mux.Handle("/", face.Private(face.Public(httpx.NotFound)))
	counted := promhttp.InstrumentHandlerCounter(all.Counters.Requests, throttled(mux, face, guard, cfg))
	return face.Public(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// PostgreSQL cannot even compare such text, and no name or ID contains it.
		text := r.URL.Path + fmt.Sprint(r.URL.Query())
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return fault.New(fault.Invalid, "the URL must be UTF-8, with no NUL")
		}
		counted.ServeHTTP(w, r)
		return nil
	})
}

func nativeServices(all *services.All) api.Services {
	return api.Services{
		Log:           all.Log,
		Authenticate:  all.Authenticate,
		MaxUpload:     all.MaxUpload,
		Archives:      all.Archives,
		Documents:     all.Documents,
		Mend:          all.Mend,
		Operations:    all.Operations,
		Organizations: all.Organizations,
		Pools:         all.Pools,
		Previews:      all.Previews,
		PullRequests:  all.PullRequests,
		Runs:          all.Runs,
		SignIn:        all.SignIn,
		States:        all.States,
		Teams:         all.Teams,
		Tokens:        all.Tokens,
		Users:         all.Users,
		Variables:     all.Variables,
		Views:         all.Views,
		Workspaces:    all.Workspaces,
	}
}

func hcpServices(all *services.All) hcpapi.Services {
	return hcpapi.Services{
		Log:           all.Log,
		Authenticate:  all.Authenticate,
		Now:           all.Now,
		MaxUpload:     all.MaxUpload,
		Operations:    all.Operations,
		Organizations: all.Organizations,
		Policies:      all.Policies,
		Pools:         all.Pools,
		Runs:          all.Runs,
		States:        all.States,
		Teams:         all.Teams,
		Tokens:        all.Tokens,
		Users:         all.Users,
		Variables:     all.Variables,
		Views:         all.Views,
		Workspaces:    all.Workspaces,
	}
}

func webServices(all *services.All) web.Services {
	return web.Services{
		Log:           all.Log,
		Now:           all.Now,
		Documents:     all.Documents,
		Operations:    all.Operations,
		Organizations: all.Organizations,
		Pools:         all.Pools,
		Previews:      all.Previews,
		Runs:          all.Runs,
		SignIn:        all.SignIn,
		States:        all.States,
		Teams:         all.Teams,
		Tokens:        all.Tokens,
		Users:         all.Users,
		Variables:     all.Variables,
		Views:         all.Views,
		Workspaces:    all.Workspaces,
	}
}

func workerServices(all *services.All) workerapi.Services {
	return workerapi.Services{
		Log:          all.Log,
		Authenticate: all.Authenticate,
		Dispatch:     all.Dispatch,
		Operations:   all.Operations,
	}
}
