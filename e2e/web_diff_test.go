package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"furrow/internal/core/workspace"
)

// diffModule has a list, a policy and a text that a variable changes, and a text that is too long for a plan's summary.
const diffModule = `
variable "second" { type = bool }
resource "random_shuffle" "zones" {
  input = var.second ? ["c", "a", "b"] : ["a", "b", "c"]
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "policy" {
  triggers_replace = jsonencode({
    Statement = [for i in range(31) : { Sid = "S${i}", Effect = var.second && i == 30 ? "Allow" : "Deny" }]
  })
}
resource "terraform_data" "text" {
  triggers_replace = "${join("\n", [for i in range(1000) : "${var.second} ${i} ${format("%0600d", 0)}"])}` +
	`\nthe end is ${var.second}"
}
`

func TestWebAndCLIShowTheEnginesDiff(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	b := s.visit()
	declare := func(module string, second bool) *process {
		return s.apply(inlineDoc("app", module, fmt.Sprintf("vars: {second: %t}", second), "approval: destructive"))
	}
	declare(diffModule+`resource "terraform_data" "old" { input = "kept" }`, false).exits(0)
	s.awaitPhase("app", workspace.Ready)

	declare(diffModule+`
removed {
  from = terraform_data.old
  lifecycle { destroy = false }
}
import {
  to = random_integer.n
  id = "5,1,9"
}
resource "random_integer" "n" {
  min = 1
  max = 10
}`, true).exits(0)
	waiting := s.awaitPhase("app", workspace.NeedsApproval)
	const counts = "1 to import, 4 to add, 0 to change, 4 to destroy, 1 to forget"
	s.ok("furrow", "get", "workspace", "app").says(
		counts, "~ input = [ # forces replacement", `~ Effect = "Deny" -> "Allow"`,
		"Warning: This will destroy the imported resource.", "This diff is cut short",
	)
	b.open("/app/default/app/runs/" + waiting.Run.ID).await(`!document.querySelector("[aria-busy]")`)
	b.showsIn("#plan", counts, "+/− random_shuffle.zones",
		`+ "c" "a" "b" − "c"`, `Effect = "Deny" → "Allow"`, "will destroy the imported resource", "terraform_data.old Forget")
	b.await(`!document.querySelector("#plan").textContent.includes("the end is true")`).inspect("diff")
	b.clickOn(`document.querySelector(".omitted a")`).shows("+ the end is true").hides("cut short")
	s.ok("furrow", "discard", "app")

	// A drift card has the diff, and leads to the part for which it has no room.
	world.write(files{"lines": "one\ntwo\n"})
	s.apply(inlineDoc(
		"watched", fmt.Sprintf(`resource "terraform_data" "f" { triggers_replace = file(%q) }`, world.path("lines")),
	)).exits(0)
	s.awaitPhase("watched", workspace.Ready)
	edited := "one\n"
	for i := range 1000 {
		edited += fmt.Sprintf("line %d\n", i)
	}
	world.write(files{"lines": edited})
	s.start("furrow", "sync", "watched").exits(2).says("- two", "+ line 999")
	b.open("/app/default/watched").showsIn("#drift", "one − two + line 0").hides("line 999").inspect("drift-diff")
	b.clickOn(`document.querySelector(".omitted a")`).shows("+ line 999")

	// A refresh-only plan changes nothing but the state, and says what it found.
	cli := s.cloudDir(
		"tofu", "refreshed",
		fmt.Sprintf("resource \"local_file\" \"f\" {\n  filename = %q\n  content = \"text\"\n}", world.path("made")),
	)
	cli.do("apply", "-auto-approve")
	world.clear("made")
	printed := regexp.MustCompile(`/app/\S+/runs/run-\w+`).FindString(cli.do("plan", "-refresh-only").all.String())
	b.open(printed).showsIn("#plan", "1 to refresh", "local_file.f Deleted outside")
	b.clickOn(`document.querySelector(".change summary")`).showsIn(".change", `− content = "text"`).inspect("refresh-only")
}
