package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"furrow/internal/core/gate"
	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// awaitGate waits until a workspace's plan waits for the reason, and requires the texts and both commands in its
// status.
func (s *server) awaitGate(name, reason string, texts ...string) *protocol.WorkspaceStatus {
	s.t.Helper()
	status := s.await(name, "waiting for "+reason, func(st *protocol.WorkspaceStatus) bool {
		return string(st.Reason) == reason && !st.Busy
	})
	equal(s.t, "the phase", status.Phase, workspace.NeedsApproval)
	for _, text := range append(texts, "furrow approve "+status.Run.ID, "furrow discard "+status.Run.ID) {
		if !strings.Contains(status.Message, text) {
			s.t.Fatalf("the status of %s lacks %q:\n%s", name, text, status.Message)
		}
	}
	return status
}

func TestExistingStateIsAdoptedAndNotCreatedAgain(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t, "--allow-private-notifications")
	in := newInbox(t)
	plain := newShell(t)
	plain.dir = s.in("app").write(files{"main.tf": world.module("app")}).dir
	plain.ok("tofu", "init")
	plain.ok("tofu", "apply", "-auto-approve", "-var=v=one")
	world.records("+app=one")

	app := func(v string) string { return sourceDoc("app", "./app", "approval: auto", "vars: {v: "+v+"}") }
	s.apply(
		doc("Notification", "ops", "{url: '"+in.URL+"/hook'}")+app("wrong"), "--wait",
	).exits(2).says("furrow state adopt app terraform.tfstate")
	s.awaitGate("app", gate.ExistingState, "1 to add")
	in.told(t, notify.ApprovalNeeded, "furrow state adopt app terraform.tfstate")
	s.run("furrow", "state", "adopt", "app", "app/main.tf").exits(1).says("app/main.tf: this is not a state file")
	s.ok("furrow", "state", "adopt", "app", "app/terraform.tfstate").says("1 resource")
	s.awaitGate("app", gate.AdoptedState, "1 to destroy")
	s.settle(app("one"))
	s.run("furrow", "state", "adopt", "app", "app/terraform.tfstate").exits(1).says("already manages resources")

	s.ok("furrow", "delete", "workspace", "app", "--orphan", "--yes")
	s.apply(world.doc("app", "approval: auto", "vars: {v: one}")).exits(0)
	offer := regexp.MustCompile("`furrow (state adopt app --version sv-\\w+)`").FindStringSubmatch(s.awaitGate(
		"app", gate.ExistingState,
	).Message)
	if offer == nil {
		t.Fatal("the orphaned state is not offered")
	}
	s.ok("furrow", append(strings.Fields(offer[1]), "--wait")...)
	world.records("")

	s.apply(inlineDoc("hcp", "terraform {\n cloud { organization = \"acme\" }\n}\n"+echoModule, "vars: {v: one}")).exits(0)
	waiting := s.awaitGate("hcp", gate.ExistingState, "keeps state at app.terraform.io")
	s.run("furrow", "approve", "hcp").exits(1).says(
		"terraform_data.a", "ExistingState", "furrow approve "+waiting.Run.ID, "--yes",
	)
	s.ok("furrow", "approve", waiting.Run.ID, "--wait")
	s.settle(inlineDoc("hcp", "terraform {\n cloud { organization = \"acme\" }\n}\n"+echoModule, "vars: {v: two}"))
}

func TestAStateThatWentBackIsNotRepairedNorPassedOn(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	docs := func(v string) string {
		return world.doc(
			"net", "approval: auto", "vars: {v: "+v+"}", "sync: {enabled: true, period: 1d, policy: apply}",
		) + world.doc("app", "approval: auto", fedBy("net"))
	}
	serial := func() string { return fmt.Sprint(s.declaredStatus("net").State.Serial) }
	s.settle(docs("one"))
	older := serial()
	s.settle(docs("two"))
	newer := serial()
	world.records("+net=one +app=one -net=one +net=two -app=one +app=two")

	s.ok("furrow", "state", "rollback", "net", older)
	s.ok("furrow", "output", "net").says("one")
	s.awaitGate("app", gate.StateWentBack, "workspace net")
	s.run("furrow", "sync", "net").exits(2).says("waits for approval", "furrow state rollback net")
	s.awaitGate("net", gate.StateWentBack)
	s.ok("furrow", "state", "rollback", "net", newer)
	s.ok("furrow", "sync", "net")
	s.awaitPublished("app", `"two"`)
	world.records("")
}

func TestALostInputWaitsAndARepairTakesOnlyCredentials(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	module := fmt.Sprintf(`variable "days" { default = 1 }
variable "owner" { default = "nobody" }
resource "local_file" "f" {
  filename = %q
  content  = "${var.days} ${var.owner}"
}`, s.path("made"))
	made := func(want string) {
		t.Helper()
		equal(t, "the file", s.read("made"), want)
	}
	cli := s.cloudDir("terraform", "app", module)
	cli.applyNow("-var=days=365")
	app := func(fields ...string) string {
		return inlineDoc(
			"app", module, append(fields, "approval: auto", "sync: {enabled: true, period: 1d, policy: apply}")...,
		)
	}
	s.apply(app()).exits(0)
	s.awaitGate("app", gate.InputLost, "days", "-var")
	s.settle(app("vars: {days: 365}"))
	equal(t, "the engine", string(s.declaredStatus("app").Engine.Binary), "terraform")

	s.apply(app("vars: {dais: 365}")).exits(0).says("dais", `"days"`)
	s.awaitGate("app", gate.InputLost, "days", "dais")
	made("365 nobody")

	// Dropping it from the document is a wish.
	s.ok("furrow", "varset", "create", "common", "--workspace", "app")
	s.ok("furrow", "varset", "set", "common", "owner", "ada")
	s.settle(app())
	made("1 ada")
	s.ok("furrow", "varset", "delete", "common", "--yes")
	s.awaitGate("app", gate.InputLost, "owner", "variable set")
	s.ok("furrow", "var", "set", "app", "owner", "ada")

	profile := func(days string) string {
		return doc("Profile", "p", "{env: {TF_VAR_days: '"+days+"', TF_CLI_ARGS_plan: -refresh=false}}")
	}
	s.settle(profile("7"), app("profiles: [p]"))
	made("7 ada")
	s.ok("furrow", "pause", "app")
	s.apply(profile("9")).exits(0)
	s.write(files{"made": "by hand"})
	s.run("furrow", "sync", "app").exits(2).says("local_file.f")
	s.apply(inlineDoc(
		"app", module, "profiles: [p]", "approval: manual", "sync: {enabled: true, period: 1d, policy: apply}",
	)).exits(0)
	s.ok("furrow", "resume", "app")
	s.ok("furrow", "discard", s.awaitPhase("app", workspace.NeedsApproval).Run.ID)
	s.run("furrow", "sync", "app").exits(2)
	s.ok("furrow", "approve", s.awaitPhase("app", workspace.NeedsApproval).Run.ID)
	eventually(t, "the repair", func() bool { return s.read("made") != "by hand" && s.read("made") != "" })
	made("7 ada")
}

func TestAFixByHandIsNotUndoneUnasked(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	app := func(more string, fields ...string) string {
		return inlineDoc(
			"app", e.fileResource("a", `"declared"`)+more, append(fields, "sync: {enabled: true, period: 1d}")...,
		)
	}
	e.settle(app(""))
	e.settle(app("\noutput \"o\" { value = 1 }"))
	e.remove("a")
	e.apply(app("\noutput \"o\" { value = 2 }")).exits(0)
	e.awaitGate("app", gate.UndoesDrift, "local_file.f")
	e.run("furrow", "sync", "app", "--repair").exits(1).says("A plan waits", "furrow discard app")
	e.settle(app("\noutput \"o\" { value = 1 }"))
	e.run("furrow", "sync", "app").exits(2).says("furrow sync app --repair")
	e.run("furrow", "sync", "app", "--repair").exits(2).says("Repaired by")
	e.wantFile("a", "declared")

	e.settle(app("\noutput \"o\" { value = 1 }", "approval: manual"))
	e.apply(app("\noutput \"o\" { value = 3 }", "approval: auto")).exits(0)
	e.ok("furrow", "approve", e.awaitGate("app", gate.GuardWeakened, "approval manual").Run.ID, "--wait")
	e.settle(app("\noutput \"o\" { value = 4 }", "approval: auto"))
}

func TestChecksGoOnAfterATargetedDestroy(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	cli := e.cloudDir("tofu", "app", e.fileResource("a", "1")+strings.Replace(e.fileResource("b", "2"), `"f"`, `"b"`, 1))
	cli.applyNow()
	cli.do("destroy", "-auto-approve", "-target=local_file.f")
	e.remove("b")
	e.run("furrow", "sync", "app").exits(2).says("local_file.b")
	e.run("furrow", "sync", "app", "--repair").exits(1).says("untargeted apply")
}

func TestResourcesInAnotherAccountAreNotTakenForGone(t *testing.T) {
	t.Parallel()
	moto := testenv.Moto(t)
	s := newServer(t, moto.Env()...)
	const module = `variable "account" {}
locals { role = "arn:aws:iam::${var.account}:role/deploy" }
provider "aws" {
  assume_role { role_arn = local.role }
}
resource "aws_iam_role" "r" {
  name               = "app"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "terraform_data" "local" {}`
	app := func(account string) string {
		return inlineDoc("app", module, "profiles: [aws]", "vars: {account: "+account+"}")
	}
	profile := func(env string) string { return doc("Profile", "aws", "{env: {"+env+"}}") }
	s.settle(profile(""), app("123456789012"))

	s.apply(app("222222222222")).exits(0)
	s.awaitGate("app", gate.ResourcesVanished, "aws_iam_role.r", "assume_role of provider aws")
	s.settle(app("123456789012"))

	// Another moto is another account.
	s.apply(profile("AWS_ENDPOINT_URL: " + quote(testenv.Moto(t).URL))).exits(0)
	s.ok("furrow", "discard", s.awaitGate("app", gate.ResourcesVanished, "aws_iam_role.r", "AWS_ENDPOINT_URL").Run.ID)
	s.run("furrow", "delete", "workspace", "app", "--yes", "--wait").exits(2).says("deleted while they live on")
	s.apply(profile("")).exits(0)
	eventually(t, "the delete", func() bool { return s.workspaceNames() == "" })
	if roles := (motoAccount{t, moto}).query("iam", "ListRoles"); strings.Contains(roles, "<RoleName>app<") {
		t.Fatalf("the role lives on:\n%s", roles)
	}
}
