// Package hookapi takes signed webhooks from GitHub, GitLab and Gitea.
package hookapi

import (
	"encoding/json"
	"log/slog"
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/forge"
	"furrow/internal/protocol"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/httpx"
	"furrow/internal/server/repositories"
	"furrow/internal/server/vcs"
)

// Services are the use cases that this package needs.
type Services struct {
	Log          *slog.Logger
	Dispatch     *dispatch.Service
	Repositories *repositories.Service
	PullRequests *vcs.Service
}

type api struct {
	Services
	secret string
}

// Register adds to mux the webhook of each Repository, and the server's own, which refuses every request unless it
// has a secret.
func Register(mux *httpx.Mux, services Services, secret string) {
	a := api{services, secret}
	mux.Handle("POST "+protocol.WebhookPath("{org}", "{name}"), httpx.Face{Log: a.Log}.Public(a.event))
	mux.Handle("POST /hooks/git", httpx.Face{Log: a.Log}.Public(a.push))
}

func (a api) push(w http.ResponseWriter, r *http.Request) error {
	if a.secret == "" {
		return fault.New(fault.Unauthenticated, "webhooks are off; start the server with FURROW_WEBHOOK_SECRET")
	}
	d, err := readDelivery(r, a.Dispatch.Now())
	if err != nil {
		return err
	}
	if !d.signedWith(a.secret) {
		return fault.New(fault.Unauthenticated,
			"the webhook's signature is missing or wrong; give it the server's FURROW_WEBHOOK_SECRET")
	}
	urls, err := repositoryURLs(d.payload)
	if err != nil {
		return err
	}
	sources, err := a.Dispatch.Pushed(r.Context(), urls)
	if err != nil {
		return err
	}
	accept(w, sources)
	return nil
}

// event takes what the host of one Repository sends. An event that Furrow has no use for is accepted, so that the host
// does not count the webhook as failing.
func (a api) event(w http.ResponseWriter, r *http.Request) error {
	d, err := readDelivery(r, a.Repositories.Now())
	if err != nil {
		return err
	}
	sender, err := a.Repositories.Authenticate(r.Context(), r.PathValue("org"), r.PathValue("name"), d.signedWith)
	if err != nil {
		return err
	}
	if event, ok := forge.ParseEvent(d.header, d.payload); ok {
		if err := a.PullRequests.Happened(r.Context(), sender, event); err != nil {
			return err
		}
	}
	sources := 0
	if d.isPush() {
		sources, err = a.Repositories.Pushed(r.Context(), sender)
		if err != nil {
			return err
		}
	}
	accept(w, sources)
	return nil
}

// accept answers with the number of sources that will be polled.
func accept(w http.ResponseWriter, sources int) {
	httpx.WriteJSON(w, http.StatusAccepted, "application/json", struct {
		Sources int `json:"sources"`
	}{sources})
}

func repositoryURLs(body []byte) ([]string, error) {
	type repository struct {
		Clone      string `json:"clone_url"`
		SSH        string `json:"ssh_url"`
		HTML       string `json:"html_url"`
		GitLabHTTP string `json:"git_http_url"`
		GitLabSSH  string `json:"git_ssh_url"`
	}
	var push struct {
		Repository repository `json:"repository"`
		Project    repository `json:"project"`
	}
	if err := json.Unmarshal(body, &push); err != nil {
		return nil, fault.New(fault.Invalid, "the webhook's body is not a push event in JSON")
	}
	var urls []string
	for _, r := range []repository{push.Repository, push.Project} {
		urls = append(urls, r.Clone, r.SSH, r.HTML, r.GitLabHTTP, r.GitLabSSH)
	}
	return urls, nil
}
