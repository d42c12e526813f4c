package e2e

import "testing"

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
		doc("Workspace", "down", "{approval: auto, module: "+quote(down)+", varsFrom: {n: {workspace: up, output: o}}}"), "--wait").exits(0)

	s.ok("furrow", "retry", "up").says("has no effect", "Nothing has failed")
	s.ok("furrow", "resume", "up").says("It is not paused")
	s.ok("furrow", "var", "set", "up", "TF_VAR_v", "x", "--env").says("has no effect", "spec.varsFrom.v")
	s.ok("furrow", "varset", "create", "all", "--global")
	s.ok("furrow", "varset", "set", "all", "n", "1").says("no effect in workspace down")
	s.ok("furrow", "list", "workspaces", "-l", "evn=prod").says("No Workspace has any label")

	// The Secret reaches down only through the output of up.
	s.apply(secret("four"), "--wait").exits(1).
		says("down is Failed", "Done: terraform_data.first.", "Not begun: terraform_data.last.", "The old terraform_data.db is gone")
	s.run("furrow", "logs", "down", "-f").exits(1)
	s.ok("furrow", "logs", "down", "-f", "--phase", "plan")
	s.ok("furrow", "get", "workspace", "down").says("The old object is gone")
	// This one changes no output, so the failure downstream is none of its doing.
	s.apply(secret("five"), "--wait").exits(0)
}
