package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestWebFollowsAStackFromApplyToDelete(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	b := s.visit()
	stack := func(v string) string {
		return doc(
			"Stack", "shop",
			"{workspaces: [{name: net, spec: "+inlineSpec(world.module("net"), "vars: {v: "+v+"}")+"}, "+
				"{name: app, spec: "+inlineSpec(world.module("app"), fedBy("net"), "approval: auto")+"}]}",
		)
	}

	unreloaded := b.watch("/app/default/-/graph")
	world.set("net.held", "app.held")
	s.apply(stack("one")).exits(0)
	b.phase("net", "Reconciling").phase("app", "Waiting").showsIn(".edge text", "o").showsIn(".group text", "shop")
	world.clear("net.held")
	b.phase("net", "Ready").phase("app", "Reconciling")
	world.clear("app.held")
	b.phase("app", "Ready")
	unreloaded()
	world.records("+net=one +app=one")

	// A replacement waits for a person, who finds it from the fleet, with the keyboard.
	b.press("gf").shows("All 2 workspaces are ready.")
	s.apply(stack("two")).exits(0)
	b.showsIn("#attention", "Needs approval net").click("Review plan").shows(
		"Waiting for approval", "forces replacement", `"one" → "two"`, "Affects 1",
	)
	world.set("net.held")
	b.click("Approve").click("Go back").await(`!document.querySelector("dialog[open]")`)
	equal(t, "the status of a run whose approval was not confirmed", s.status("net").Run.Status, run.Planned)
	b.click("Approve").click("Approve and apply").showsIn("#timeline", "Approved by admin").showsIn(
		"#log-apply", "Running", "terraform_data.a: Destroying...",
	)
	world.clear("net.held")
	b.showsIn("#heading", "Applied").showsIn("#log-apply", "Apply complete!")
	s.awaitPublished("app", `"two"`)
	world.records("-net=one +net=two -app=one +app=two")

	b.open("/app/default").choose("stack", "shop").await(
		`location.search === "?stack=shop"`,
	).click("Delete stack").fill("name", "shop").click("Delete stack")
	b.shows("Deleting shop.", "No workspaces yet")
	world.records("-app=two -net=two")
}

func TestWebShowsDriftAndItsRepair(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	b := s.visit()
	const secret = "correct-horse-battery"
	s.apply(doc("Secret", "db", "{data: {password: "+secret+"}}") + inlineDoc("conf", `variable "password" {}
resource "local_file" "conf" {
  filename = `+quote(world.path("conf"))+`
  content  = "password = ${var.password}"
}`, "varsFrom: {password: {secret: db, key: password}}", "approval: manual",
		"sync: {enabled: true, period: 1h, policy: apply}")).exits(
		0,
	)
	approve := func() { s.ok("furrow", "approve", "conf", "--yes", "--wait") }
	first := s.awaitPhase("conf", workspace.NeedsApproval).Run.ID
	b.open("/app/default/conf/runs/"+first).clickOn(`document.querySelector(".change summary")`).showsIn(
		".change", "content = (sensitive)", "known after apply",
	).hides(secret)
	approve()

	world.clear("conf")
	b.open("/app/default/conf").click("Sync now").showsIn(
		"#drift", "local_file.conf",
	).showsIn("#checks", "1 difference").shows("Needs approval")
	unreloaded := b.watch("/app/default/conf")
	approve()
	b.showsIn("#heading", "Ready").showsIn("#recent", "Drift repair Applied").await(`!document.querySelector("#drift")`)
	s.ok("furrow", "sync", "conf")
	b.showsIn("#checks", "No drift").await(
		`document.querySelectorAll(".strip .tone-warn, .strip .tone-good").length === 2`,
	)
	unreloaded()
	equal(t, "the file", world.read("conf"), "password = "+secret)

	// The rest is done without script.
	_, err := chromedp.Call(
		b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true},
	)
	must(t, err)
	b.open("/app/default/conf").click("Plan").await(`location.pathname.includes("/runs/")`).shows("Plan only", "UTC")
	s.await("conf", "planned", func(st *protocol.WorkspaceStatus) bool { return st.Run.Status == run.PlannedAndFinished })
	b.open("/app/default/conf/states").clickOn(`[...document.querySelectorAll("td .name")].pop()`).shows(
		"local_file.conf", "content = (sensitive)",
	).hides(secret)
	b.click("Delete").shows("Once someone approves that plan").fill("name", "conf").click("Delete").shows("Deleting conf.")
	s.awaitPhase("conf", workspace.NeedsApproval)
	approve()
	eventually(t, "the delete", func() bool { return s.workspaceNames() == "" })
	equal(t, "the file", world.read("conf"), "")
}

func TestWebDecidesTheRunThatTheCLIPrints(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--allow-private-notifications")
	b, scanner := s.visit(), s.scanner("post_plan")
	s.apply(namePolicy("overridable: true, ")).exits(0)
	apply := s.cloudDir("terraform", "app", badConfig).begin("apply", "-auto-approve")
	request := scanner.awaitTask(t, 0, run.PostPlan)
	printed := regexp.MustCompile(`/app/\S+/runs/run-\w+`).FindString(apply.awaitOutput("/runs/run-").all.String())
	b.open(printed).shows("Plan and apply, from the CLI", "Waiting for run tasks", "admin, from the CLI")
	b.clickOn(`document.querySelector(".change summary")`).showsIn(".change", "input = (sensitive)")

	s.answerTask(request, tfe.TaskResultCallbackRequestOptions{
		Status:   tfe.TaskPassed,
		Message:  "1 finding",
		URL:      scanner.URL + "/report",
		Outcomes: []*tfe.TaskResultOutcome{{OutcomeID: "S-1", Description: "It has no <tags>"}},
	})
	b.showsIn(
		"#stage-post_plan", "Needs override", badComplaint, "1 finding Details", "S-1 It has no <tags>",
	).inspect("override")
	b.click("Override").fill("comment", "it is only a name").click("Override")
	b.shows(
		"Overridden by admin", "it is only a name",
	).showsIn("#heading", "Applied").showsIn("#log-apply", "Apply complete!").hides("open-sesame").inspect("applied")
}

func TestWebStaysUsableUnderAHugeRunAndARestart(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0", "--lease-time=10m")
	b, edge := s.visit(), s.newStandIn()
	const hostile = `<img src=x onerror="window.hacked=1"></div></script>`
	s.apply(labelledDoc(
		"big", quote(hostile)+": "+quote(hostile), echoModule, "pool: edge", "vars: {v: "+quote(hostile)+"}",
	)).exits(0)
	job := edge.take()
	address := "/app/default/big/runs/" + s.status("big").Run.ID

	// An update leaves alone the reader's place in the log, their selection, and what they have typed.
	offset := edge.write(job, 0, strings.Repeat("early line\n", 600)+hostile+"\n")
	unreloaded := b.watch(address)
	const log, atEnd = `document.querySelector(".log")`, `((l) => l.scrollHeight - l.scrollTop - l.clientHeight < ` +
		`8)(document.querySelector(".log"))`
	offset = edge.write(job, offset, "\x1b[31m"+strings.Repeat("0123456789", 200_000)+"THE-END\nafter the long line\n")
	b.showsIn(".log", hostile, "2.0 MB more in the download", "after the long line", "Earlier lines").await(atEnd)
	evaluate[bool](b, log+`.scrollTop = 300, getSelection().selectAllChildren(`+log+`.lastElementChild), true`)
	offset = edge.write(job, offset, "one more\n")
	b.showsIn(".log", "one more")
	equal(t, "the selection", evaluate[string](b, "getSelection().toString().trim()"), "after the long line")
	equal(t, "whether the log jumped to its end", evaluate[bool](b, atEnd), false)
	equal(t, "whether the download has the whole line",
		evaluate[bool](b, `fetch(document.querySelector(".clipped-note").href).then((r) => r.text()).then((s) => `+
			`s.includes("0123456789".repeat(200000) + "THE-END\n"))`),
		true)

	b.tolerate("ERR_CONNECTION")
	b.tolerate("ERR_EMPTY_RESPONSE")
	s.process.stop(syscall.SIGTERM)
	b.showsIn("#connection", "Reconnecting")
	s.boot()
	edge.write(job, offset, "after the restart\n")
	b.showsIn(".log", "after the restart").showsIn("#connection", "Live")

	var changes []json.RawMessage
	for i := range 4998 {
		changes = append(
			changes,
			resourceChange(fmt.Sprintf("x.made[%d]", i), `["create"]`, "null", fmt.Sprintf(`{"name": "item-%d"}`, i)),
		)
	}
	odd := "x.odd[" + quote(hostile) + "]"
	edge.planned(
		job,
		append(
			changes, resourceChange("x.swapped", `["delete", "create"]`, `{"a": 1}`, `{"a": 2}`),
			resourceChange(odd, `["delete"]`, `{"tag": `+quote(hostile)+`}`, "null"),
		)...,
	)
	b.showsIn("#plan", "4,999 to add, 0 to change, 2 to destroy",
		odd+" Delete −/+ x.swapped Replace + x.made[0] Create", "1–100 of 5,000")
	b.clickOn(`document.querySelector(".change summary")`).showsIn(".change .diff", "tag")
	b.press("/").await(`document.activeElement.type === "search"`).fill("q", "made[499").showsIn(
		"#plan", "x.made[4997]",
	).await(
		`document.querySelectorAll(".change").length === 9`,
	)
	b.clickOn(`[...document.querySelectorAll(".change summary")].pop()`).shows(`"item-4997"`)
	// One more key, and not the whole text again: a pause in the typing would filter the open change away.
	evaluate[bool](b, `((e) => (e.focus(), e.setSelectionRange(99, 99), true))(document.querySelector("[name=q]"))`)
	b.press("7")
	s.ok("furrow", "discard", "big")
	b.showsIn("#heading", "Discarded").await(`document.querySelectorAll(".change").length === 1`).shows(`"item-4997"`)
	equal(t, "the field with the focus", evaluate[string](b, "document.activeElement.value"), "made[4997")
	if size := len(b.html()); size > 300_000 {
		t.Errorf("the page has %d bytes", size)
	}
	unreloaded()
	b.open(evaluate[string](
		b, `document.querySelector(".earlier a").href`,
	)).showsIn(".log", "early line").hides("after the restart").inspect("earlier-log")
	for _, page := range []string{"/app/default/big/variables", "/app/default/big", "/app/default"} {
		b.open(page).shows("<img src=x").await(`!window.hacked && !document.querySelector("main img")`)
	}

	// A hidden tab asks for nothing, and catches up when it is shown.
	visibility := func(hidden bool) {
		evaluate[bool](
			b,
			fmt.Sprintf(`Object.defineProperty(document, "hidden", {value: %t, configurable: `+
				`true}), document.dispatchEvent(new Event("visibilitychange"))`, hidden),
		)
	}
	evaluate[bool](b, `window.asking = 0, ((real) => window.fetch = (...a) => (asking++, `+
		`real(...a).finally(() => asking--)))(fetch), true`)
	visibility(false)
	b.await("asking === 1")
	visibility(true)
	s.ok("furrow", "pause", "big")
	b.await("asking === 0").hides(`aria-label="Paused"`)
	visibility(false)
	b.await(`document.querySelector("[aria-label=Paused]")`)

	// When the session ends elsewhere, the page shows nothing more.
	b.tolerate("status of 401")
	evaluate[bool](b, `fetch("/logout", {method: "POST", body: new URLSearchParams({csrf: `+
		`document.querySelector("[name=csrf]").value}), redirect: "manual"}).then(() => true)`)
	s.ok("furrow", "resume", "big")
	b.await(`location.pathname === "/login"`)
}
