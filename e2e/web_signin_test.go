package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
)

// One browser goes through every way of signing in, since only a real one enforces cookies' rules and the pages'
// policy.
func TestWebSignIn(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	must(t, err)
	t.Cleanup(func() { provider.Server.Close() })
	s := newServer(
		t, "--workers=0", "--oidc-issuer="+provider.Issuer(), "--oidc-client-id="+provider.ClientID,
		"FURROW_OIDC_CLIENT_SECRET="+provider.ClientSecret,
	)
	b := newBrowser(t, s.client.URL)
	b.tolerate("status of 401")
	// tofu closes its port as soon as it has its code.
	b.tolerate("at http://localhost:")
	signOut := func() { b.click("Account: ").click("Sign out").shows("You have signed out") }

	b.open(s.process.printed(linkPattern)).open("/settings/teams").click("New team").fill(
		"name", "apps!",
	).click("Create team")
	b.showsIn("dialog[open]", "is not a valid name")
	equal(t, "what the refused form kept",
		evaluate[string](b, `document.querySelector("dialog[open] [name=name]").value`), "apps!")
	b.fill("name", "apps").click("Create team").shows("The team is created")
	b.click("Give access").choose("level", "admin").click("Give access").shows("The access is given", "Default Project")
	b.fill("groups", "engineering").click("Save").shows("The team is saved")
	team := b.location()
	invitation := b.click("Users").shows("Everyone who can").click("New user").fill(
		"name", "ada",
	).click("Create user").match(linkPattern)
	b.open(team).click("Add member").fill("add", "ada").click("Add").shows("members are changed").inspect("team")
	b.open("/settings/users/ada").shows("ada").inspect("user")
	b.open("/settings/variable-sets").click("New set").fill(
		"name", "cloud",
	).click("Create set").shows("The set is created")
	b.click("Add variable").fill("key", "no good").fill("value", "hunter2").clickOn(find(
		"[name=sensitive]", "true",
	)).click("Add").showsIn("dialog[open]", "no good")
	equal(t, "what is kept of a sensitive variable",
		evaluate[string](b,
			`["key", "value"].map((name) => document.querySelector("dialog[open] [name=" + name + "]").value).join()`),
		"no good,")
	b.click("Go back").inspect("variable-set")
	b.open("/settings/workers/default").shows("default").inspect("pool")
	signOut()

	b.open(invitation).inspect("invitation")
	b.clickOn(find("button", "true")).shows("Choose a password").inspect("password")
	b.fill("password", adaPassword).fill("again", adaPassword).click("Set password").shows(
		"Your password is set", "default/apps",
	).hides(adaPassword)
	signOut()

	// tofu sends a browser that is not signed in through the sign-in page, and gets its code from it.
	user, host := newcomer(t), s.getenv("TF_CLOUD_HOSTNAME")
	shell{t: t, dir: user.getenv("HOME")}.write(files{".terraform.d/furrow.tfrc": s.generatedHostBlock()})
	login := stockLogin(user, "tofu", host)
	b.open(login.printed(authorizePattern)).fill("name", "ada").fill(
		"password", "wrong\r",
	).shows("The name or the password is wrong")
	b.fill("password", adaPassword+"\r").shows("Log in a command line", "ada").inspect("consent")
	b.click("Allow")
	login.exits(0)
	initsWithSavedToken(user, "tofu", host)

	b.await(`location.hostname !== "127.0.0.1"`).open("/settings/tokens").shows("terraform login or tofu login")
	equal(t, "the cookies that a script can read", evaluate[string](b, "document.cookie"), "")
	token := b.click("New token").fill("description", "laptop").click("Create token").match(`furrow_\w+`)
	s.rawRequest(token, http.MethodGet, "/api/v1/sign-in", "").is(t, "the new token", http.StatusOK, `"ada"`)
	b.click("Done").shows("laptop").hides(token).clickOn(find(
		"tr:last-child button", "true",
	)).shows("Revoke “laptop”?").click("Revoke").shows("The token is revoked")
	s.rawRequest(token, http.MethodGet, "/api/v1/sign-in", "").is(t, "the revoked token", http.StatusUnauthorized)
	signOut()

	b.open("/settings").click("Continue with single sign-on").shows("jane.doe", "Single sign-on", "default/apps")
	if strings.Contains(s.process.all.String(), provider.ClientSecret) {
		t.Error("the client's secret was logged")
	}
}
