package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

func TestCloudInitPlanApplyDestroy(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		c := s.cloudDir(engine, "app", `
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo run by $(basename $(readlink /proc/$PPID/exe))" }
}
output "o" { value = "done" }`)
		equal(t, "the recorded engine", string(s.status("app").Engine.Binary), engine)

		c.do("plan").says("terraform_data.a will be created", "Plan: 1 to add, 0 to change, 0 to destroy.")
		c.begin("apply").awaitOutput("Enter a value:").input("no\n").exits(1).says("Apply discarded")
		c.awaitRun(run.Discarded)
		equal(t, "the number of resources", s.status("app").State.Resources, 0)

		c.begin("apply").awaitOutput("Enter a value:").input("yes\n").exits(0).
			says("(local-exec): run by "+engine, "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.", `o = "done"`)
		c.holds("terraform_data.a")
		c.applyNow().says("No changes.")

		other := map[string]string{"tofu": "terraform", "terraform": "tofu"}[engine]
		c.ok(other, "plan").says("No changes.", "this workspace runs "+engine)

		c.do("destroy", "-auto-approve").says("terraform_data.a will be destroyed", "1 destroyed.")
		c.holds()
		equal(t, "the outputs", flat(c.do("output", "-json").stdout.String()), "{}")
	})
}

func TestCloudInterruptedApplyKeepsStateAndFreesTheLock(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, gate := newServer(t), newTurnstile(t)
		c := s.cloudDir(engine, "app", gate.config())
		// The apply cannot end, so these lines have come while it runs.
		apply := c.begin("apply", "-auto-approve").awaitOutput(turnstileWaiting).says("terraform_data.a: Creation complete")
		apply.stop(syscall.SIGINT).says("successfully cancelled")
		c.awaitRun(run.Canceled)
		equal(t, "the lock's holder", s.status("app").LockedBy, "")
		c.holds("terraform_data.a", "terraform_data.b")
		gate.open()
		c.applyNow().says("terraform_data.b is tainted", "2 added, 0 changed, 1 destroyed")
	})
}

func TestCloudInterruptedPlanFreesTheLock(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		// A data source that reads from here holds the plan up.
		asked, answer := make(chan struct{}, 100), make(chan struct{})
		slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked <- struct{}{}
			<-answer
			fmt.Fprint(w, `{"version": 4, "serial": 1, "lineage": "l", "outputs": {}}`)
		}))
		defer slow.Close()
		release := sync.OnceFunc(func() { close(answer) })
		defer release()
		s := newServer(t)
		c := s.cloudDir(engine, "app", `
data "terraform_remote_state" "slow" {
  backend = "http"
  config  = { address = "`+slow.URL+`" }
}
resource "terraform_data" "a" {}`)

		plan := c.begin("apply")
		eventually(t, "the plan's read", func() bool { return len(asked) > 0 })
		plan.awaitOutput("data.terraform_remote_state.slow")
		must(t, plan.cmd.Process.Signal(syscall.SIGINT))
		plan.awaitOutput("Enter a value:").input("yes\n").says("successfully cancelled")
		release()
		c.awaitRun(run.Canceled)
		equal(t, "the lock's holder", s.status("app").LockedBy, "")
		c.applyNow().says("1 added")
	})
}

func TestCloudFailedApplyKeepsWhatItMade(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := newServer(t).cloudDir(engine, "app", `
resource "terraform_data" "a" {}
resource "terraform_data" "b" {
  depends_on = [terraform_data.a]
  provisioner "local-exec" { command = "exit 1" }
}`)
		c.try("apply", "-auto-approve").exits(1).says("local-exec provisioner error", "main.tf line 5")
		c.holds("terraform_data.a", "terraform_data.b")
		c.do("plan").says("Plan: 1 to add, 0 to change, 1 to destroy.")

		c.configure("resource \"terraform_data\" \"a\" {\n  input = nowhere.x\n}\n")
		c.try("apply", "-auto-approve").exits(1).says("Reference to undeclared resource", "main.tf line 2")
		c.holds("terraform_data.a", "terraform_data.b")
	})
}

func TestCloudShowsAFailureThatCameWhileItWasAtThePlan(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := newServer(t).cloudDir(engine, "app",
			"resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"exit 1\" }\n}")
		apply := c.begin("apply", "-auto-approve").awaitOutput("To view this run")
		must(t, apply.cmd.Process.Signal(syscall.SIGSTOP))
		c.awaitRun(run.Errored)
		must(t, apply.cmd.Process.Signal(syscall.SIGCONT))
		apply.exits(1).says("local-exec provisioner error")
	})
}

func TestCloudSavedPlanAppliesOnceAndGoesStale(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := newServer(t).cloudDir(engine, "app", `
variable "v" {}
resource "terraform_data" "a" { input = var.v }
output "v" { value = terraform_data.a.output }`)
		c.do("plan", "-out=first", "-var", "v=one")
		c.do("plan", "-out=second", "-var", "v=two")
		c.do("show", "first").says(`+ input = "one"`, "Plan: 1 to add")
		shown := decode[struct {
			Changes []struct {
				Address string
				Change  struct{ After struct{ Input string } }
			} `json:"resource_changes"`
		}](c.do("show", "-json", "first"))
		equal(t, "the changes", fmt.Sprint(shown.Changes), "[{terraform_data.a {{one}}}]")

		c.configure("# The plan is applied as it was saved.")
		c.do("apply", "first").says("1 added")
		c.try("apply", "first").exits(1).says("already applied")
		c.try("apply", "second").exits(1).says("discarded")
		c.outputIs("v", "one")
	})
}

func TestCloudRunsQueueInOrder(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		s, gate := newServer(t), newTurnstile(t)
		c := s.cloudDir(engine, "app", gate.config()+`
variable "v" {}
resource "terraform_data" "v" { input = var.v }`)
		var applies []*process
		for i := range 3 {
			applies = append(applies, c.begin("apply", "-auto-approve", "-var", fmt.Sprint("v=", i)))
			eventually(t, "the run's creation", func() bool { return len(s.runs("app")) == i+1 })
		}
		gate.awaitArrival()
		c.awaitRun(run.Pending)
		c.do("plan", "-var", "v=beside").says("Plan:")
		gate.open()
		applies[0].exits(0).says("4 added")
		applies[1].exits(0).says(`input = "0" -> "1"`, "0 added, 1 changed")
		applies[2].exits(0).says(`input = "1" -> "2"`, "0 added, 1 changed")
	})
}

func TestCloudDeclaredWorkspaceRefusesOnlyApplies(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		s := newServer(t)
		const module = "resource \"terraform_data\" \"a\" {}\noutput \"o\" { value = \"declared\" }\n"
		s.apply(doc("Workspace", "app", "{engine: {binary: "+engine+"}, module: "+quote(module)+"}"), "--wait").exits(0)
		c := s.cloudDir(engine, "app", module+`resource "terraform_data" "b" {}`)
		c.do("plan", "-out=saved").says("terraform_data.b will be created", "Plan: 1 to add")
		for _, args := range [][]string{{"apply", "-auto-approve"}, {"destroy", "-auto-approve"}, {"apply", "saved"}} {
			c.try(args...).exits(1).says("its code comes from its inline module", "furrow apply")
		}
		c.outputIs("o", "declared")
		c.do("state", "mv", "terraform_data.a", "terraform_data.b")
		c.holds("terraform_data.b")
		s.awaitPhase("app", workspace.Ready)
	})
}

func TestCloudLongOutputArrivesWhole(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := newServer(t).cloudDir(engine, "app", `
resource "terraform_data" "many" { count = 300 }
resource "terraform_data" "wide" { input = format("%02000000d", 1) }`)
		log := c.applyNow().says("301 added").stdout.String()
		equal(t, "the number of whole long lines", strings.Count(log, `"`+strings.Repeat("0", 1999999)+`1"`), 1)
		for i := range 300 {
			line := fmt.Sprintf("terraform_data.many[%d]: Creation complete", i)
			equal(t, "the count of "+line, strings.Count(log, line), 1)
		}
		pulled := c.do("state", "pull").stdout.String()
		equal(t, "the number of long values in the state", strings.Count(pulled, strings.Repeat("0", 1999999)+"1"), 2)
	})
}

func TestCloudLongestNamesStayApart(t *testing.T) {
	oneEngine(t, "terraform", func(t *testing.T, engine string) {
		s, stem := newServer(t), strings.Repeat("n", 89)
		const config = `output "w" { value = terraform.workspace }`
		first, second := s.cloudDir(engine, stem+"a", config), s.cloudDir(engine, stem+"b", config)
		// The first holds its own lock while it asks.
		waiting := first.begin("apply").awaitOutput("Enter a value:")
		second.applyNow()
		waiting.input("yes\n").exits(0)
		first.outputIs("w", stem+"a")
		second.outputIs("w", stem+"b")
		s.in("long").write(files{"main.tf": cloud(stem + "ab")}).run(engine, "init").exits(1).says("the limit is 90")
	})
}
