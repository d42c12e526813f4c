package web_test

import (
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"furrow/internal/protocol"
	"furrow/internal/server"
	"furrow/internal/server/authz"
	"furrow/internal/server/sso"
	"furrow/internal/server/store"
	"furrow/internal/testenv"
)

// provider is an identity provider on loopback.
type provider struct {
	*mockoidc.MockOIDC
	down atomic.Bool
	// noInfo makes only the user info fail.
	noInfo atomic.Bool
}

func newProvider(t *testing.T) *provider {
	t.Helper()
	key, err := mockoidc.DefaultKeypair()
	must(t, err)
	p := &provider{}
	p.MockOIDC, err = mockoidc.NewServer(key.PrivateKey)
	must(t, err)
	// Its sessions are in a map with no lock.
	var mu sync.Mutex
	must(t, p.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if p.down.Load() || p.noInfo.Load() && r.URL.Path == mockoidc.UserinfoEndpoint {
				http.Error(w, "down", http.StatusBadGateway)
				return
			}
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, p.Start(listener, nil))
	t.Cleanup(func() { p.Server.Close() })
	return p
}

func (p *provider) config() sso.Config {
	return sso.Config{Issuer: p.Issuer(), ClientID: p.ClientID, ClientSecret: p.ClientSecret}
}

// person is someone at the provider. Their claims go in the ID token, over its own, and info in the user info.
type person struct {
	subject      string
	claims, info jwt.MapClaims
}

func named(subject, name string, groups ...string) person {
	return person{
		subject: subject,
		claims:  jwt.MapClaims{"preferred_username": name, "groups": append([]string{}, groups...)},
	}
}

func (p person) ID() string { return p.subject }

func (p person) Userinfo([]string) ([]byte, error) {
	info := jwt.MapClaims{"sub": p.subject}
	for name, value := range p.info {
		info[name] = value
	}
	return json.Marshal(info)
}

func (p person) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{
		"iss":   base.Issuer,
		"aud":   base.Audience,
		"sub":   base.Subject,
		"exp":   base.ExpiresAt,
		"nonce": base.Nonce,
	}
	for name, value := range p.claims {
		claims[name] = value
	}
	return claims, nil
}

// depart takes the guest to the provider as someone, and returns the address that leads back.
func (p *provider) depart(g *guest, who person) string {
	g.site.t.Helper()
	p.QueueUser(who)
	return g.get("/login/sso?next=/settings/account").follow().location()
}

func (p *provider) visit(s *site, who person) reply {
	s.t.Helper()
	g := s.guest("")
	return g.get(p.depart(g, who))
}

func (s *site) addTeam(name string, groups ...string) {
	s.t.Helper()
	_, err := s.Teams.CreateTeam(s.t.Context(), s.admin, "default", protocol.TeamChange{Name: &name, OIDCGroups: &groups})
	must(s.t, err)
}

func TestSingleSignOnFollowsGroupsAndTakesOverNobody(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, database string) {
		p := newProvider(t)
		s := newSite(t, func(cfg *server.Config) {
			cfg.SSO, cfg.Database = p.config(), textIf(store.IsPostgres(database), database)
		})
		s.addTeam("network", "net", "ops")
		s.addTeam("apps", "dev")
		s.addTeam("by-hand")
		s.guest("").get("/login").is(http.StatusOK, "Continue with single sign-on")
		asked := address(t, s.guest("").get("/login/sso").location()).Query()
		if asked.Get("code_challenge_method") != "S256" || asked.Get("nonce") == "" ||
			asked.Get("scope") != "openid profile email groups" {
			t.Errorf("the provider was asked for %v", asked)
		}

		first := p.visit(s, named("1", "Ada", "ops", "dev", "other")).leadsTo("/settings/account").then(
			"Signed in as ada<", "Single sign-on", "default/apps, default/network",
		).lacks("New password")
		_, err := s.Teams.ChangeMembers(
			t.Context(), s.admin, authz.Ref{Org: "default", Name: "by-hand"},
			protocol.MembersChange{Add: []string{"ada"}},
		)
		must(t, err)
		// A new name is the same person, and what their groups no longer give goes from every session.
		p.visit(s, named("1", "countess", "net")).then(
			"Signed in as ada<", "default/by-hand, default/network",
		).lacks("default/apps")
		first.guest.get("/settings").is(http.StatusOK).lacks("default/apps")

		p.visit(s, named("2", "ada")).then("Signed in as ada-2<", "You are in no team yet")
		p.visit(s, named("3", "admin@example.com")).then("Signed in as admin-2<").lacks("Site admin")
		refused(
			t,
			s.SignIn.ChangePassword(t.Context(), s.admin, protocol.PasswordChange{User: "ada", Password: goodPassword}),
			"identity provider",
		)
		_, err = s.SignIn.CreateSignInLink(t.Context(), s.admin, protocol.LinkRequest{User: "ada"})
		refused(t, err, "identity provider")

		// Only an address that the provider has verified takes up an invitation.
		_, err = s.Teams.AddMember(t.Context(), s.admin, "default", protocol.MemberRequest{
			User:  "grace@example.com",
			Teams: []string{"by-hand"},
		})
		must(t, err)
		p.visit(s, person{
			subject: "4",
			claims:  jwt.MapClaims{"email": "grace@example.com"},
		}).then("Signed in as grace<").lacks("by-hand")
		p.visit(s, person{
			subject: "5",
			claims:  jwt.MapClaims{"email": "grace@example.com", "email_verified": true},
		}).then("default/by-hand")

		_, err = s.Users.UpdateUser(t.Context(), s.admin, "ada", protocol.UserChange{Disabled: new(true)})
		must(t, err)
		p.visit(s, named("1", "ada", "net")).is(http.StatusUnauthorized, "disabled")
		contains(t, s.events(""), `ada user.create ada subject "1"`,
			"ada session.begin ada with single sign-on", "ada team.remove-member apps", "session.refuse ada")
	})
}

func TestSingleSignOnRefusesWhatItCannotTrust(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	p.down.Store(true)
	s := newSite(t, func(cfg *server.Config) { cfg.SSO = p.config() })
	s.guest("").get("/login/sso").is(http.StatusUnauthorized, "could not be reached", `name="password"`)
	p.down.Store(false)

	g := s.guest("")
	back := p.depart(g, named("1", "ada"))
	s.guest("").get(back).is(http.StatusUnauthorized, "not begun in this browser")
	// A code that was issued to another browser fails the PKCE check, whatever state comes with it.
	other := s.guest("")
	own := address(t, p.depart(other, named("2", "eve")))
	other.get(own.Path+"?code="+address(t, back).Query().Get("code")+"&state="+
		own.Query().Get("state")).is(http.StatusUnauthorized, "could not be used")
	back = p.depart(g, named("1", "ada"))
	g.get(back+"&error=access_denied").is(http.StatusUnauthorized, "refused", "access_denied")
	g.get(back).is(http.StatusUnauthorized, "not begun in this browser")

	for cause, claims := range map[string]jwt.MapClaims{
		"wrong nonce":           {"nonce": "other"},
		"expected audience":     {"aud": "other"},
		"different provider":    {"iss": "https://example.com"},
		"token is expired":      {"exp": 1},
		"not a list of strings": {"groups": 7},
	} {
		p.visit(s, person{subject: "1", claims: claims}).is(http.StatusUnauthorized, "could not be used").guest.is("")
		contains(t, s.logged(), cause)
	}
	p.visit(s, person{subject: "1", info: jwt.MapClaims{"sub": "2"}}).is(http.StatusUnauthorized)
	p.visit(s, person{
		subject: "1",
		claims: jwt.MapClaims{
			"_claim_names":   map[string]string{"groups": "a"},
			"_claim_sources": map[string]any{"a": map[string]string{}},
		},
	}).is(http.StatusForbidden, "too many")

	// The provider quotes a wrong secret back.
	wrong := newSite(t, func(cfg *server.Config) { cfg.SSO = p.config(); cfg.SSO.ClientSecret = "hunter2" })
	p.visit(wrong, named("1", "ada")).is(http.StatusUnauthorized).lacks("hunter2")
	contains(t, wrong.logged(), "invalid_client")
	if strings.Contains(wrong.logged()+wrong.events(""), "hunter2") {
		t.Errorf("the client's secret was logged: %s", wrong.logged())
	}
	users, err := s.Users.Users(t.Context(), s.admin, "")
	must(t, err)
	if len(users.Items) != 1 {
		t.Errorf("the users are %+v", users.Items)
	}
}

func TestSingleSignOnReadsTheClaimsThatItIsTold(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	s := newSite(t, func(cfg *server.Config) {
		cfg.SSO = p.config()
		cfg.SSO.NameClaim, cfg.SSO.GroupsClaim, cfg.SSO.AllowedGroups = "login", "realm.roles", []string{"staff"}
	})
	s.addTeam("network", "net")
	inInfo := func(subject string, roles ...string) person {
		return person{
			subject: subject,
			info:    jwt.MapClaims{"login": "user" + subject, "realm": map[string][]string{"roles": roles}},
		}
	}
	in := p.visit(s, inInfo("1", "staff", "net")).then("Signed in as user1<", "default/network")
	p.visit(s, inInfo("2", "net")).is(http.StatusForbidden, "none of the groups")
	p.visit(s, inInfo("1", "net")).is(http.StatusForbidden, "none of the groups")
	in.guest.is("")
	team, err := s.Teams.Team(t.Context(), s.admin, authz.Ref{Org: "default", Name: "network"})
	must(t, err)
	users, err := s.Users.Users(t.Context(), s.admin, "")
	must(t, err)
	if len(team.Members) > 0 || slices.ContainsFunc(users.Items, func(u protocol.User) bool { return u.Name == "user2" }) {
		t.Errorf("the team has %+v, and the server %+v", team.Members, users.Items)
	}

	for cause, cfg := range map[string]sso.Config{
		"need --oidc-issuer": {ClientID: "a"},
		"--oidc-client-id":   {Issuer: "https://example.com"},
		"https://HOST":       {Issuer: "http://example.com", ClientID: "a"},
	} {
		refused(t, cfg.Validate(), cause)
	}
}
