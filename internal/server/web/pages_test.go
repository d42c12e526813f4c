package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// all returns the group of each match of a pattern, with spaces between.
func (r reply) all(pattern string) string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.text, -1) {
		found = append(found, match[1])
	}
	return strings.Join(found, " ")
}

func (r reply) lists(what, pattern, want string) reply {
	r.guest.site.t.Helper()
	if got := r.all(pattern); got != want {
		r.fail("the %s are %q, want %q", what, got, want)
	}
	return r
}

const (
	fleetRows  = `<div class="titled"><a class="name"[^>]*>([^<]+)`
	fleetTiles = `class="tile[^>]*><b>([^<]+)`
	graphNodes = `id="node-([^"]+)"`
)

func TestTheFleetIsCountedFilteredAndPaged(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.declare(declared("broken", map[string]string{"env": "prod", "team": "a"}))
		s.take().finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "It <b>broke</b>."})
		documents := []protocol.Workspace{
			declared("a_b", map[string]string{"env": "prod"}, "broken"),
			declared("axb", map[string]string{"env": "dev"}, "a_b"),
		}
		for i := range 125 {
			documents = append(documents, declared(fmt.Sprintf("w%03d", i), nil, "missing"))
		}
		s.declare(documents...)
		admin := s.as("admin")
		admin.get("/").leadsTo(app)
		first := admin.page(app, "0 of 128 workspaces ready.",
			"1–50 of 128", "Needs attention", "It <b>broke</b>.").lists("counts", fleetTiles, "0 0 127 0 0 1 0 0")
		if strings.Contains(first.raw, "<b>broke") {
			t.Fatal("a message became markup")
		}
		admin.page(app+"?page=3", "101–128 of 128", "w124").lacks("Needs attention", `rel="next"`)
		for query, want := range map[string]string{
			"q=A_":                           "a_b",
			"q=%25":                          "",
			"label=env":                      "a_b axb broken",
			"label=env%3Dprod":               "a_b broken",
			"label=env%3Dprod,+team":         "broken",
			"phase=Failed":                   "broken",
			"phase=Waiting&label=env%3Dprod": "a_b",
			"stack=none":                     "",
			"q=w12&phase=Waiting":            "w120 w121 w122 w123 w124",
		} {
			admin.page(app+"?"+query).lists("rows", fleetRows, want)
		}
		admin.page(app+"?phase=Failed&label=env").lists("counts, which ignore the phase,", fleetTiles, "0 0 2 0 0 1 0 0")
		for _, query := range []string{
			"phase=Odd", "page=0", "page=x", "page=99999999999999999999", "label=" + strings.Repeat("a,", 11),
		} {
			admin.get(app + "?" + query).is(http.StatusUnprocessableEntity)
		}
		admin.page(app+"/-/graph", "the first 120 of 128", "missing: Not found")
		admin.page(app+"/-/graph?around=a_b").lists("nodes", graphNodes, "a_b broken axb")

		reader := s.granted(access.LevelRead, "a_b")
		reader.page(app).lists("rows", fleetRows, "a_b").lists(
			"counts", fleetTiles, "0 0 1 0 0 0 0 0",
		).lacks("Needs attention")
		reader.page(app+"?label=team").lists("rows", fleetRows, "")
		for _, query := range []string{"", "?around=a_b"} {
			reader.page(app+"/-/graph"+query, "broken: Not found").lists("nodes", graphNodes, "a_b broken")
		}
	})
}

func TestPagesOfferOnlyWhatTheyAllow(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	for serial := 1; serial <= 2; serial++ {
		document := declared("app", nil)
		document.Spec.Module += fmt.Sprint(serial)
		s.declare(document)
		s.take().plans(0)
		s.take().applies(serial, "1.11.5")
	}
	admin := s.as("admin")
	admin.post(
		app+"/app/variables", "key", "token", "value", "hunter-9", "category", "env", "sensitive", "on",
	).then("Saved token.")
	waiting := s.take().plans(1).page
	s.declare(declared("other", nil, "missing"))
	version := admin.page(app + "/app/states").find(`href="([^"]+/states/sv-\w+)"`)
	pages := []string{
		app + "/app", app + "/app/runs", app + "/app/resources", app + "/app/variables", app + "/app/states", version,
		waiting, waiting + "/logs/plan",
	}
	forms := func(g *guest) (offered []string) {
		for _, page := range pages {
			offered = append(
				offered, strings.Fields(g.page(page).lacks("hunter-").all(`method="post" action="(/app/[^"]+)"`))...,
			)
		}
		slices.Sort(offered)
		return slices.Compact(offered)
	}
	every := append(
		forms(admin), version+"/revert", waiting+"/override", waiting+"/cancel", app+"/app/actions/release",
		app+"/app/actions/force-unlock", app+"/app/actions/lock",
	)

	for level, want := range map[access.Level]string{
		access.LevelRead:  "",
		access.LevelPlan:  "plan sync",
		access.LevelWrite: "pause plan sync approve discard variables delete",
	} {
		g := s.granted(level, "app")
		offered := forms(g)
		if got := regexp.MustCompile(`\S*/`).ReplaceAllString(strings.Join(offered, " "), ""); got != want {
			t.Errorf("with %s, the pages offer %q, want %q", level, got, want)
		}
		for _, form := range every {
			// A writer may do these, though not just now.
			untimely := level == access.LevelWrite && regexp.MustCompile(`/(revert|cancel|lock)$`).MatchString(form)
			if !slices.Contains(offered, form) && !untimely {
				g.post(form, "name", "app", "key", "k", "category", "env").is(http.StatusForbidden)
			}
		}
		g.get(app + "/other").is(http.StatusNotFound)
		if level != access.LevelWrite {
			g.get(waiting + "/plan").is(http.StatusForbidden)
		}
	}
	stranger, nobody := s.granted(access.LevelAdmin, "other"), s.guest("")
	for _, page := range append(
		pages, version+"/file", waiting+"/plan", waiting+"/text/plan", waiting+"/change?address=x.a",
		app+"/app/output?name=pw",
	) {
		stranger.get(page).is(http.StatusNotFound)
		stranger.get(strings.Replace(page, "/app/default/app", "/app/default/other", 1)).lacks("hunter-", "x.a")
		contains(t, nobody.get(page).location(), "/login")
	}
	for _, form := range every {
		stranger.post(form, "name", "app").is(http.StatusNotFound)
		admin.send(http.MethodPost, form, "name", "app").is(http.StatusForbidden)
	}
	admin.page(waiting, "Waiting for approval")
}

func TestStatesAreComparedAndRolledBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	admin := s.as("admin")
	for i, engine := range []string{"1.5.7", "1.11.5", "1.11.5"} {
		document := declared("app", nil)
		document.Spec.Module += fmt.Sprint(i)
		s.declare(document)
		s.take().plans(0)
		s.take().applies(i+1, engine)
	}
	versions := strings.Fields(admin.page(app + "/app/states").all(`class="name nowrap" href="([^"]+)"`))
	admin.page(versions[0], "serial 2</a> to serial 3",
		`"size-2"`, `"size-3"`, "(sensitive)").lacks("hunter-", "Roll back")
	admin.page(versions[1], "Values are hidden").lacks("size-1", "hunter-")
	admin.page(versions[1]+"?values=shown", `"size-1"`).lacks("hunter-")
	admin.page(versions[0]+"/file", "hunter-3")
	admin.page(app + "/app").lacks("hunter-")
	admin.page(app+"/app/output?name=pw", "hunter-3")

	admin.post(app + "/app/actions/lock").then("Locked by you")
	admin.post(versions[1] + "/revert").then("is locked by User admin")
	writer := s.granted(access.LevelWrite, "app")
	writer.page(app+"/app", "Locked by admin").lacks("Force unlock")
	admin.post(app+"/app/variables", "key", "k", "value", "v", "category", "terraform").then("Saved k.")
	admin.page(
		admin.page(app+"/app/runs").all(`href="([^"]+)" data-row>[^<]+</a> *</td><td><span class="badge tone-plain`),
		"Blocked", "when admin unlocks the state",
	)
	admin.post(app + "/app/actions/unlock").then()
	s.take().plans(0)
	s.take().applies(4, "1.11.5")
	admin.post(versions[1] + "/revert").then("Serial 5 is now current: rolled back to serial 2.")
	contains(t, s.events("state"), "admin state.rollback app")
}

func TestAHoldAFailureAndABlockedRunSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	admin := s.as("admin")
	s.declare(declared("app", nil))
	s.take().plans(0)
	lost := s.take().finish(run.Result{Outcome: run.Lost, Message: "The engine was killed.", Suspects: []string{"x.a"}})
	admin.page(lost.page, "This run holds the workspace")
	admin.page(app+"/app", "The engine was killed.", "x.a", "Had begun it", "Release the hold").lacks("Retry", "Sync now")
	admin.post(app + "/app/actions/release").then().lacks("Release the hold")
	admin.post(app + "/app/actions/retry").then("Reconciling")

	planning := s.take()
	admin.page(planning.page, "Cancel run").lacks("Force cancel")
	admin.post(planning.page+"/cancel").then("Canceling", "Force cancel")
	admin.post(planning.page + "/force-cancel").then().lacks("Force cancel")
	planning.finish(run.Result{Outcome: run.Interrupted})
	admin.post(planning.page + "/approve").then("has already ended as canceled")
	admin.post(app+"/app/actions/plan").then("Plan only", "Waiting for a worker")
	s.take().plans(3)
	admin.page(app+"/app", "Failed", "Retry").lacks("Approve")

	// Runs from the CLI queue behind each other.
	c := s.uploaded("cli")
	ahead, behind := c(), c()
	admin.page(app+"/cli/runs/"+behind, "Blocked", `href="`+app+"/cli/runs/"+ahead+`"`)

	admin.post(app+"/app/actions/delete", "name", "ap").then("Nothing was deleted")
	admin.post(app+"/app/actions/delete", "name", "app", "orphan", "on").then("Deleted app.")
	admin.page(lost.page, "app (deleted)")
}

func TestApprovalNamesWhatIsDestroyedUnderAnyFilter(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.declare(declared("app", nil))
	changes := []run.Change{
		{Address: "x.swapped", Action: run.Replace}, {Address: "x.made", Action: run.Create},
		{Address: "x.gone", Action: run.Delete},
	}
	planned := s.take().finish(run.Result{
		Outcome: run.Succeeded,
		Plan:    &run.Plan{HasChanges: true, Counts: run.Counts{Add: 2, Destroy: 2}, Changes: changes},
	})
	admin := s.as("admin")
	for _, query := range []string{"", "?q=made", "?change=create"} {
		admin.page(planned.page+query).lists("destroyed resources", `<div class="mono">([^<]+)`, "x.gone x.swapped")
	}
}

func TestDriftIsShownByAttribute(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	admin := s.as("admin")
	s.declare(declared("app", nil))
	s.take().plans(0)
	s.take().applies(1, "1.11.5")
	admin.post(app + "/app/actions/sync").then("Checking now")
	change := run.Change{
		Address:    "x.a",
		Action:     run.Update,
		Attributes: []run.AttributeChange{{Path: "tags.Owner", Before: `"them"`, After: `"us"`}},
	}
	check := s.take().finish(run.Result{
		Outcome: run.Succeeded,
		Plan:    &run.Plan{HasChanges: true, Changes: []run.Change{change}},
	})
	admin.page(app+"/app", "tags.Owner", `"them"</del>`, `"us"</ins>`, `href="`+check.page+`"`)
	admin.page(app+"/app/resources", "x.a: Drifted")
	// A check keeps no inputs, so its plain plan could not be masked.
	admin.page(check.page+"/change?address=x.a", "tags.Owner", "Only a summary")
	admin.get(check.page + "/change?address=x.b").is(http.StatusNotFound)
	admin.page("/settings/workers?org=" + org).find(`data-version="([^"]+)"`)
}

func TestALivePageAnswersWhenItChanges(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		admin := s.as("admin")
		s.declare(declared("app", nil))
		planning := s.take()
		// follow asks as the script does, of both servers in turn, until it is given a page.
		follow := func(address string, change func()) reply {
			version, answered := admin.page(address).find(`data-version="([^"]+)"`), make(chan reply)
			go func() {
				defer close(answered)
				for {
					r := admin.with("Furrow-Version", version).get(address)
					version = r.header.Get("Furrow-Version")
					if r.status != http.StatusNoContent {
						answered <- r
						return
					}
				}
			}()
			change()
			return (<-answered).is(http.StatusOK).lacks("<html")
		}
		follow(planning.page, func() {
			must(t, s.Dispatch.AppendLog(t.Context(), planning.lease, 0, []byte("a new line\n")))
		}).is(http.StatusOK, "a new line")
		follow(app, func() { planning.plans(1) }).is(http.StatusOK, "Review plan")

		// A page that would be the same is not sent again.
		_, digest, _ := strings.Cut(admin.page(app).find(`data-version="([^"]+)"`), ".")
		admin.with("Furrow-Version", "outdated."+digest).get(app).is(http.StatusNoContent)

		last := follow(app+"/app", func() {
			_, err := s.Documents.Delete(
				t.Context(), s.admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{Orphan: true},
			)
			must(t, err)
		})
		if last.is(http.StatusOK, "app is gone").header.Get("Furrow-Version") != "" {
			t.Fatal("the page of a deleted workspace goes on asking")
		}
	})
}

func TestALongLogIsReadInParts(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	admin := s.as("admin")
	s.declare(declared("app", nil))
	planning := s.take()
	var log strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&log, `{"@message": "line-%d%s", "type": "log"}`+"\n", i, strings.Repeat(" ", 400))
	}
	must(t, s.Dispatch.AppendLog(t.Context(), planning.lease, 0, []byte(log.String()+`{"@message": "half of an ev`)))
	var seen []string
	for page := admin.page(planning.page).lacks("half of"); ; {
		seen = append(strings.Fields(page.all(`line-(\d+)`)), seen...)
		earlier := page.all(`href="([^"]+)">Earlier lines`)
		if earlier == "" {
			break
		}
		page = admin.page(earlier)
	}
	for i := range 1200 {
		if len(seen) != 1200 || seen[i] != fmt.Sprint(i) {
			t.Fatalf("the parts hold the lines %v", seen)
		}
	}
	admin.page(planning.page+"/text/plan", "line-0 ", "line-1199 ").lacks(`"type"`)
	admin.get(planning.page + "/logs/plan?before=-1").is(http.StatusUnprocessableEntity)
	admin.get(planning.page + "/text/other").is(http.StatusUnprocessableEntity)
}
