// Package hookapi takes signed push webhooks from GitHub, GitLab and Gitea.
package hookapi

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/httpx"
)

type api struct {
	dispatch *dispatch.Service
	secret   string
}

// Register adds the webhook to mux. Without a secret, it refuses every request.
func Register(mux *httpx.Mux, log *slog.Logger, service *dispatch.Service, secret string) {
	a := api{dispatch: service, secret: secret}
	mux.Handle("POST /hooks/git", httpx.Face{Log: log}.Public(a.push))
}

func (a api) push(w http.ResponseWriter, r *http.Request) error {
	if a.secret == "" {
		return fault.New(fault.Unauthenticated, "webhooks are off; start the server with FURROW_WEBHOOK_SECRET")
	}
	body, err := httpx.ReadDocument(r.Body)
	if err != nil {
		return err
	}
	if !authentic(r.Header, body, a.secret) {
		return fault.New(fault.Unauthenticated,
			"the webhook's signature is missing or wrong; give it the server's FURROW_WEBHOOK_SECRET")
	}
	urls, err := repositoryURLs(body)
	if err != nil {
		return err
	}
	sources, err := a.dispatch.Pushed(r.Context(), urls)
	if err != nil {
		return err
	}
	httpx.WriteJSON(w, http.StatusAccepted, "application/json", struct {
		Sources int `json:"sources"`
	}{sources})
	return nil
}

// authentic checks GitHub's or Gitea's HMAC of the body, or GitLab's token.
func authentic(header http.Header, body []byte, secret string) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := hex.EncodeToString(mac.Sum(nil))
	has := func(name, want string) bool { return hmac.Equal([]byte(header.Get(name)), []byte(want)) }
	return has("X-Hub-Signature-256", "sha256="+signature) || has("X-Gitea-Signature", signature) ||
		has("X-Gitlab-Token", secret)
}

func repositoryURLs(body []byte) ([]string, error) {
	// GitHub's default content type wraps the JSON in a form.
	if strings.HasPrefix(string(body), "payload=") {
		form, _ := url.ParseQuery(string(body)) // A form that does not parse gives no payload, which is refused below.
		body = []byte(form.Get("payload"))
	}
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
