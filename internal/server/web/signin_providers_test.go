package web_test

import (
	"net/http"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"furrow/internal/protocol"
	"furrow/internal/server"
)

func TestSingleSignOnKnowsTheWaysOfLargeProviders(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	s := newSite(t, func(cfg *server.Config) { cfg.SSO = p.config() })
	s.addTeam("invited")
	s.addTeam("network", "net")
	for _, email := range []string{"entra@example.com", "okta@example.com"} {
		_, err := s.Teams.AddMember(
			t.Context(), s.admin, org, protocol.MemberRequest{User: email, Teams: []string{"invited"}},
		)
		must(t, err)
	}
	okta := named("1", "okta", "net")
	okta.claims["email"] = "okta@example.com"
	okta.info = jwt.MapClaims{"email": "okta@example.com", "email_verified": true}
	p.visit(s, okta).then("default/invited, default/network")

	// Without user info, only someone whose teams hang on it is turned away, and they lose none.
	p.noInfo.Store(true)
	in := p.visit(s, okta).then("default/network")
	p.visit(s, person{subject: "1"}).is(http.StatusUnauthorized, "did not say which groups")
	in.guest.page("/settings", "default/network")
	p.visit(s, person{subject: "2"}).then("You are in no team yet")
	contains(t, s.logged(), "ask for the user's claims")

	// Entra ID leaves out the groups of someone who is in none. Its admin may add xms_edov later.
	entra := named("3", "entra", "net")
	entra.claims["tid"], entra.claims["ver"] = "tenant", "2.0"
	entra.claims["email"], entra.claims["xms_edov"] = "entra@example.com", false
	p.visit(s, entra).then("default/network").lacks("default/invited")
	contains(t, s.events("user.create"), "has not verified entra@example.com")
	delete(entra.claims, "groups")
	entra.claims["xms_edov"] = true
	p.visit(s, entra).then("default/invited").lacks("default/network")

	// Keycloak lists a scope that this client may not use.
	g := s.guest("")
	refuse := func(asked reply) reply {
		return g.get("/login/sso/callback?error=invalid_scope&state=" + address(t, asked.location()).Query().Get("state"))
	}
	again := refuse(g.get("/login/sso?next=/settings/tokens"))
	if scope := address(t, again.location()).Query().Get("scope"); scope != "openid profile email" {
		t.Errorf("the second try asks for %q", scope)
	}
	p.QueueUser(named("4", "keycloak"))
	again.follow().follow().leadsTo("/settings/tokens").guest.is("keycloak")
	refuse(refuse(g.get("/login/sso"))).is(http.StatusUnauthorized, "--oidc-scopes")
}

func TestGooglesDomainServesAsAGroup(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	s := newSite(t, func(cfg *server.Config) {
		cfg.SSO = p.config()
		cfg.SSO.GroupsClaim, cfg.SSO.AllowedGroups = "hd", []string{"example.com"}
	})
	p.visit(s, person{
		subject: "1",
		claims:  jwt.MapClaims{"hd": "example.com", "email": "ada@example.com"},
	}).then("as ada<")
	p.visit(s, person{subject: "2", claims: jwt.MapClaims{"email": "eve@example.com"}}).is(http.StatusForbidden)
	p.noInfo.Store(true)
	p.visit(s, person{subject: "2"}).is(http.StatusUnauthorized, "did not say which groups")
}
