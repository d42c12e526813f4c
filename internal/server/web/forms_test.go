package web_test

import (
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
)

var (
	formPattern  = regexp.MustCompile(`(?s)<form method="post" action="([^"]*)".*?</form>`)
	fieldPattern = regexp.MustCompile(`(?s)<input [^>]*>|<textarea .*?</textarea>|<select .*?</select>`)
)

func part(text, pattern string) string {
	return html.UnescapeString(append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1])
}

// submit posts the page's first form that holds a text, as a browser would after the edits.
func (r reply) submit(holding string, edits ...string) reply {
	r.guest.site.t.Helper()
	for _, form := range formPattern.FindAllStringSubmatch(r.raw, -1) {
		if !strings.Contains(form[0], holding) {
			continue
		}
		// Of two values with one name, the first counts.
		pairs := slices.Clone(edits)
		for _, field := range fieldPattern.FindAllString(form[0], -1) {
			value := part(field, ` value="([^"]*)"`)
			switch {
			case strings.Contains(field, `type="checkbox"`) && !strings.Contains(field, " checked"):
				continue
			case strings.HasPrefix(field, "<textarea"):
				value = part(field, `(?s)>\n(.*)</textarea>`)
			case strings.Contains(field, " selected"):
				value = part(field, `value="([^"]*)" selected`)
			}
			pairs = append(pairs, part(field, ` name="([^"]*)"`), value)
		}
		return r.guest.send(http.MethodPost, html.UnescapeString(form[1]), pairs...)
	}
	r.fail("no form holds %q", holding)
	return r
}

func TestAVariablesFormStoresOnlyWhatWasMeant(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	ctx, g, ws := t.Context(), s.as("admin"), authz.Ref{Org: org, Name: "app"}
	s.uploaded("app")
	set, err := s.Variables.CreateVariableSet(ctx, s.admin, org, protocol.VariableSetChange{Name: new("cloud")})
	must(t, err)
	// stored reads a variable with its value, which only an edit is given.
	for address, stored := range map[string]func(read func(*variable.Variable) error) error{
		app + "/app/variables": func(read func(*variable.Variable) error) error {
			all, err := s.Variables.Variables(ctx, s.admin, ws)
			must(t, err)
			_, err = s.Variables.EditVariable(ctx, s.admin, ws, all[0].ID, read)
			return err
		},
		"/settings/variable-sets/" + set.ID: func(read func(*variable.Variable) error) error {
			found, err := s.Variables.VariableSet(ctx, s.admin, authz.Ref{ID: set.ID})
			must(t, err)
			_, err = s.Variables.EditSetVariable(ctx, s.admin, authz.Ref{ID: set.ID}, found.Variables[0].ID, read)
			return err
		},
	} {
		holds := func(value, description string) {
			t.Helper()
			must(t, stored(func(v *variable.Variable) error {
				if v.Value != value || v.Description != description {
					t.Errorf("%s has %+v, want %q and %q", address, v, value, description)
				}
				return nil
			}))
		}
		g.page(address).submit("Add a variable", "key", "k", "sensitive", "on").then("its value is empty").lacks("Edit k")
		old := g.page(address).submit("Add a variable", "key", "k", "value", "first").then("Edit k")
		g.page(address).submit("Edit k", "value", "second").then("second")
		old.submit("Edit k", "description", "words").then("words")
		holds("second", "words")
		old.submit("Edit k", "value", "third").then("has changed the value of k")
		g.page(address).submit("Edit k", "value", "", "sensitive", "on").then("its value is empty")
		holds("second", "words")

		g.page(address).submit("Edit k", "value", "hunter2\r\n", "sensitive", "on").then().lacks("hunter2")
		holds("hunter2", "words")
		old.submit("Edit k", "description", "others").then("others")
		g.page(address).submit("Edit k").then("Its value is unchanged")
		holds("hunter2", "others")
		g.page(address).submit("Edit k", "value", "a key\r\nof lines\r\n").then()
		holds("a key\nof lines\n", "others")
	}

	old := g.page("/settings/variable-sets/" + set.ID)
	old.submit(`name="priority"`, "priority", "on").then()
	old.submit(`name="priority"`, "description", "words").then()
	set, err = s.Variables.VariableSet(ctx, s.admin, authz.Ref{ID: set.ID})
	must(t, err)
	if !set.Priority || set.Description != "words" {
		t.Errorf("the set is %+v", set)
	}
}

func TestReloadingASecretMakesNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	g := s.as("admin")
	count := func() int {
		tokens, err := s.Tokens.Tokens(t.Context(), s.admin, account.TokenOwner{Kind: access.KindUser})
		must(t, err)
		return len(tokens)
	}
	before, page := count(), g.page("/settings/tokens")
	token := page.submit("New token", "description", "ci").find(secretOnPage)
	g.page("/settings/tokens").submit("New token", "description", "ci").find(secretOnPage)
	page.submit("New token", "description", "ci").then("nothing more was made").lacks(token)
	if made := count() - before; made != 2 {
		t.Errorf("two forms made %d tokens", made)
	}

	s.addUser("ada", goodPassword)
	page = g.page("/settings/users/ada")
	path, code, _ := strings.Cut(page.submit("Reset the password").find(secretOnPage), "?code=")
	page.submit("Reset the password").then("nothing more was made")
	s.guest("").send(http.MethodPost, path, "code", code).guest.is("ada")
}
