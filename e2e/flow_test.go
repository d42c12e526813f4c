package e2e

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/protocol"
)

func TestOutputsFlowWithTheirTypesAndBigNumbers(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.settle(
		inlineDoc("net", `output "o" { value = { ports = [80, 443], id = 9007199254740993, on = true, none = null } }`),
		inlineDoc("app", `variable "v" {}
variable "own" {}
output "o" { value = "${var.v.ports[1]}/${var.v.id}/${var.v.on == true}/${var.v.none == null}/${var.own + 1}" }`,
			fedBy("net"), "vars: {own: 123456789012345678901234567890}", "engine: {binary: terraform}"))
	s.publishes("app", `"443/9007199254740993/true/true/123456789012345678901234567891"`)
	for _, format := range []string{"table", "json", "yaml"} {
		s.ok("furrow", "get", "workspace", "net", "-o", format).says("9007199254740993")
	}
}

func TestSecretsFlowWholeAndAreNeverShown(t *testing.T) {
	t.Parallel()
	const password, rotated, token = "s3same-open", "s3same-again", "t0ken-of-db"
	s, world := newLedgerServer(t)
	// This module takes no care: it prints both, and neither variable is sensitive.
	careless := fmt.Sprintf(`variable "v" {}
variable "token" {}
resource "terraform_data" "a" {
  triggers_replace = "${var.v} ${var.token}"
  provisioner "local-exec" { command = "echo ${var.v} ${var.token} | tee -a '%s'" }
}
output "o" { value = "user:${var.v}" }`, world.path("entries"))
	secret := func(value string) string { return doc("Secret", "db", "{data: {password: "+value+"}}") }
	app := inlineDoc("app", careless, "varsFrom: {v: {secret: db, key: password}, token: {workspace: vault, output: o}}")
	vault := inlineDoc("vault",
		"variable \"v\" { sensitive = true }\noutput \"o\" {\n  value = var.v\n  sensitive = true\n}", "vars: {v: "+token+"}")

	s.apply(vault+app, "--wait").exits(2).says("Waiting for Secret db")
	s.settle(secret(password), app).hides(password, token)
	world.records(password + " " + token)
	s.publishes("vault", `"(sensitive)"`)
	s.publishes("app", `"(sensitive)"`)
	s.ok("furrow", "logs", "app").says(`variable "v" is given a secret but is not declared sensitive`,
		`variable "token" is given a secret`)

	quoting := inlineDoc(
		"quoting", `variable "v" {}`+"\n"+`output "o" { value = tonumber(var.v) }`,
		"varsFrom: {v: {workspace: vault, output: o}}",
	)
	s.apply(quoting, "--wait").exits(1).says(`cannot convert "(sensitive)" to number`).hides(token)

	s.apply(secret(rotated)).exits(0)
	waiting := s.awaitCause("app", "NeedsApproval").Run.ID
	s.ok("furrow", "approve", "app", "--yes", "--wait").hides(password, rotated, token)
	world.records(rotated + " " + token)
	for _, command := range []string{
		"logs " + s.runs("app")[1].ID, "logs " + waiting, "get run " + waiting, "get run " + waiting + " -o json",
		"get workspace app -o json", "output app", "list secrets -o yaml", "logs vault", "logs quoting",
		"get workspace quoting -o json",
	} {
		s.ok("furrow", strings.Fields(command)...).hides(password, rotated, token)
	}
	s.process.hides(password, rotated, token)
}

func TestDependentSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	chain := inlineDoc("app", echoModule, fedBy("net")) + inlineDoc("web", `output "o" { value = 1 }`, "dependsOn: [app]")
	s.apply(chain, "--wait").exits(2).says("workspace net, which does not exist", "workspace app, which waits for net")
	s.apply(
		chain+inlineDoc("net", `output "o" { value = var.typo }`), "--wait",
	).exits(1).says("workspace net, which is not ready")
	s.apply(
		chain+inlineDoc("net", `output "other" { value = 1 }`), "--wait",
	).exits(2).says("workspace net to have the output o", "other")
	s.hasRun(0, "app", "web")
	s.settle(chain, inlineDoc("net", `output "o" { value = 2 }`))
	s.publishes("app", "2")
	s.hasRun(1, "app", "web")
}

func TestDiamondRunsInParallelOnceAndOnlyForUsedValues(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	diamond := func(used, unused string) string {
		return inlineDoc("top", fmt.Sprintf("output \"o\" { value = %q }\noutput \"unused\" { value = %q }", used, unused)) +
			world.doc("left", fedBy("top"), "approval: auto") + world.doc("right", fedBy("top"), "approval: auto") +
			inlineDoc("bottom", `variable "l" {}
variable "r" {}
resource "terraform_data" "first" { count = 2 }
resource "terraform_data" "second" { input = terraform_data.first[0].id }
output "o" { value = "${var.l} ${var.r}" }`, "varsFrom: {l: {workspace: left, output: o}, r: {workspace: "+
				"right, output: o}}") +
			inlineDoc("ordered", `output "o" { value = 1 }`, "dependsOn: [top]")
	}
	world.set("left.held", "right.held")
	s.apply(diamond("one", "a")).exits(0)
	world.awaitHeld("left", "right")
	equal(t, "the message", s.declaredStatus("bottom").Message, "Waiting for workspaces left, right.")
	world.clear("left.held", "right.held")
	s.awaitPublished("bottom", `"one one"`)

	s.settle(diamond("one", "b"))
	s.hasRun(1, "left", "right", "bottom", "ordered")
	equal(t, "the affected workspaces", len(s.runs("top")[0].Affects), 0)

	// One side ends well before the other, which must not tempt the bottom to run on half the change.
	world.set("right.held")
	s.apply(diamond("two", "b")).exits(0)
	s.awaitPublished("left", `"two"`)
	world.clear("right.held")
	s.awaitPublished("bottom", `"two two"`)
	s.hasRun(2, "left", "right", "bottom")
	s.hasRun(1, "ordered")
	s.ok("furrow", "logs", "top").says("these workspaces use: left, right")

	equal(t, "the tree", s.ok("furrow", "graph").stdout.String(), `top  (Ready)
├── left  (Ready)  uses o
│   └── bottom  (Ready)  uses o
├── ordered  (Ready)
└── right  (Ready)  uses o
    └── bottom  (Ready)  uses o  [see above]
`)
	s.ok("furrow", "graph", "-o", "dot").says("digraph {", `"top" -> "left" [label="o"];`, `"top" -> "ordered";`)
	equal(t, "the resource graph", s.ok("furrow", "graph", "bottom").stdout.String(),
		"terraform_data.first  (2 instances)\n└── terraform_data.second\n")
}

func TestCLIDrivenUpstreamFeedsADeclaredWorkspace(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	network := s.in("network").write(files{"main.tf": cloud("network") + echoModule})
	network.ok("terraform", "init")
	s.apply(inlineDoc("app", echoModule, fedBy("network")), "--wait").exits(2).says("Waiting for workspace network")
	network.ok("terraform", "apply", "-auto-approve", "-var", "v=one")
	s.awaitPublished("app", `"one"`)
	network.ok("terraform", "apply", "-auto-approve", "-var", "v=two").says("these workspaces use: app")
	s.awaitPublished("app", `"two"`)
	s.hasRun(2, "app")
}

func TestCyclesAreRefusedWithTheirPath(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0")
	link := func(name, upstream string) string { return inlineDoc(name, echoModule, fedBy(upstream)) }
	s.apply(link("a", "a")).exits(1).says("a -> a")
	s.apply(link("a", "b") + link("b", "c") + link("c", "a")).exits(1).says("a -> b -> c -> a")
	s.apply(link("a", "b") + link("b", "c")).exits(0)
	s.apply(inlineDoc("c", echoModule, "dependsOn: [a]")).exits(1).says("docs.yaml:5", "a -> b -> c -> a")
	equal(t, "the workspaces", s.workspaceNames(), "a b")
}

func TestEditingAProfileReplansOnlyItsUsers(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	profile := func(v string) string { return doc("Profile", "shared", "{env: {TF_VAR_v: "+v+"}}") }
	s.settle(
		profile("one"), inlineDoc("user", echoModule, "profiles: [shared]"),
		inlineDoc("other", echoModule, "vars: {v: 1}"),
	)
	s.publishes("user", `"one"`)
	s.apply(profile("two")).exits(0)
	s.awaitPublished("user", `"two"`)
	s.hasRun(1, "other")
}

// shopStack declares the stack shop. Each child is made by stackChild.
func shopStack(children ...string) string {
	return doc("Stack", "shop", "{workspaces: ["+strings.Join(children, ", ")+"]}")
}

func stackChild(world ledger, name string, fields ...string) string {
	return "{name: " + name + ", spec: " + inlineSpec(world.module(name), fields...) + "}"
}

func TestStackRollsUpItsChildrenAndDeletesThemInReverse(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	status := func() *protocol.StackStatus {
		return decode[protocol.Stack](s.ok("furrow", "get", "stack", "shop", "-o", "json")).Status
	}
	net, db, app := stackChild(
		world, "net", "vars: {v: one}",
	), stackChild(world, "db", fedBy("net")), stackChild(world, "app", fedBy("db"))
	s.apply(shopStack(app, stackChild(world, "db", "dependsOn: [net]"), net), "--wait").exits(1)
	equal(t, "the stack's status", string(status().Phase)+" "+status().BlockedBy, "Failed db")
	s.ok("furrow", "get", "stack", "shop").says("Workspace db is Failed", "No value for required variable")

	s.settle(shopStack(app, db, net, stackChild(world, "extra", fedBy("app"))))
	equal(t, "the stack's phase", status().Phase, "Ready")
	world.records("+net=one +db=one +app=one +extra=one")
	s.run("furrow", "delete", "workspace", "extra").exits(1).says("belongs to stack shop")

	s.apply(shopStack(app, db, net), "--wait").exits(2).says("workspace/extra pruned", "furrow approve extra")
	world.records("")
	s.ok("furrow", "approve", "extra", "--yes", "--wait")
	world.records("-extra=one")

	s.settle(shopStack(app, db, stackChild(world, "net", "vars: {v: one}", "policy: apply")))
	s.run("furrow", "delete", "stack", "shop").exits(1).says("net", "policy `apply`")
	equal(t, "the stack's phase", status().Phase, "Ready")

	s.settle(shopStack(app, db, net))
	s.ok("furrow", "delete", "stack", "shop", "--wait")
	world.records("-app=one -db=one -net=one")
	s.run("furrow", "get", "stack", "shop").exits(1)
	equal(t, "the workspaces", s.workspaceNames(), "")
}
