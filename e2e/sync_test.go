package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// yearly turns sync on, and leaves it to the test to ask for each check.
const yearly = `enabled: true, schedule: "0 0 1 1 *"`

// estate is a server, and a directory that stands for the cloud.
type estate struct {
	*server
	cloud shell
}

func newEstate(t *testing.T, settings ...string) estate {
	t.Helper()
	cloud := shell{t: t, dir: t.TempDir()}
	return estate{newServer(t, append(settings, "FURROW_SANDBOX_ALLOW="+cloud.dir)...), cloud}
}

func (e estate) fileResource(name, content string) string {
	return fmt.Sprintf("resource \"local_file\" \"f\" {\n  filename = %q\n  content  = %s\n}\n",
		e.cloud.path(name), content)
}

// fileDoc declares the workspace ws, which keeps text in the file ws.
func (e estate) fileDoc(text, more string) string {
	module := "variable \"text\" {}\n" + e.fileResource("ws", "var.text")
	return doc("Workspace", "ws", fmt.Sprintf("{module: %s, vars: {text: %s}, %s}", quote(module), text, more))
}

func (e estate) remove(name string) {
	e.t.Helper()
	must(e.t, os.Remove(e.cloud.path(name)))
}

func (e estate) wantFile(name, content string) {
	e.t.Helper()
	equal(e.t, "the file "+name, e.cloud.read(name), content)
}

// syncNow runs `furrow sync`, and requires its exit status and its JSON to agree.
func (s *server) syncNow(name string, exit int) protocol.SyncResult {
	s.t.Helper()
	p := s.run("furrow", "sync", name, "-o", "json").exits(exit).says(`"drifted": `+fmt.Sprint(exit == 2), `"method": "`)
	result := decode[protocol.SyncResult](p)
	equal(s.t, "whether the check has an error", result.Error != "", exit == 1)
	return result
}

func driftText(changes []run.Change) string {
	var lines []string
	for _, c := range changes {
		line := string(c.Action) + " " + c.Address
		for _, a := range c.Attributes {
			line += fmt.Sprintf(" [%s: %s to %s]", a.Path, a.Before, a.After)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func synchronized(status *protocol.WorkspaceStatus) (found workspace.Condition) {
	for _, c := range status.Conditions {
		if c.Type == "Synchronized" {
			found = c
		}
	}
	return found
}

func verdictsOf(status *protocol.WorkspaceStatus) string {
	var verdicts []string
	for _, check := range status.Sync.History {
		verdicts = append(verdicts, string(check.Verdict))
	}
	return strings.Join(verdicts, " ")
}

func TestPoliciesGateUpdatesAndDeletes(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]struct{ canonical, first, second string }{
		"full-control":       {"full-control", "one", "two"},
		"apply":              {"apply", "one", "two"},
		"create-update-only": {"apply", "one", "two"},
		"create-only":        {"create-only", "one", "one"},
		"observe":            {"observe", "", ""},
		"observe-only":       {"observe", "", ""},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t)
			declare := func(text string) *process {
				return e.apply(e.fileDoc(text, "approval: auto, policy: "+policy), "--wait")
			}
			first := declare("one")
			e.wantFile("ws", want.first)
			second := declare("two")
			e.wantFile("ws", want.second)
			switch want.canonical {
			case "observe":
				first.exits(2)
				second.exits(2).says("Drifted", "local_file.f", "nothing is applied")
				equal(t, "whether it was applied", e.status("ws").Applied, false)
			case "create-only":
				first.exits(0)
				second.exits(1).says("Operation UPDATE not allowed by policy `create-only`", "`full-control, apply`")
				// A check compares with what was applied, not with what was refused.
				e.syncNow("ws", 0)
				declare("one").exits(0)
				equal(t, "the number of runs", len(e.runs("ws")), 1)
			default:
				first.exits(0)
				second.exits(0)
			}

			deleted := e.run("furrow", "delete", "workspace", "ws", "--wait", "--yes")
			if policy == "full-control" {
				deleted.exits(0)
				e.wantFile("ws", "")
			} else {
				deleted.exits(1).says("Operation DELETE not allowed by policy `"+want.canonical+"`", "`full-control`", "--orphan")
				e.ok("furrow", "delete", "workspace", "ws", "--orphan", "--yes")
				e.wantFile("ws", want.second)
			}
			e.run("furrow", "get", "workspace", "ws").exits(1)
		})
	}
}

func TestSyncSettingsAreRefusedOrPreviewed(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0")
	for spec, want := range map[string]string{
		`policy: everything`:                 `spec.policy: "everything" is unknown`,
		`sync: {enabled: true, policy: fix}`: `spec.sync.policy: "fix" is unknown`,
		`policy: observe, sync: {enabled: true, policy: apply}`: "" +
			"sync policy apply is stronger than policy observe",
		`policy: create-only, sync: {enabled: true, policy: apply}`: "" +
			"sync policy apply is stronger than policy create-only",
		`policy: apply, sync: {enabled: true, policy: full-control}`: "" +
			"sync policy full-control is stronger than policy apply",
		`sync: {period: 1m}`:                                                "sync.enabled is required",
		`sync: {enabled: true, period: 0s}`:                                 "spec.sync.period",
		`sync: {enabled: true, period: 1h30m}`:                              "spec.sync.period",
		`sync: {enabled: true, period: 1m, schedule: "@daily"}`:             "period or schedule, not both",
		`sync: {enabled: true, schedule: "@daily", timezone: Mars/Olympus}`: "Mars/Olympus",
		`sync: {enabled: true, schedule: "0 0 30 2 *"}`:                     "never",
		`sync: {enabled: true, ignore: [{}]}`:                               "give an address, attributes, or both",
	} {
		s.apply(doc("Workspace", "ws", "{"+spec+"}")).exits(1).says("docs.yaml:5", want)
	}
	s.run("furrow", "get", "workspace", "ws").exits(1)

	preview := func(args ...string) string {
		return strings.Join(strings.Fields(s.ok("furrow", append([]string{"schedule"}, args...)...).stdout.String()), " ")
	}
	equal(t, "nine o'clock around the change to summer time",
		preview("0 9 * * *", "--timezone", "Europe/Madrid", "--from", "2026-03-28T00:00:00Z", "--count", "2", "--utc"),
		"2026-03-28T08:00:00Z 2026-03-29T07:00:00Z")
	equal(t, "the last Fridays",
		preview("30 0 3 * * 5L", "--timezone", "Asia/Tokyo", "--from", "2026-01-01", "--count", "2"),
		"2026-01-30T03:00:30+09:00 2026-02-27T03:00:30+09:00")
	s.run("furrow", "schedule", "@daily", "--timezone", "Madrid").exits(1).says("Madrid")
	s.run("furrow", "schedule", "0 0 30 2 *").exits(1).says("never")

	const leapDay = "0 9 29 2 *"
	s.apply(doc("Workspace", "ws", `{sync: {enabled: true, timezone: Asia/Tokyo, schedule: "`+leapDay+`"}}`)).exits(0)
	equal(
		t, "the stored due time", s.status("ws").Sync.Next.Format(time.RFC3339),
		preview(leapDay, "--timezone", "Asia/Tokyo", "--count", "1", "--utc"),
	)
	s.run("furrow", "sync", "ws").exits(1).says("Nothing has been applied yet")
	s.run("furrow", "sync", "nowhere").exits(1).says("not found")
}

func TestSyncRepairsOnlyUnderExactlyApply(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	const warning = "only reports drift; write exactly `apply`"
	e.apply(e.fileDoc("one", "policy: full-control"), "--wait").exits(0)
	e.ok("furrow", "sync", "ws", "--full").says("ws is clean")
	e.remove("ws")
	e.run("furrow", "sync", "ws").exits(2).says("ws has drifted", "local_file.f")
	since := e.awaitPhase("ws", workspace.Drifted).Drift.Since

	for _, policy := range []string{"full-control", "create-update-only"} {
		e.apply(e.fileDoc("one", "sync: {"+yearly+", policy: "+policy+"}")).exits(0).says("sync.policy " + policy + " " +
			warning)
		equal(t, "the drift", driftText(e.syncNow("ws", 2).Changes), "create local_file.f")
		equal(t, "since when it has drifted", e.awaitPhase("ws", workspace.Drifted).Drift.Since, since)
		e.wantFile("ws", "")
	}

	// From here on, nobody asks.
	e.apply(e.fileDoc("one", `sync: {enabled: true, schedule: "*/2 * * * * *", policy: apply}`)).exits(0).hides(warning)
	e.await("ws", "repaired", func(st *protocol.WorkspaceStatus) bool { return st.Phase == workspace.Ready })
	e.wantFile("ws", "one")
	e.apply(e.fileDoc("one", `sync: {enabled: true, period: 1s, policy: apply}`)).exits(0)
	e.cloud.write(files{"ws": "tampered"})
	eventually(t, "the second repair", func() bool { return e.cloud.read("ws") == "one" })
	e.ok("furrow", "pause", "ws")
	var triggers []run.Trigger
	for _, r := range e.runs("ws") {
		triggers = append(triggers, r.Trigger)
	}
	equal(t, "what started the runs", fmt.Sprint(triggers), "[repair repair spec]")
}

func TestSyncShowsDriftAndFailure(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	const password = "hunter2-hunter2"
	e.cloud.write(files{"ws": `{"size": 1, "password": "` + password + `"}`})
	module := fmt.Sprintf("variable \"password\" {}\nresource \"terraform_data\" \"m\" { input = jsondecode(file(%q)) }",
		e.cloud.path("ws"))
	e.apply(doc("Secret", "db", "{data: {password: "+password+"}}")+
		doc(
			"Workspace", "ws",
			"{module: "+quote(module)+", varsFrom: {password: {secret: db, key: password}}, sync: {"+yearly+"}}",
		), "--wait").exits(0)
	equal(t, "Synchronized before any check", synchronized(e.status("ws")).Status, "Unknown")
	e.syncNow("ws", 0)
	status := e.awaitPhase("ws", workspace.Ready)
	condition := synchronized(status)
	equal(t, "Synchronized", condition.Status, "True")
	equal(t, "its last time", condition.LastSyncTime, status.Sync.History[0].At)
	equal(t, "its next time", condition.NextSyncTime, time.Date(status.Sync.Last.Year()+1, 1, 1, 0, 0, 0, 0, time.UTC))

	e.cloud.write(files{"ws": `{"size": 2, "password": "rotated-by-hand"}`})
	const want = "update terraform_data.m [input.password: (sensitive) to (sensitive)] [input.size: 1 to 2]"
	result := e.syncNow("ws", 2)
	equal(t, "the check's changes", driftText(result.Changes), want)
	status = e.awaitPhase("ws", workspace.Drifted)
	equal(t, "the drift", driftText(status.Drift.Changes), want)
	equal(t, "since when it has drifted", status.Drift.Since, status.Sync.Last)
	equal(t, "Synchronized", synchronized(status).Status+" "+string(synchronized(status).Reason), "False Drifted")
	e.ok("furrow", "get", "workspace", "ws").says(
		"Drifted", "terraform_data.m", "1 -> 2",
	).hides(password, "rotated-by-hand")
	e.ok("furrow", "logs", result.RunID).says("terraform_data.m").hides(password)

	e.remove("ws")
	if failure := e.syncNow("ws", 1).Error; !strings.Contains(failure, "no file exists") {
		t.Fatalf("the error does not give the cause: %s", failure)
	}
	status = e.awaitPhase("ws", workspace.Failed)
	equal(t, "Synchronized", synchronized(status).Status+" "+string(synchronized(status).Reason), "False CheckFailed")

	e.cloud.write(files{"ws": `{"size": 1, "password": "` + password + `"}`})
	e.syncNow("ws", 0)
	status = e.awaitPhase("ws", workspace.Ready)
	equal(t, "the drift", status.Drift, nil)
	equal(t, "the history", verdictsOf(status), "clean failed drifted clean")
	equal(t, "the number of runs", len(e.runs("ws")), 1)
}

func TestSyncIgnoresAddressesAndAttributes(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.cloud.write(files{"ws": `{"size": 1, "tags": {"LastSeen": "monday"}}`})
	module := e.fileResource("cache", `"warm"`) + `resource "terraform_data" "clock" { input = { at = timestamp() } }` +
		fmt.Sprintf("\nresource \"terraform_data\" \"m\" {\n  count = 1\n  input = jsondecode(file(%q))\n}",
			e.cloud.path("ws"))
	const ignore = `ignore: [{address: "local_file.*"}, {address: terraform_data.m, attributes: ` +
		`['input.tags["Last*"]']}, {attributes: [input.at, output]}]`
	e.apply(
		doc("Workspace", "ws", "{module: "+quote(module)+", sync: {"+yearly+", policy: apply, "+ignore+"}}"),
		"--wait",
	).exits(0)

	e.remove("cache")
	e.cloud.write(files{"ws": `{"size": 1, "tags": {"LastSeen": "tuesday"}}`})
	e.syncNow("ws", 0)
	e.awaitPhase("ws", workspace.Ready)
	e.wantFile("cache", "")

	e.cloud.write(files{"ws": `{"size": 2, "tags": {"LastSeen": "tuesday"}}`})
	result := e.syncNow("ws", 2)
	equal(t, "the drift", driftText(result.Changes), "update terraform_data.m[0] [input.size: 1 to 2]")
	// The repair would also bring back the file whose absence is ignored.
	e.ok("furrow", "approve", e.awaitGate("ws", gate.UndoesDrift, "local_file.f").Run.ID, "--wait")
	equal(t, "the last run", e.awaitPhase("ws", workspace.Ready).Run.ID, result.Repair.ID)
}

func TestSyncStopsRepairingADiffThatStays(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	module := quote(`resource "terraform_data" "clock" { input = timestamp() }`)
	s.apply(doc("Workspace", "ws", "{module: "+module+", sync: {enabled: true, period: 1s, policy: apply}}")).exits(0)
	checks := len(s.await("ws", "left alone", func(st *protocol.WorkspaceStatus) bool {
		return st.Reason == "RepairStopped"
	}).Sync.History)
	s.await("ws", "checked again", func(st *protocol.WorkspaceStatus) bool { return len(st.Sync.History) > checks })
	s.ok("furrow", "get", "workspace", "ws").says("Drifted",
		"Repairs have stopped: terraform_data.clock still differs after 3", "sync.ignore", "furrow retry ws")
	equal(t, "the number of runs", len(s.runs("ws")), 4)

	s.apply(
		doc(
			"Workspace", "ws",
			"{module: "+module+", sync: {"+yearly+", policy: apply, ignore: [{attributes: [input, output]}]}}",
		),
		"--wait",
	).exits(0)
	equal(t, "the number of runs", len(s.runs("ws")), 4)
}

func TestSyncObeysApprovalAndNeverAppliesWhatWasDiscarded(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	declare := func(text string) *process {
		module := "variable \"text\" {}\n" + e.fileResource("file", "var.text") +
			fmt.Sprintf("resource \"terraform_data\" \"each\" { for_each = fileset(%q, \"*.item\") }", e.cloud.dir)
		return e.apply(
			doc("Workspace", "ws", "{module: "+quote(module)+", vars: {text: "+text+"}, sync: {"+yearly+", policy: apply}}"),
			"--wait",
		)
	}
	e.cloud.write(files{"a.item": ""})
	declare("one").exits(0)

	e.remove("a.item")
	equal(t, "the drift", driftText(e.syncNow("ws", 2).Changes), `delete terraform_data.each["a.item"]`)
	waiting := e.awaitPhase("ws", workspace.NeedsApproval)
	equal(t, "the resources in state", waiting.State.Resources, 2)
	e.syncNow("ws", 2)
	equal(t, "the waiting run after another check", e.awaitPhase("ws", workspace.NeedsApproval).Run.ID, waiting.Run.ID)
	e.ok("furrow", "approve", "ws", "--yes")
	equal(t, "the resources in state", e.awaitPhase("ws", workspace.Ready).State.Resources, 1)

	declare("two").exits(2).says("NeedsApproval")
	e.ok("furrow", "discard", "ws")
	e.remove("file")
	equal(t, "the drift", driftText(e.syncNow("ws", 2).Changes), "create local_file.f")
	equal(t, "the reason", e.awaitPhase("ws", workspace.Failed).Reason, "Declined")
	e.wantFile("file", "one")
}

func TestSyncOfACLIDrivenWorkspace(t *testing.T) {
	oneEngine(t, "terraform", func(t *testing.T, engine string) {
		e := newEstate(t)
		cli := e.in("ws").write(files{"main.tf": cloud("ws") + "variable \"text\" {}\n" + e.fileResource("ws", "var.text")})
		cli.ok(engine, "init")
		cli.ok(engine, "apply", "-auto-approve", "-var", "text=applied")
		cli.ok(engine, "plan", "-var", "text=only planned")
		e.remove("ws")
		equal(t, "the drift", driftText(e.syncNow("ws", 2).Changes), "create local_file.f")
		e.awaitPhase("ws", workspace.Drifted)
		e.wantFile("ws", "")

		e.apply(doc("Workspace", "ws", "{sync: {"+yearly+", policy: apply}}"), "--wait").exits(0)
		e.wantFile("ws", "applied")
		equal(t, "the repair's engine", string(e.runs("ws")[0].Engine.Binary), engine)

		cli.ok(engine, "destroy", "-auto-approve", "-var", "text=applied")
		e.run("furrow", "sync", "ws").exits(1).says("nothing to check")
		equal(t, "the last run's trigger", e.awaitPhase("ws", workspace.Ready).Run.Trigger, run.ByCLI)
		e.wantFile("ws", "")
	})
}
