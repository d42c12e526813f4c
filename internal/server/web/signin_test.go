package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/session"
)

func TestASessionBeginsWithAPasswordAndEnds(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.addUser("ada", goodPassword)
		g := s.guest("192.0.2.7").is("")
		wrong, unknown := g.signIn("ada", "wrong"), g.signIn("hunter2", "wrong")
		wrong.is(http.StatusUnauthorized, "The name or the password is wrong")
		if wrong.raw != strings.ReplaceAll(unknown.raw, "hunter2", "ada") {
			t.Error("an unknown name and a wrong password get different pages")
		}
		g.signIn("admin", "").is(http.StatusUnauthorized)
		g.send(
			http.MethodPost, "/login", "name", "ADA", "password", goodPassword, "next", "/settings/tokens?org=",
		).leadsTo("/settings/tokens?org=")

		cookies := g.is("ada").client.Jar.Cookies(address(t, s.url))
		g.post("/logout").then("You have signed out")
		g.is("").client.Jar.SetCookies(address(t, s.url), cookies)
		g.is("")

		g.signIn("ada", goodPassword)
		s.pass(signin.DefaultSessionLife - time.Minute)
		g.is("ada")
		s.pass(time.Minute)
		g.is("").with("Sec-Fetch-Mode", "cors").get("/settings").is(http.StatusUnauthorized)

		contains(
			t, s.events("session"), "(anonymous) session.refuse ada wrong password from 192.0.2.7",
			"session.refuse (unknown user)",
			"ada session.begin ada with a password from 192.0.2.7", "ada session.end ada",
		)
		if strings.Contains(s.events(""), "hunter2") {
			t.Error("the audit log has what was typed as a name")
		}
	})
}

func address(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	must(t, err)
	return u
}

func TestSessionsEndWithThePasswordOrTheUser(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const change, next = "/settings/account/password", "another good one"
		s.addUser("ada", goodPassword)
		here, there, spare := s.as("ada"), s.as("ada"), s.link("ada")
		here.post(change, "current", "wrong", "password", next, "again", next).then("current password is wrong")
		here.post(change, "current", goodPassword, "password", "short", "again", "short").then("at least 12 characters")
		here.post(change, "current", goodPassword, "password", next, "again", "other").then("differ")
		there.is("ada")
		here.post(change, "current", goodPassword, "password", next, "again", next).then("Your password is set")
		there.is("").send(
			http.MethodPost, signin.InvitationPath, "code", address(t, spare).Query().Get("code"),
		).is(http.StatusUnauthorized)
		there.signIn("ada", goodPassword).is(http.StatusUnauthorized)
		there.signIn("ada", next).leadsTo("/")

		for _, disabled := range []bool{true, false} {
			_, err := s.Users.UpdateUser(t.Context(), s.admin, "ada", protocol.UserChange{Disabled: &disabled})
			must(t, err)
			here.is("")
			if disabled {
				here.signIn("ada", next).is(http.StatusUnauthorized, "disabled")
			}
		}

		here = s.as("ada")
		_, err := s.SignIn.CreateSignInLink(t.Context(), s.admin, protocol.LinkRequest{User: "ada", ResetPassword: true})
		must(t, err)
		here.is("").signIn("ada", next).is(http.StatusUnauthorized)
		here = s.as("ada")
		here.post(change, "password", next, "again", next).then("Your password is set")

		must(t, s.Users.DeleteUser(t.Context(), s.admin, "ada"))
		s.addUser("ada", "")
		here.is("")
		contains(t, s.events("password"), "admin password.set ada", "ada password.set ada", "admin password.reset ada")
	})
}

func TestOnlySiteAdminsTouchOthersSignIn(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.addUser("ada", goodPassword)
	token, err := s.client("").LogIn(t.Context(), "ada", goodPassword)
	must(t, err)
	ada := s.client(token.AccessToken)
	for _, request := range []protocol.LinkRequest{{User: "admin"}, {User: "nobody"}, {ResetPassword: true}} {
		_, err = ada.CreateSignInLink(t.Context(), request)
		refused(t, err, "only a site admin")
	}
	for _, user := range []string{"admin", "ada"} {
		refused(
			t, ada.ChangePassword(t.Context(), protocol.PasswordChange{User: user, Password: "another good one"}),
			"only a site admin",
		)
	}
	refused(
		t, ada.ChangePassword(t.Context(), protocol.PasswordChange{Password: "another good one"}),
		"current password is wrong",
	)

	shared, err := s.Tokens.CreateToken(
		t.Context(), s.admin, account.TokenOwner{Kind: "organization", Ref: authz.Ref{Org: "default"}},
		protocol.TokenRequest{},
	)
	must(t, err)
	_, err = s.client(shared.Token).CreateSignInLink(t.Context(), protocol.LinkRequest{})
	refused(t, err, "only users sign in")
	refused(t, s.client(shared.Token).LogOut(t.Context()), "others may be using")
}

func TestGuessesAreLimitedAndNoStrangerLocksAUserOut(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.addUser("ada", goodPassword)
		known := s.guest("192.0.2.1")
		known.signIn("ada", goodPassword)
		known.post("/logout")

		// All at once, from many addresses, over two servers.
		var tried atomic.Int64
		var strangers sync.WaitGroup
		for i := range signin.FailuresPerAccount + 8 {
			strangers.Go(func() {
				if s.guest(fmt.Sprint("198.51.100.", i)).signIn("Ada", "wrong").status == http.StatusUnauthorized {
					tried.Add(1)
				}
			})
		}
		strangers.Wait()
		if tried.Load() != signin.FailuresPerAccount {
			t.Fatalf("%d guesses were checked, want %d", tried.Load(), signin.FailuresPerAccount)
		}
		fresh := s.guest("192.0.2.2")
		fresh.signIn("ada", goodPassword).is(http.StatusTooManyRequests, "try again in 15 min")
		if _, err := s.client("").LogIn(t.Context(), "ada", goodPassword); !fault.Is(err, fault.RateLimited) {
			t.Fatalf("the command line got %v", err)
		}
		if log := s.events("session.refuse"); strings.Count(log, "\n") != signin.FailuresPerAccount ||
			strings.Count(log, "the last try") != 1 {
			t.Errorf("the audit log has:\n%s", log)
		}

		known.signIn("ada", goodPassword).leadsTo("/")
		s.as("ada")
		s.pass(signin.FailureWindow)
		fresh.signIn("ada", goodPassword).leadsTo("/")
	})
}

func TestAnAddressAndAKnownBrowserHaveLimitsToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.addUser("ada", goodPassword)
	s.addUser("eve", goodPassword)
	// A right password costs nothing, and being known as one user is no help with another.
	eve := s.guest("192.0.2.1")
	eve.signIn("eve", goodPassword).leadsTo("/")
	for i := range signin.FailuresPerAddress {
		// Only the last hop is the proxy's word.
		eve.with(
			"X-Forwarded-For", fmt.Sprintf("203.0.113.%d, 192.0.2.1", i),
		).signIn(fmt.Sprint("nobody", i), "wrong").is(http.StatusUnauthorized)
	}
	eve.signIn("ada", goodPassword).is(http.StatusTooManyRequests)
	s.guest("192.0.2.2").signIn("ada", goodPassword).leadsTo("/")

	for range signin.FailuresPerAccount {
		eve.signIn("eve", "wrong").is(http.StatusUnauthorized)
	}
	eve.signIn("eve", goodPassword).is(http.StatusTooManyRequests)
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	var proxies httpx.Proxies
	must(t, proxies.Set("10.0.0.0/8, ::1"))
	refused(t, proxies.Set("proxy.example"), "10.0.0.0/8")
	for _, c := range [][3]string{
		{"192.0.2.1:5", "198.51.100.1", "192.0.2.1"}, {"10.0.0.1:5", "", "10.0.0.1"},
		{"[::1]:5", "198.51.100.1:443", "198.51.100.1"},
		{"10.0.0.1:5", "203.0.113.1, 198.51.100.1, 10.0.0.2", "198.51.100.1"},
		{"10.0.0.1:5", "203.0.113.1, junk", "10.0.0.1"},
		{"[::ffff:10.0.0.1]:5", "2001:db8::1", "2001:db8::1"},
	} {
		r := &http.Request{RemoteAddr: c[0], Header: http.Header{"X-Forwarded-For": {c[1]}}}
		if got := proxies.Client(r); got != netip.MustParseAddr(c[2]) {
			t.Errorf("%q gave %s", c, got)
		}
	}
}

func TestALinkWorksOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		link, g := s.link(""), s.guest("")
		// None of these is a person who has opened it.
		g.send(http.MethodHead, link).is(http.StatusOK)
		g.with("Sec-Purpose", "prefetch").get(link).is(http.StatusOK, "Sign in with a link")
		g.with("Sec-Fetch-Site", "cross-site").get(link).is(http.StatusOK, "Sign in with a link")
		g.is("")

		var admitted atomic.Int64
		var racers sync.WaitGroup
		for range 6 {
			racers.Go(func() {
				if s.guest("").get(link).status == http.StatusSeeOther {
					admitted.Add(1)
				}
			})
		}
		racers.Wait()
		if admitted.Load() != 1 {
			t.Fatalf("the link signed %d browsers in", admitted.Load())
		}
		s.as("admin").get(link).leadsTo("/")

		s.addUser("ada", "")
		link, invitation, late := s.link(""), s.link("ada"), s.link("ada")
		s.pass(signin.LinkLife)
		g.get(link).is(http.StatusUnauthorized, "has been used, or has expired")
		code := g.get(invitation).find(`name="code" value="(\w+)"`)
		g.is("").send(
			http.MethodPost, signin.InvitationPath, "code", code,
		).then("Choose a password", "You are in no team yet")
		s.pass(signin.InvitationLife)
		g.send(
			http.MethodPost, signin.InvitationPath, "code", address(t, late).Query().Get("code"),
		).is(http.StatusUnauthorized)

		for range signin.FailuresPerAddress + 5 {
			g.get(link)
		}
		if n := strings.Count(s.events("session.refuse"), "\n"); n != 7+signin.FailuresPerAddress {
			t.Errorf("%d dead links were audited", n)
		}
	})
}

func TestFormsComeOnlyFromOurPages(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g, other := s.as("admin"), s.as("admin")
	g.send(http.MethodPost, "/logout").is(http.StatusForbidden, "reload the page")
	g.send(http.MethodPost, "/logout", "csrf", other.csrf()).is(http.StatusForbidden)
	g.send(http.MethodPost, "/logout?csrf="+g.csrf()).is(http.StatusForbidden)
	for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "https://example.com"} {
		g.with(name, value).post("/logout").is(http.StatusForbidden, "another site")
		s.guest("").with(name, value).signIn("admin", goodPassword).is(http.StatusForbidden, "another site")
	}
	g.signIn("admin", strings.Repeat("x", session.MaxPublicForm)).is(http.StatusRequestEntityTooLarge)
	g.signIn("a\x00", "x").is(http.StatusUnprocessableEntity)
	// A cookie opens no API, and a token no page.
	g.get("/api/v1/sign-in").is(http.StatusUnauthorized)
	s.guest("").with("Authorization", "Bearer "+s.token).is("")
	g.is("admin").with(session.CSRFHeader, g.csrf()).send(http.MethodPost, "/logout").leadsTo("/login")
}

func FuzzSignInLeadsOnlyToThisServer(f *testing.F) {
	for _, seed := range []string{
		"", "/a?b=c", "//example.com", `/\example.com`, "/\t/example.com", "https://example.com", "/.//example.com",
		`/a/../\example.com`, "javascript:1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, next string) {
		w := httptest.NewRecorder()
		http.Redirect(w, httptest.NewRequest(http.MethodGet, "/login", nil), session.LocalPath(next), http.StatusSeeOther)
		// This is how a browser reads it.
		to := strings.NewReplacer(`\`, "/", "\t", "", "\n", "", "\r", "").Replace(w.Header().Get("Location"))
		if !strings.HasPrefix(to, "/") || strings.HasPrefix(to, "//") {
			t.Errorf("%q leads to %q", next, to)
		}
	})
}

func TestSecretsAreKeptFromScriptsAndFromTheDisk(t *testing.T) {
	t.Parallel()
	for external, secure := range map[string]bool{"": false, "https://furrow.example.com": true} {
		var dir string
		s := newSite(t, func(cfg *server.Config) { cfg.ExternalURL, dir = external, cfg.DataDir })
		s.addUser("ada", goodPassword)
		secrets := []string{goodPassword, address(t, s.link("ada")).Query().Get("code")}
		lines := s.guest("").with("Origin", external).signIn("ada", goodPassword).leadsTo("/").header.Values("Set-Cookie")
		for _, line := range lines {
			c, err := http.ParseSetCookie(line)
			must(t, err)
			if !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure != secure ||
				strings.HasPrefix(c.Name, "__Host-") != secure {
				t.Errorf("at %q the cookie is %s", external, line)
			}
			secrets = append(secrets, c.Value)
		}
		stored := s.logged()
		for _, name := range []string{"furrow.db", "furrow.db-wal"} {
			data, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			stored += string(data)
		}
		for _, secret := range secrets {
			if len(lines) != 2 || !strings.Contains(stored, "$argon2id$") || strings.Contains(stored, secret) {
				t.Errorf("with %d cookies, %q is stored or logged", len(lines), secret)
			}
		}
	}
}

func TestACodeGivesOneTokenToItsAsker(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		proof := signin.Redemption{
			Client:      signin.FurrowCLI,
			RedirectURI: "http://127.0.0.1:10001/login",
			Verifier:    "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk",
		}
		ask := "/oauth/authorize?response_type=code&client_id=furrow-cli&state=s1&code_challenge_method=S256" +
			"&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM&redirect_uri=" + url.QueryEscape(proof.RedirectURI)
		s.guest("").get(ask).leadsTo(session.SignInURL(ask))
		g, cli := s.as("admin"), s.client("")
		contains(
			t, g.get(ask).is(http.StatusOK, "furrow login").header.Get("Content-Security-Policy"),
			"form-action 'self' http://127.0.0.1:10001",
		)
		g.post(
			strings.Replace(ask, "127.0.0.1", "example.com", 1), "answer", "allow", "days", "7",
		).is(http.StatusUnprocessableEntity, "redirect_uri")
		g.post(ask, "answer", "allow", "days", "9999").is(http.StatusUnprocessableEntity)
		g.post(ask, "answer", "refuse").leadsTo(proof.RedirectURI + "?error=access_denied&state=s1")
		g.post(strings.Replace(ask, "furrow-cli", "terraform-cli", 1), "answer", "refuse").is(http.StatusOK, "Ctrl-C")
		newCode := func() string {
			return address(t, g.post(ask, "answer", "allow", "days", "7").location()).Query().Get("code")
		}
		spent := func(code string, proof signin.Redemption) {
			t.Helper()
			_, err := cli.RedeemCode(t.Context(), code, proof)
			refused(t, err, "has been used, has expired or is another client's")
		}

		code, thief := newCode(), proof
		thief.Verifier = "guess"
		spent(code, thief)
		spent(code, proof)
		code = newCode()
		s.pass(signin.CodeLife)
		spent(code, proof)
		spent(address(t, s.link("")).Query().Get("code"), proof)
		code = newCode()
		s.guest("").get("/login/link?code=" + code).is(http.StatusUnauthorized)
		token, err := cli.RedeemCode(t.Context(), code, proof)
		must(t, err)
		spent(code, proof)
		g.send(
			http.MethodPost, "/oauth/token", "grant_type", "authorization_code",
		).is(http.StatusBadRequest, `"error":"invalid_grant"`)
		g.send(
			http.MethodPost, "/oauth/token", "grant_type", "refresh_token",
		).is(http.StatusBadRequest, `"error":"unsupported_grant_type"`)

		cli.Token = token.AccessToken
		_, err = cli.SignIn(t.Context())
		must(t, err)
		s.pass(7 * 24 * time.Hour)
		_, err = cli.SignIn(t.Context())
		refused(t, err, "expired")
	})
}
