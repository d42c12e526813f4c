package e2e

import "testing"

// A checkout may have had a source since before the kept build was made from an older one. So neither a plan nor an
// apply may find a source that looks older than that build.
func TestAKeptBuildIsOlderThanItsSources(t *testing.T) {
	s := newServer(t)
	s.in("app").write(files{"src/main.c": "", "main.tf": `variable "v" {}
data "external" "stale" {
  program = ["sh", "-ec", "test ! -e built || test src/main.c -nt built; echo {}"]
}
resource "terraform_data" "build" {
  triggers_replace = var.v
  provisioner "local-exec" {
    command = "if test ! -e built || test src/main.c -nt built; then echo made-for-$((${var.v} * 11)) | tee built; fi"
  }
}`})
	s.settle(sourceDoc("app", "./app", "approval: auto", "vars: {v: 1}"))
	s.settle(sourceDoc("app", "./app", "approval: auto", "vars: {v: 2}"))
	s.ok("furrow", "logs", "app").says("made-for-22")
}
