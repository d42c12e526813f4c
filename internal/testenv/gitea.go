package testenv

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"furrow/internal/localgitea"
)

// Gitea is a real Gitea on loopback, which reaches no other host.
type Gitea struct {
	// URL has no slash at its end.
	URL string
	// Admin administers the site. Give Furrow an ordinary user's token.
	Admin GiteaUser
	t     testing.TB
}

// GiteaUser is an account, with a token of every scope.
type GiteaUser struct {
	ID          int64
	Name, Token string
}

const giteaPassword = "not-a-secret"

// StartGitea starts a Gitea that ends with the test. That costs seconds of CPU, so let subtests share one.
// Settings are more lines for its app.ini.
func StartGitea(t testing.TB, settings ...string) *Gitea {
	t.Helper()
	site := localgitea.Site{Program: Program(t, "gitea"), Dir: t.TempDir(), Address: FreeAddr(t), Password: giteaPassword}
	site.Settings = settings
	server, err := site.Server()
	Must(t, err)
	Serve(t, server, site.Address)
	admin, err := site.AddAdmin(t.Context(), "root")
	Must(t, err)
	return &Gitea{URL: site.URL(), Admin: GiteaUser{ID: 1, Name: admin.Name, Token: admin.Token}, t: t}
}

// For returns the same Gitea, for use in a subtest.
func (g *Gitea) For(t testing.TB) *Gitea { return &Gitea{URL: g.URL, Admin: g.Admin, t: t} }

// AddUser makes an account, whose address is NAME@example.com.
func (g *Gitea) AddUser(name string) GiteaUser {
	g.t.Helper()
	var created struct{ ID int64 }
	g.Call(g.Admin, "POST", "/admin/users", GiteaFields{
		"username": name, "email": name + "@example.com", "password": giteaPassword, "must_change_password": false,
	}, &created)
	return GiteaUser{ID: created.ID, Name: name, Token: g.NewToken(name, "all")}
}

// NewToken makes a token with scopes such as "write:repository".
func (g *Gitea) NewToken(user string, scopes ...string) string {
	g.t.Helper()
	var created struct{ SHA1 string }
	g.Call(GiteaUser{Name: user, Token: giteaPassword}, "POST", "/users/"+user+"/tokens",
		GiteaFields{"name": fmt.Sprint(time.Now().UnixNano()), "scopes": scopes}, &created)
	return created.SHA1
}

// GiteaFields is the JSON object of a request.
type GiteaFields map[string]any

// Call sends a request to a path beneath /api/v1, and fails the test unless it succeeds. Fields and answer may be nil.
func (g *Gitea) Call(as GiteaUser, method, path string, fields GiteaFields, answer any) {
	g.t.Helper()
	status, body := g.Try(as, method, path, fields)
	if status >= http.StatusMultipleChoices {
		g.t.Fatalf("Gitea answered %s %s with %d: %s", method, path, status, body)
	}
	if answer != nil {
		Must(g.t, json.Unmarshal(body, answer))
	}
}

// Try is Call for a request that may be refused.
func (g *Gitea) Try(as GiteaUser, method, path string, fields GiteaFields) (status int, body []byte) {
	g.t.Helper()
	var content bytes.Buffer
	if fields != nil {
		Must(g.t, json.NewEncoder(&content).Encode(fields))
	}
	req, err := http.NewRequest(method, g.URL+"/api/v1"+path, &content)
	Must(g.t, err)
	req.Header.Set("Content-Type", "application/json")
	req.SetBasicAuth(as.Name, as.Token)
	resp, err := http.DefaultClient.Do(req)
	Must(g.t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	Must(g.t, err)
	return resp.StatusCode, body
}

// await waits for something that Gitea does in the background.
func (g *Gitea) await(what string, done func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatalf("Gitea did not %s", what)
		}
	}
}
