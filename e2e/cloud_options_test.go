package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// planComparison plans the same files and state with the plain CLI and through the server.
type planComparison struct {
	local  shell
	remote stockCLI
}

// newPlanComparison applies config locally, and gives the workspace the same state.
func newPlanComparison(t *testing.T, engine, config string) planComparison {
	p := planComparison{newShell(t).write(files{"main.tf": config}), newServer(t).cloudDir(engine, "app", config)}
	p.local.ok(engine, "init")
	p.local.ok(engine, "apply", "-auto-approve")
	p.remote.do("state", "push", p.local.path("terraform.tfstate"))
	return p
}

func (p planComparison) write(tree files) {
	p.local.write(tree)
	p.remote.write(tree)
}

var (
	diffStart = regexp.MustCompile(
		`(?m)^(Note: Objects have changed|No changes\.|Changes to Outputs:|\w+ used the selected providers|\w+ will perform)`,
	)
	// After the diff come warnings, and advice that depends on where the plan ran.
	diffEnd = regexp.MustCompile(`(?m)^(Warning: |─+\n\nNote: You didn't use|-{20})`)
)

func renderedDiff(p *process) string {
	p.t.Helper()
	text := p.stdout.String()
	start := diffStart.FindStringIndex(text)
	if start == nil {
		p.fail("there is no diff")
	}
	return strings.TrimSpace(diffEnd.Split(text[start[0]:], 2)[0])
}

// agree requires the exit status, and the same diff, of both plans. It returns the remote one.
func (p planComparison) agree(status int, flags ...string) *process {
	p.local.t.Helper()
	args := append([]string{"plan", "-no-color", "-detailed-exitcode"}, flags...)
	remote := p.remote.begin(args...)
	want := renderedDiff(p.local.run(p.remote.engine, args...).exits(status))
	if got := renderedDiff(remote.exits(status)); got != want {
		p.local.t.Errorf("plan %v shows\n%s\n\nbut locally\n%s", flags, got, want)
	}
	return remote
}

func TestCloudPlanOptionsGiveTheLocalDiff(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := newPlanComparison(t, engine, `
variable "n" {
  type    = number
  default = 1
}
variable "tags" { default = ["x"] }
variable "secret" {
  default   = "hunter-one"
  sensitive = true
}
resource "terraform_data" "a" {
  input = {
    n = var.n, big = 9007199254740993, tags = var.tags, text = "line\n${var.n}\n",
    json = jsonencode({ n = var.n }), none = null
  }
}
resource "terraform_data" "b" {
  for_each         = toset(["k.1", "k \"2\""])
  triggers_replace = [var.n, var.secret]
}
output "n" { value = var.n }
output "secret" {
  value     = var.secret
  sensitive = true
}`)
		p.write(files{"more.tfvars": "n = 3\ntags = [\"y\", \"x\"]\nsecret = \"hunter-two\"\n"})
		p.agree(0)
		p.agree(2, "-var-file=more.tfvars", "-var", "n=2").says("n = 1 -> 2", "(sensitive value)").hides("hunter")
		p.agree(2, "-var", "n=2", "-target", `terraform_data.b["k \"2\""]`).says("Plan: 1 to add, 0 to change, 1 to destroy.")
		p.agree(2, "-replace", "terraform_data.a").says("will be replaced, as requested")
		p.agree(2, "-destroy").says("3 to destroy")
		p.remote.applyNow("-var", "n=2", "-target", "terraform_data.a").says("0 added, 1 changed, 0 destroyed")
	})
}

func TestCloudRefreshOptionsAreHonoured(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		file := newShell(t).path("made.txt")
		p := newPlanComparison(t, engine, `
resource "local_file" "f" {
  filename = "`+file+`"
  content  = "text"
}`)
		must(t, os.Remove(file))
		p.agree(0, "-refresh=false")
		p.agree(2).says("Plan: 1 to add")
		p.agree(2, "-refresh-only").says("local_file.f has been deleted")
		p.remote.applyNow("-refresh-only")
		p.remote.holds()
		if _, err := os.Stat(file); err == nil {
			t.Error("a refresh made the file again")
		}
	})
}

func TestCloudImportMovedAndRemovedBlocks(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := newPlanComparison(t, engine, "resource \"terraform_data\" \"old\" {}\nresource \"terraform_data\" \"kept\" {}")
		const moved = `
resource "terraform_data" "new" {}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}`
		// A move alone is a change too.
		p.write(files{"main.tf": moved + "\nresource \"terraform_data\" \"kept\" {}"})
		p.agree(2).says("terraform_data.old has moved to terraform_data.new")
		p.write(files{"main.tf": moved + `
resource "terraform_data" "found" {}
import {
  to = terraform_data.found
  id = "found-1"
}
removed {
  from = terraform_data.kept
  lifecycle { destroy = false }
}`})
		p.agree(2).says("1 to import")
		p.remote.applyNow().says("1 imported, 0 added, 0 changed, 0 destroyed")
		p.remote.holds("terraform_data.found", "terraform_data.new")
	})
}
