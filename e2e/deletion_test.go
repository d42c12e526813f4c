package e2e

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	"furrow/internal/core/workspace"
)

func (s *server) awaitWorkspaces(names string) {
	s.t.Helper()
	poll(func() bool { return s.workspaceNames() == names })
	equal(s.t, "the workspaces", s.workspaceNames(), names)
}

func TestDeleteWithNothingToDestroyNeedsNoWorker(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.apply(
		inlineDoc("failed", echoModule)+inlineDoc("bare", `output "o" { value = 1 }`), "--wait",
	).exits(1).says("No value for required variable")
	s.process.stop(syscall.SIGTERM)
	s.args = append(s.args, "--workers=0")
	s.boot()
	s.ok("furrow", "delete", "workspace", "failed").says("deleted")
	s.ok("furrow", "delete", "workspace", "bare").says("deleted")
	equal(t, "the workspaces", s.workspaceNames(), "")
}

func TestDestroyUsesTheInputsOfTheLastApplyEvenAFailedOne(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	const fromSecret = "varsFrom: {v: {secret: db, key: name}}"
	halfway := world.module("app") + `resource "terraform_data" "b" {
  depends_on = [terraform_data.a]
  provisioner "local-exec" { command = "exit 1" }
}`
	s.apply(
		doc("Secret", "db", "{data: {name: orders}}")+inlineDoc("app", halfway, fromSecret, "retry: {maxAttempts: 1}"),
		"--wait",
	).exits(1)
	s.apply(inlineDoc("app", `output "o" { value = var.typo }`, fromSecret), "--wait").exits(1)
	s.run("furrow", "delete", "secret", "db").exits(1).says("used by workspace app", "--despite-use")
	s.ok("furrow", "delete", "secret", "db", "--despite-use").says("still used")
	s.ok("furrow", "delete", "workspace", "app", "--wait")
	world.records("+app=orders -app=orders")
}

func TestDeletingLastsUntilTheDestroySucceedsAcrossARestart(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.settle(world.doc("net", "vars: {v: one}"), world.doc("app", fedBy("net"), "retry: {maxAttempts: 9}"))
	world.records("+net=one +app=one")
	s.run("furrow", "delete", "workspace", "net", "--wait").exits(2).says("still used by workspace app")

	world.set("app.broken")
	s.run("furrow", "delete", "workspace", "app", "--wait").exits(1).says(
		"app is Deleting", "local-exec provisioner error",
	)
	s.process.stop(syscall.SIGTERM)
	s.boot()
	equal(t, "the phase of app", s.declaredStatus("app").Phase, workspace.Deleting)
	s.awaitCause("net", "WaitingForDependents")
	world.records("")

	world.clear("app.broken")
	s.awaitWorkspaces("")
	world.records("-app=one -net=one")
}

func TestUpstreamGoesUnaidedOnceItsDependentsLetGo(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.settle(
		world.doc("net", "vars: {v: one}"), world.doc("app", fedBy("net")),
		inlineDoc("leaver", echoModule, fedBy("net")),
	)
	world.records("+net=one +app=one")
	first := s.start("furrow", "delete", "workspace", "net")
	second := s.start("furrow", "delete", "workspace", "app")
	first.exits(0)
	second.exits(0)
	s.awaitWorkspaces("leaver net")
	s.process.stop(syscall.SIGKILL)
	s.boot()
	s.ok("furrow", "get", "workspace", "net").says("still used by workspace leaver")
	world.records("-app=one")

	s.settle(inlineDoc("leaver", echoModule, "vars: {v: own}"))
	s.awaitWorkspaces("leaver")
	world.records("-net=one")
}

func TestOrphanLeavesResourcesAndTheirState(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.settle(world.doc("app", "vars: {v: one}", "policy: apply"))
	s.run("furrow", "delete", "workspace", "app").exits(1).says("policy `apply`")
	equal(t, "the phase", s.declaredStatus("app").Phase, workspace.Ready)
	said := s.ok("furrow", "delete", "workspace", "app", "--orphan").says("furrow state pull app --version").all.String()
	equal(t, "the workspaces", s.workspaceNames(), "")
	world.records("+app=one")
	s.ok("sh", "-c", regexp.MustCompile("furrow state pull[^`]*").FindString(said)).says("terraform_data")
}

func TestPruneDeletesOnlyWhatItsSetNoLongerDeclares(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.write(files{
		"infra/kept.yaml": doc("Workspace", "kept", "{}"),
		"infra/dropped.yaml": world.doc("dropped", "vars: {v: one}", "approval: auto") +
			doc("Secret", "old", "{data: {k: v}}"),
	})
	s.settle(doc("Workspace", "elsewhere", "{}"))
	s.ok("furrow", "apply", "-f", "infra", "--wait")
	must(t, os.Remove(s.path("infra/dropped.yaml")))

	s.ok("furrow", "apply", "-f", "infra").hides("pruned")
	s.ok("furrow", "apply", "-f", "infra", "--prune", "--dry-run").says("workspace/dropped pruned (dry run)")
	equal(t, "the phase", s.declaredStatus("dropped").Phase, workspace.Ready)
	s.ok("furrow", "apply", "-f", "infra", "--prune", "--wait").says("workspace/dropped pruned", "secret/old pruned")
	equal(t, "the workspaces", s.workspaceNames(), "elsewhere kept")
	world.records("+dropped=one -dropped=one")
}
