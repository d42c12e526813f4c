package web_test

import (
	"bytes"
	"cmp"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
	"furrow/internal/server"
	"furrow/internal/server/notifier"
	"furrow/internal/server/seal"
	"furrow/internal/server/services"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/testenv"
)

func TestMain(m *testing.M) {
	defer testenv.StopPostgres()
	m.Run()
}

const goodPassword = "correct horse battery"

// site is two servers on one database, which take requests in turn, and a clock that tests move.
type site struct {
	// All is a further set of services on that database, with which tests set the scene.
	*services.All
	t     *testing.T
	url   string
	admin access.Caller
	token string
	ahead atomic.Int64

	mu  sync.Mutex
	log bytes.Buffer
}

func eachSite(t *testing.T, test func(t *testing.T, s *site)) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		test(t, newSite(t, func(cfg *server.Config) {
			if store.IsPostgres(address) {
				cfg.Database = address
			}
		}))
	})
}

// newSite believes X-Forwarded-For from loopback, so that a guest can be anywhere.
func newSite(t *testing.T, configure func(*server.Config)) *site {
	t.Helper()
	s, dir := &site{t: t}, t.TempDir()
	cfg := server.Config{
		Storage:          server.Storage{DataDir: dir, KeyFile: filepath.Join(dir, "key")},
		LeaseTime:        time.Minute,
		PollInterval:     time.Minute,
		FullPlanInterval: time.Hour,
		MaxUpload:        1 << 20,
		Log:              slog.New(slog.NewTextHandler(s, nil)),
		Now:              func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) },
	}
	must(t, os.WriteFile(cfg.KeyFile, bytes.Repeat([]byte("1"), 64), 0o600))
	must(t, cfg.Proxies.Set("127.0.0.1"))
	if configure != nil {
		configure(&cfg)
	}
	var servers [2]*server.Server
	for i := range servers {
		opened, err := server.Open(t.Context(), cfg)
		must(t, err)
		t.Cleanup(func() { opened.Close() })
		servers[i] = opened
	}
	var turn atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		servers[turn.Add(1)%2].Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		front.Close()
		if strings.Contains(s.logged(), "level=ERROR") {
			t.Errorf("the server logged:\n%s", s.logged())
		}
	})
	s.All = openServices(t, cfg)
	s.url = front.URL
	var err error
	s.token, err = s.Tokens.Bootstrap(t.Context(), "")
	must(t, err)
	s.admin, err = s.Tokens.Authenticate(t.Context(), s.token)
	must(t, err)
	return s
}

func openServices(t *testing.T, cfg server.Config) *services.All {
	t.Helper()
	address := cmp.Or(cfg.Database, filepath.Join(cfg.DataDir, "furrow.db"))
	st, err := store.OpenExisting(t.Context(), address, func(bool) (*seal.Ring, error) {
		return seal.LoadRing(cfg.KeyPath(), false)
	})
	must(t, err)
	t.Cleanup(func() { st.Close() })
	return services.New(st, usecase.Config{
		LeaseTime:        cfg.LeaseTime,
		PollInterval:     cfg.PollInterval,
		FullPlanInterval: cfg.FullPlanInterval,
		MaxUpload:        cfg.MaxUpload,
		Notifier:         notifier.New(false),
		Log:              cfg.Log,
		Now:              cfg.Now,
	})
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *site) pass(d time.Duration) { s.ahead.Add(int64(d)) }

func (s *site) client(token string) *protocol.Client {
	return &protocol.Client{URL: s.url, Token: token}
}

// addUser makes a user, with a password unless that is empty.
func (s *site) addUser(name, password string) {
	s.t.Helper()
	_, err := s.Users.CreateUser(s.t.Context(), s.admin, protocol.UserRequest{Name: name})
	must(s.t, err)
	if password != "" {
		must(s.t, s.SignIn.ChangePassword(s.t.Context(), s.admin, protocol.PasswordChange{User: name, Password: password}))
	}
}

func (s *site) link(user string) string {
	s.t.Helper()
	link, err := s.SignIn.CreateSignInLink(s.t.Context(), s.admin, protocol.LinkRequest{User: user})
	must(s.t, err)
	return link.Path
}

// as returns a guest who has signed in with a link.
func (s *site) as(user string) *guest {
	s.t.Helper()
	g := s.guest("")
	_, query, _ := strings.Cut(s.link(user), "?")
	g.get("/login/link?" + query)
	return g.is(user)
}

// events returns the audit log's entries of an action or a noun, oldest first, one a line.
func (s *site) events(action string) (text string) {
	s.t.Helper()
	events, err := s.Organizations.Audit(s.t.Context(), s.admin, "", protocol.AuditQuery{Action: action})
	must(s.t, err)
	for _, e := range events.Items {
		text = strings.Join([]string{e.Actor, e.Action, e.Target, e.Detail}, " ") + "\n" + text
	}
	return text
}

// guest is a browser with no script, which stops at a redirect.
type guest struct {
	site   *site
	client *http.Client
	header http.Header
}

func (s *site) guest(address string) *guest {
	jar, err := cookiejar.New(nil)
	must(s.t, err)
	stop := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return (&guest{s, &http.Client{Jar: jar, CheckRedirect: stop}, http.Header{}}).with("X-Forwarded-For", address)
}

// with returns the same browser, sending one more header.
func (g *guest) with(name, value string) *guest {
	other := &guest{g.site, g.client, g.header.Clone()}
	other.header.Set(name, value)
	return other
}

// reply is an answer. Its text has no HTML escapes.
type reply struct {
	guest     *guest
	what      string
	status    int
	header    http.Header
	raw, text string
}

func (g *guest) send(method, address string, pairs ...string) reply {
	t := g.site.t
	t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	if strings.HasPrefix(address, "/") {
		address = g.site.url + address
	}
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	must(t, err)
	req.Header = g.header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := g.client.Do(req)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return reply{g, method + " " + address, resp.StatusCode, resp.Header, string(body), html.UnescapeString(string(body))}
}

func (g *guest) get(address string) reply {
	g.site.t.Helper()
	return g.send(http.MethodGet, address)
}

func (g *guest) csrf() string {
	g.site.t.Helper()
	return g.get("/settings").find(`name="csrf" value="(\w+)"`)
}

// post sends a form as a page would. Its fields are names and values in turn.
func (g *guest) post(address string, pairs ...string) reply {
	g.site.t.Helper()
	return g.send(http.MethodPost, address, append([]string{"csrf", g.csrf()}, pairs...)...)
}

func (g *guest) signIn(name, password string) reply {
	g.site.t.Helper()
	return g.send(http.MethodPost, "/login", "name", name, "password", password)
}

// is requires that the guest is signed in as the user, or with no name is signed out.
func (g *guest) is(user string) *guest {
	g.site.t.Helper()
	if r := g.get("/settings"); user == "" {
		r.leadsTo("/login?next=%2Fsettings")
	} else {
		r.is(http.StatusOK, "Signed in as "+user+"<")
	}
	return g
}

func (r reply) fail(format string, args ...any) {
	r.guest.site.t.Helper()
	_, main, _ := strings.Cut(r.text, "</symbol></svg>")
	r.guest.site.t.Fatalf(
		"%s: "+format+"\n%.6000s", append(append([]any{r.what}, args...), main+textIf(main == "", r.text))...,
	)
}

func textIf(is bool, text string) string {
	if is {
		return text
	}
	return ""
}

// is requires the status, and each text.
func (r reply) is(status int, texts ...string) reply {
	r.guest.site.t.Helper()
	if r.status != status {
		r.fail("status %d, want %d", r.status, status)
	}
	for _, text := range texts {
		if !strings.Contains(r.text, text) {
			r.fail("the answer lacks %q", text)
		}
	}
	return r
}

func (r reply) lacks(texts ...string) reply {
	r.guest.site.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.text, text) {
			r.fail("the answer holds %q", text)
		}
	}
	return r
}

func (r reply) location() string {
	r.guest.site.t.Helper()
	if r.status != http.StatusSeeOther && r.status != http.StatusFound {
		r.fail("status %d, want a redirect", r.status)
	}
	return r.header.Get("Location")
}

func (r reply) leadsTo(address string) reply {
	r.guest.site.t.Helper()
	if got := r.location(); got != address {
		r.fail("leads to %s, want %s", got, address)
	}
	return r
}

func (r reply) follow() reply {
	r.guest.site.t.Helper()
	return r.guest.get(r.location())
}

// then follows a redirect to a page that must have each text.
func (r reply) then(texts ...string) reply {
	r.guest.site.t.Helper()
	return r.follow().is(http.StatusOK, texts...)
}

// find returns the group of a pattern's last match.
func (r reply) find(pattern string) string {
	r.guest.site.t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(r.text, -1)
	if matches == nil {
		r.fail("nothing matches %s", pattern)
	}
	return matches[len(matches)-1][1]
}

// form returns the address of the last form whose path ends as the pattern says.
func (r reply) form(pattern string) string {
	r.guest.site.t.Helper()
	return r.find(`action="([^"]*` + pattern + `\?[^"]*)"`)
}

var must = testenv.Must

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("the error is %v, want one with %q", err, cause)
	}
}
