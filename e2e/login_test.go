package e2e

import (
	"crypto/tls"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

const (
	linkPattern      = `https?://\S+/login/(?:link|invitation)\?code=\w+`
	authorizePattern = `https?://\S+/oauth/authorize\?\S+`
	adaPassword      = "correct horse battery"
)

// printed waits for a process to print an address, and returns it.
func (p *process) printed(pattern string) (found string) {
	p.t.Helper()
	whole := regexp.MustCompile(`(` + pattern + `)\s`)
	poll(func() bool {
		gone := p.gone()
		if match := whole.FindStringSubmatch(p.all.String()); match != nil {
			found = match[1]
		}
		return found != "" || gone
	})
	if found == "" {
		p.fail("the output has nothing like %s", pattern)
	}
	return found
}

// newcomer returns the shell of someone who has no settings. What would open a browser does nothing.
func newcomer(t *testing.T, env ...string) shell {
	sh := newShell(t, append(env, "TF_CLI_CONFIG_FILE=")...)
	bin := shell{t: t, dir: t.TempDir()}
	for _, opener := range []string{"xdg-open", "open"} {
		must(t, os.WriteFile(bin.path(opener), []byte("#!/bin/sh\n"), 0o755))
	}
	// terraform login cannot save a token unless this exists, and only the checkpoint call would make it.
	must(t, os.Mkdir(filepath.Join(sh.getenv("HOME"), ".terraform.d"), 0o700))
	return sh.with("PATH=" + bin.dir + ":" + sh.getenv("PATH"))
}

// cookieClient follows links and sends forms with a browser's cookies, at a fraction of a browser's cost.
type cookieClient struct {
	t      *testing.T
	client *http.Client
}

func newCookieClient(t *testing.T, trust *tls.Config) cookieClient {
	jar, err := cookiejar.New(nil)
	must(t, err)
	return cookieClient{
		t, &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}},
	}
}

func (c cookieClient) get(address string) httpAnswer {
	c.t.Helper()
	resp, err := c.client.Get(address)
	must(c.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(c.t, err)
	return httpAnswer{resp.StatusCode, html.UnescapeString(string(body))}
}

// answer answers the consent page that a login has printed, and waits for the login to end.
func (c cookieClient) answer(login *process, answer string) *process {
	c.t.Helper()
	page := login.printed(authorizePattern)
	token := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(c.get(page).body)
	if token == nil {
		c.t.Fatalf("there is no form at %s", page)
	}
	// The stock CLIs may close their port before they have answered the redirect.
	if resp, err := c.client.PostForm(page, url.Values{
		"csrf":   {token[1]},
		"answer": {answer},
		"days":   {"30"},
	}); err == nil {
		resp.Body.Close()
	}
	return login.wait()
}

func stockLogin(user shell, engine, host string) *process {
	user.t.Helper()
	login := user.start(engine, "login", host).awaitOutput("Enter a value")
	_, err := io.WriteString(login.stdin, "yes\n")
	must(user.t, err)
	return login
}

// initsWithSavedToken requires that the CLI can create a workspace, with nothing but its login.
func initsWithSavedToken(user shell, engine, host string) {
	user.t.Helper()
	user.write(files{"main.tf": cloud("app")}).with(
		"TF_CLOUD_HOSTNAME="+host, "TF_CLOUD_ORGANIZATION=default",
	).ok(engine, "init").says("successfully initialized")
}

// generatedHostBlock returns that block alone, from the settings that the env file names.
func (s *server) generatedHostBlock() string {
	text, err := os.ReadFile(s.getenv("TF_CLI_CONFIG_FILE"))
	must(s.t, err)
	return regexp.MustCompile(`(?ms)^host .*?^}$`).FindString(string(text))
}

func TestStockCLILogsIn(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		issuer := httptest.NewTLSServer(nil)
		issuer.Close()
		certFile, keyFile := loopbackCertificate(t, issuer)
		for how, flags := range map[string][]string{
			"discovery":  {"--tls-cert=" + certFile, "--tls-key=" + keyFile},
			"host block": nil,
		} {
			s := newServer(t, append(flags, "--workers=0")...)
			user, host := newcomer(t, "SSL_CERT_FILE="+certFile), s.getenv("TF_CLOUD_HOSTNAME")
			if how == "host block" {
				shell{t: t, dir: user.getenv("HOME")}.write(files{".terraform.d/furrow.tfrc": s.generatedHostBlock()})
			}
			browser := newCookieClient(t, issuer.Client().Transport.(*http.Transport).TLSClientConfig)
			browser.get(s.process.printed(linkPattern))
			browser.answer(stockLogin(user, engine, host), "allow").exits(0).says("Success!")
			initsWithSavedToken(user, engine, host)
			browser.get(s.client.URL+"/settings/tokens").is(
				t, "the tokens after a login by "+how, http.StatusOK, "terraform login or tofu login",
			)
		}
	})
}

func TestFurrowLogsInAndOut(t *testing.T) {
	t.Parallel()
	s, user := newServer(t, "--workers=0"), newcomer(t)
	file := filepath.Join(user.getenv("HOME"), ".config", "furrow", "credentials.json")
	user = user.with("XDG_CONFIG_HOME=" + filepath.Dir(filepath.Dir(file)))
	saved := func() string {
		text, _ := os.ReadFile(file)
		return regexp.MustCompile(`furrow_\w+`).FindString(string(text))
	}
	works := func(token string) bool {
		return s.rawRequest(token, http.MethodGet, "/api/v1/sign-in", "").status == http.StatusOK
	}
	user.run("furrow", "list", "workspaces").exits(1).says("furrow login")

	browser := newCookieClient(t, nil)
	browser.get(s.ok("furrow", "link").printed(linkPattern))
	browser.answer(user.start("furrow", "login", s.client.URL), "refuse").exits(1).says("refused")
	browser.answer(
		user.start("furrow", "login", s.client.URL), "allow",
	).exits(0).says("Logged in", "as admin").hides(saved())
	info, err := os.Stat(file)
	must(t, err)
	equal(t, "the file's mode", info.Mode(), 0o600)
	user.ok("furrow", "list", "workspaces")
	user.with("FURROW_URL="+s.client.URL+"/").ok("furrow", "list", "workspaces")
	// A token goes to no server but its own, and a worker never takes a person's.
	user.with("FURROW_URL=http://"+testenv.FreeAddr(t)).run(
		"furrow", "list", "workspaces",
	).exits(1).says("FURROW_TOKEN is not set")
	user.with("FURROW_TOKEN=other").run("furrow", "list", "workspaces").exits(1).says("FURROW_URL is not set")
	user.run("furrow", "worker").exits(1).says("FURROW_URL is not set")

	first := saved()
	user.ok("furrow", "user", "create", "ada")
	user.start("furrow", "password", "ada").input("first password\n").exits(0)
	user.start("furrow", "login", "--user", "ada").input("wrong\n").exits(1).says("the name or the password is wrong")
	user.start("furrow", "login", "--user", "ada").input("first password\n").exits(0).says("as ada")
	equal(t, "that a replaced token works", works(first), false)
	user.start("furrow", "password").input("first password\n" + adaPassword).exits(0)
	user.start(
		"furrow", "login", "--user", "ada", "--organization", "default",
	).input(adaPassword).exits(1).says(`no organization "default"`)

	second := saved()
	s.process.stop(syscall.SIGTERM)
	user.run("furrow", "logout").exits(1).says("still valid and saved", "--keep-token")
	s.boot()
	equal(t, "that the token works", works(second), true)
	user.ok("furrow", "logout").says("revoked")
	equal(t, "that the token works or is saved", works(second) || saved() != "", false)

	user.start("furrow", "login", s.client.URL, "--with-token").input(second).exits(1).says("unknown")
	user.start("furrow", "login", s.client.URL, "--with-token").input(s.client.Token + "\n").exits(0)
	user.ok("furrow", "logout", "--keep-token")
	equal(t, "that a kept token works", works(s.client.Token), true)
	user.run("furrow", "logout", s.client.URL).exits(1).says("no login")
}

func TestServerPrintsItsLinkOnlyWhereNoLogKeepsIt(t *testing.T) {
	t.Parallel()
	trial := newServer(t, "--workers=0")
	link := trial.process.printed(linkPattern)
	newCookieClient(t, nil).get(link)
	newCookieClient(t, nil).get(link).is(t, "a used link", http.StatusUnauthorized, "has been used")
	equal(t, "how often the link is in all output",
		strings.Count(trial.process.all.String(), "code=link_"), strings.Count(trial.process.stdout.String(), "code=link_"))
	for _, setting := range []string{"--external-url=https://furrow.example.com", "JOURNAL_STREAM=1:1"} {
		newServer(t, "--workers=0", setting).process.awaitOutput("`furrow link` prints a link").hides("code=")
	}

	sh := newShell(t, "FURROW_DATA=data", "FURROW_LISTEN=127.0.0.1:0")
	for setting, says := range map[string]string{
		"FURROW_OIDC_CLIENT_SECRET=hunter2":      "need --oidc-issuer",
		"FURROW_OIDC_CLIENT_SECRET_FILE=hunter2": "must name a file",
		"FURROW_SESSION_LIFETIME=0s":             "at least 1m",
		"FURROW_TRUSTED_PROXIES=proxy":           "--trusted-proxies",
	} {
		sh.with(setting).run("furrow", "server").exits(1).says(says).hides("hunter2")
	}
}

func TestAnOperatorRegainsAdminAccess(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		if !strings.HasPrefix(address, "postgres") {
			address = ""
		}
		s := newServer(t, "--workers=0", "FURROW_DATABASE="+address)
		must(t, s.client.ChangePassword(t.Context(), protocol.PasswordChange{Password: "soon forgotten"}))
		must(t, s.client.LogOut(t.Context()))
		s.run("furrow", "list", "workspaces").exits(1)
		regain := func() string {
			return s.host.ok("furrow", "regain-admin", "--data", ".").says(s.host.path("env")).printed(linkPattern)
		}
		enter := func(link string) {
			browser := newCookieClient(t, nil)
			browser.get(link)
			browser.get(s.client.URL+"/settings").is(t, "the account", http.StatusOK, "Choose a password")
			s.sourcing(s.host.path("env")).ok("furrow", "list", "workspaces")
			browser.get(s.client.URL+"/settings/audit?scope=server").is(
				t, "the audit log", http.StatusOK, "user.regain", "operator:",
			)
		}
		enter(regain())

		s.process.stop(syscall.SIGTERM)
		link := regain()
		s.boot()
		enter(link)

		empty := newShell(t)
		empty.run("furrow", "regain-admin", "--data", ".").exits(1)
		left, err := os.ReadDir(empty.dir)
		must(t, err)
		equal(t, "the number of files made in a wrong directory", len(left), 0)
	})
}
