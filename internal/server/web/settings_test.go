package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/variable"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
)

const secretOnPage = `id="secret"><div class="copyable"><pre>([^<]+)`

func TestATokenIsShownOnceAndRevoked(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g := s.as("admin")
	s.addTeam("apps")
	team := g.get("/settings/tokens").find(`value="(team [^"]+)">The team apps`)
	for owner, name := range map[string]string{
		"user":         "admin",
		team:           "team:apps",
		"organization": "organization:default",
	} {
		token := g.post(
			"/settings/tokens", "description", "<b>ci</b>", "owner", owner, "days", "1",
		).is(http.StatusOK).find(secretOnPage)
		c, err := s.Tokens.Authenticate(t.Context(), token)
		must(t, err)
		if c.Name != name {
			t.Errorf("the token of %q is %s's", owner, c.Name)
		}
		page := g.get("/settings/tokens").is(http.StatusOK, "<b>ci</b>").lacks(token)
		if strings.Contains(page.raw, "<b>") {
			t.Error("a description is not shown as text")
		}
		g.post(page.form(c.TokenID+"/revoke"), "back", "/settings/tokens").then("The token is revoked").lacks("<b>ci</b>")
		_, err = s.Tokens.Authenticate(t.Context(), token)
		refused(t, err, "unknown")
	}
	g.post("/settings/tokens", "owner", "user", "days", "0").then("Choose when the token expires")
	g.post("/settings/tokens", "owner", "worker", "days", "1").then("Choose whom")
	g.post("/settings/tokens", "owner", "user", "days", "1").is(http.StatusOK)
	s.pass(25 * time.Hour)
	s.as("admin").get("/settings/tokens").is(http.StatusOK, "Expired")
}

func TestAnAdminLetsSomeoneInAndOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g, ada := s.as("admin"), s.guest("")
	g.post("/settings/users", "name", "no good").then("not a valid name")
	link := g.post("/settings/users", "name", "ada", "email", "ada@example.com").find(secretOnPage)
	ada.send(
		http.MethodPost, "/login/invitation", "code", address(t, link).Query().Get("code"),
	).then("Signed in as ada<").lacks("Variable sets")

	page := g.post("/settings/teams", "name", "apps").then("No members", "No access yet")
	g.post(page.form("/members"), "add", "nobody").then(`There is no user "nobody"`)
	g.post(page.form("/members"), "add", "ada").then("ada@example.com")
	g.post(page.form("/grants"), "level", "plan", "on", "workspace", "workspace", "gone").then(`"gone" not found`)
	g.post(
		page.form("/grants"), "level", "admin", "on", "organization", "workspace", "gone",
	).then("something wider is chosen")
	g.post(page.form("/grants"), "level", "plan", "on", "project Default Project").then("The access is given")
	page = g.post(
		page.form(`/teams/[\w-]+`), "name", "web", "groups", "dev\r\n\r\n ops ", "duties", "on", "manage-pools", "on",
	).then("dev\nops")
	g.get("/settings/teams").is(http.StatusOK, "plan on project Default Project", "dev, ops")
	ada.get("/settings/workers").is(http.StatusOK, "New pool")
	g.post(page.form("/revoke")).then("No access yet")
	g.post(page.form("/members"), "remove", "ada").then("No members")
	g.post(page.form("/delete")).then("The team is deleted").lacks(">web<")
	members := g.post("/settings/members", "user", "grace@example.com").then("Invited")
	g.post(
		members.find(`id="remove-[^"]+" popover aria-label="Remove ada[^>]+><form method="post" action="([^"]+)"`),
	).then("The member is removed").lacks("ada@")

	g.post("/settings/users/ada", "change", "admin", "admin", "on").then("ada@example.com")
	ada.get("/settings/users").is(http.StatusOK, "No password yet").lacks("invited:")
	g.post("/settings/users/ada", "change", "disabled", "disabled", "on").then("Enable")
	ada.is("")
	g.get("/settings/users/admin").is(http.StatusOK).lacks("Delete", "Disable")
	g.post("/settings/users/ada/delete").then("ada is deleted").lacks("ada@")
}

func TestSensitiveValuesAreWriteOnly(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g := s.as("admin")
	g.get("/settings/variable-sets").is(http.StatusOK, "No variable sets")
	page := g.post("/settings/variable-sets", "name", "cloud").then("No variables", "Nothing yet")
	add := page.form("/variables")
	g.post(
		add, "key", "bad key", "category", "terraform", "value", "hunter2", "sensitive", "on",
	).then("bad key").lacks("hunter2")
	edit := g.post(
		add, "key", "KEY", "category", "env", "value", "hunter2\r\nline", "sensitive", "on",
	).then("Sensitive").lacks("hunter2").form(`/variables/[\w-]+`)
	stored := func(want string) {
		t.Helper()
		set, err := s.Variables.VariableSet(t.Context(), s.admin, authz.Ref{Org: "default", Name: "cloud"})
		must(t, err)
		_, err = s.Variables.EditSetVariable(t.Context(), s.admin, authz.Ref{ID: set.ID}, set.Variables[0].ID,
			func(v *variable.Variable) error {
				if v.Value != want || !v.Sensitive {
					t.Errorf("the variable is %+v, want %q", v, want)
				}
				return nil
			})
		must(t, err)
	}
	g.post(edit, "key", "KEY", "category", "env", "value", "", "description", "kept").then("kept").lacks("hunter2")
	stored("hunter2\nline")
	g.post(edit, "key", "KEY", "category", "env", "value", "hunter3").then("saved").lacks("hunter3")
	stored("hunter3")
	g.get("/settings/audit").is(http.StatusOK, "KEY").lacks("hunter")

	project := g.post(
		page.form("/targets"), "on", "project Default Project",
	).then().find(`name="remove-project" value="([^"]+)"`)
	g.get("/settings/variable-sets").is(http.StatusOK, "1 project")
	g.post(page.form("/targets"), "remove-project", project).then("Nothing yet")
	page = g.post(
		page.form(`/variable-sets/[\w-]+`), "name", "cloud", "global", "on",
	).then("Every workspace of the organization, now")
	page = g.post(page.form(`/variables/[\w-]+/delete`)).then("No variables")
	g.post(page.form("/delete")).then("No variable sets")
}

func TestAPoolGetsATokenAndAWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g := s.as("admin")
	g.post("/settings/workers", "name", "edge").then("No worker has been heard", "No tokens")
	token := g.post("/settings/workers/edge/tokens",
		"description", "rack 1").is(http.StatusOK, "furrow worker").find(secretOnPage)
	c, err := s.Tokens.Authenticate(t.Context(), token)
	must(t, err)
	s.StopWaiting()
	_, err = s.Dispatch.Claim(t.Context(), c, protocol.ClaimRequest{Protocol: protocol.WorkerProtocol, Worker: "rack-1"})
	must(t, err)
	g.get("/settings/workers").is(http.StatusOK, "rack-1", "Live").lacks(token)
	g.post("/settings/workers/edge", "workspaces", "gone").then("gone")
	page := g.post("/settings/workers/edge", "projects", "Default Project").then("The pool is saved", "\nDefault Project")
	g.post(page.form("/revoke")).then("No tokens")
	g.get("/settings/workers/default").is(http.StatusOK).lacks("Delete")
	g.post("/settings/workers/default", "projects", "Default Project").then("The pool is saved", "\nDefault Project")
	g.post("/settings/workers/edge/delete").then("The pool is deleted").lacks(">edge<")
}

func TestTheAuditLogIsPagedAndFiltered(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g := s.as("admin")
	g.get("/settings/audit").is(http.StatusOK, "Nothing has changed yet")
	g.get("/settings/audit?scope=server&action=session").is(http.StatusOK, "session.begin").lacks("token.create")
	for i := range 205 {
		s.addTeam(fmt.Sprint("t", i))
	}
	first := g.get("/settings/audit?action=team.create").is(http.StatusOK, ">t204<").lacks(">t0<")
	g.get(first.find(`rel="next" href="([^"]+)"`)).is(http.StatusOK, ">t0<", "Newest").lacks(">t204<", `rel="next"`)
	today := time.Now().UTC()
	g.get("/settings/audit?actor=admin&target=t7&to="+today.Format(time.DateOnly)).is(http.StatusOK, ">t7<").lacks(">t8<")
	g.get("/settings/audit?from="+today.AddDate(0, 0, 1).Format(time.DateOnly)).is(http.StatusOK, "Nothing matches")
	g.get("/settings/audit?from=monday").is(http.StatusUnprocessableEntity, "must be a date")
}

var (
	settingsLink = regexp.MustCompile(`href="(/settings[^"]*)"`)
	settingsForm = regexp.MustCompile(`<form method="post" action="(/settings[^"]*)"`)
	inlineCode   = regexp.MustCompile(`<style|<script>|\s(style|on[a-z]+)=`)
)

// crawl opens every Settings page that the guest is led to, and returns those and their forms' addresses.
func (g *guest) crawl() (pages, forms map[string]bool) {
	g.site.t.Helper()
	pages, forms = map[string]bool{}, map[string]bool{}
	var visit func(string)
	visit = func(address string) {
		// The audit log links to each way of narrowing it.
		if path, _, _ := strings.Cut(address, "?"); !pages[path] {
			pages[path] = true
			page := g.get(address).is(http.StatusOK).lacks("hunter2")
			if inlineCode.MatchString(page.raw) {
				page.fail("it has inline script or style")
			}
			for _, form := range settingsForm.FindAllStringSubmatch(page.text, -1) {
				forms[form[1]] = true
			}
			for _, link := range settingsLink.FindAllStringSubmatch(page.text, -1) {
				visit(link[1])
			}
		}
	}
	visit("/settings")
	return pages, forms
}

func TestSettingsOfferOnlyWhatTheyAllow(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		admin := s.as("admin")
		for _, name := range []string{"reader", "outsider"} {
			s.addUser(name, "")
		}
		team := admin.post("/settings/teams", "name", "readers").then()
		admin.post(team.form("/members"), "add", "reader").then()
		admin.post(team.form("/grants"), "level", "read", "on", "organization").then()
		set := admin.post("/settings/variable-sets", "name", "cloud").then()
		admin.post(set.form("/variables"), "key", "KEY", "category", "env", "value", "hunter2", "sensitive", "on").then()
		admin.post("/settings/workers", "name", "edge").then()
		admin.post("/settings/workers/edge/tokens").is(http.StatusOK)
		pages, forms := admin.crawl()
		if len(pages) < 15 || len(forms) < 25 {
			t.Fatalf("an admin has only %d pages and %d forms", len(pages), len(forms))
		}

		guests := map[string]*guest{"reader": s.as("reader"), "outsider": s.as("outsider")}
		before := s.events("")
		// With these, any form that is let through changes something.
		fields := []string{
			"name", "new", "key", "new", "category", "env", "level", "admin", "on", "organization", "add", "outsider",
			"user", "outsider",
			"owner", "organization", "days", "1", "change", "admin", "admin", "on",
		}
		for name, g := range guests {
			own, offered := g.crawl()
			for form := range offered {
				if path, _, _ := strings.Cut(form, "?"); path != "/settings/tokens" && path != "/settings/account/password" {
					t.Errorf("%s is offered %s", name, form)
				}
			}
			for page := range pages {
				if r := g.get(page); !own[page] && r.status != http.StatusForbidden && r.status != http.StatusNotFound {
					t.Errorf("%s is not led to %s, and gets %d there", name, page, r.status)
				}
			}
			for form := range forms {
				g.post(form, fields...)
			}
		}
		for form := range forms {
			admin.send(http.MethodPost, form, fields...).is(http.StatusForbidden)
			s.guest("").send(http.MethodPost, form, fields...).is(http.StatusUnauthorized)
		}
		if after := s.events(""); after != before {
			t.Errorf("refused forms did this:\n%s", strings.TrimPrefix(after, before))
		}
	})
}
