package e2e

import (
	"os"
	"testing"
)

func TestCommandsSayWhatReallyHappened(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	secret := func(value string) string { return doc("Secret", "db", "{data: {k: "+value+"}}") }
	up := `variable "v" {}` + "\n" + `output "o" { value = length(var.v) }`
	down := `variable "n" {}
resource "terraform_data" "first" { input = var.n }
resource "terraform_data" "db" {
  triggers_replace = terraform_data.first.output
  provisioner "local-exec" { command = "test ${var.n} != 4" }
}
resource "terraform_data" "last" { input = terraform_data.db.id }`
	s.apply(secret("one")+
		doc("Workspace", "up", "{module: "+quote(up)+", varsFrom: {v: {secret: db, key: k}}}")+
		doc(
			"Workspace", "down",
			"{approval: auto, module: "+quote(down)+", varsFrom: {n: {workspace: up, output: o}}}",
		), "--wait").exits(0)

	s.ok("furrow", "retry", "up").says("has no effect", "Nothing has failed")
	s.ok("furrow", "resume", "up").says("It is not paused")
	s.ok("furrow", "var", "set", "up", "TF_VAR_v", "x", "--env").says("has no effect", "spec.varsFrom.v")
	s.ok("furrow", "varset", "create", "all", "--global")
	s.ok("furrow", "varset", "set", "all", "n", "1").says("no effect in workspace down")
	s.ok("furrow", "list", "workspaces", "-l", "evn=prod").says("No Workspace has any label")

	// The Secret reaches down only through the output of up.
	s.apply(secret("four"), "--wait").exits(1).
		says("down is Failed", "Done: terraform_data.first.",
			"Not begun: terraform_data.last.", "The old terraform_data.db is gone")
	s.run("furrow", "logs", "down", "-f").exits(1)
	s.ok("furrow", "logs", "down", "-f", "--phase", "plan")
	s.ok("furrow", "get", "workspace", "down").says("The old object is gone")
	// This one changes no output, so the failure downstream is none of its doing.
	s.apply(secret("five"), "--wait").exits(0)
}

func TestWaitFailsForAChangeThatIsNotLive(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	repo := newShell(t).in("infra")
	commitSourceTree(repo, "one")
	fromGit := sourceDoc("head", "git::file://"+repo.dir+"//app?ref=main")
	s.settle(fromGit)
	must(t, os.Rename(repo.path(".git"), repo.path("away")))
	s.apply(fromGit, "--wait").exits(1).says("head still has what was applied before", "Could not fetch")

	world.set("app.held")
	s.apply(world.doc("app", "vars: {v: mine}", "approval: auto")).exits(0)
	mine := s.start("furrow", "apply", "-f", "docs.yaml", "--wait").awaitOutput("applying")
	s.apply(world.doc("app", "vars: {v: theirs}", "approval: auto")).exits(0)
	mine.wait().exits(2).says("workspace/app was changed by another apply")
	world.clear("app.held")
}
