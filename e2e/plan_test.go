package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/preview"
	"furrow/internal/protocol"
)

// plannedResources returns a line for each workspace that `furrow plan -o json` has printed, by the contract's names.
func plannedResources(p *process) string {
	type change struct{ Address, Action string }
	printed := decode[struct {
		Workspaces []struct {
			Name, Result string
			Changes      []change
		}
	}](p)
	var lines []string
	for _, ws := range printed.Workspaces {
		line := ws.Name + " " + ws.Result
		for _, c := range ws.Changes {
			if !strings.HasPrefix(c.Address, "output.") {
				line += fmt.Sprintf(", %s %s", c.Action, c.Address)
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func vpcModule(cidr string) string {
	return `resource "terraform_data" "vpc" { triggers_replace = ` + quote(cidr) + ` }
output "o" { value = terraform_data.vpc.id }
`
}

func TestPlanShowsALocalEditInItsDependents(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		choice := "engine: {binary: " + engine + "}"
		documents := sourceDoc("network", "../network", choice) + inlineDoc("app", echoModule, choice, fedBy("network"))
		s.write(files{"docs/all.yaml": documents, "network/main.tf": vpcModule("10.0.0.0/16")})
		s.ok("furrow", "apply", "-f", "docs", "--wait")
		id := string(s.status("network").Outputs["o"])
		equal(t, "the plan of what is applied", plannedResources(s.ok("furrow", "plan", "-f", "docs", "-o", "json")), "")

		s.write(files{"network/main.tf": vpcModule("10.1.0.0/16")})
		planned := s.run("furrow", "plan", "-f", "docs", "-o", "json").exits(2).says("Previewing in http")
		equal(t, "the plan of the edit", plannedResources(planned),
			"app changes, update terraform_data.a\nnetwork changes, replace terraform_data.vpc")

		previewID := decode[protocol.Preview](planned).ID
		s.ok("furrow", "get", "preview", previewID).says(
			"input = "+id+" -> (known after apply)", "Deletes and replacements: replace network terraform_data.vpc",
			"change to main.tf", "takes o from network", "Would not be applied at once: network:",
		)
		s.ok("furrow", "get", "preview", previewID, "-o", "markdown").
			says("| `app` | `+0 ~1 -0` | takes `o` from `network` |")
		s.ok("furrow", "list", "previews").says(previewID, "2 workspaces: 2 with changes", "No workspace is affected")
		s.publishes("app", id)
		s.hasRun(1, "network", "app")
	})
}

func TestPlanFailsAsApplyDoesAndStopsWhenInterrupted(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.newStandIn()
	s.write(files{
		"typo.yaml":    inlineDoc("a", echoModule, "aprove: auto"),
		"refused.yaml": inlineDoc("a", echoModule, "project: nowhere"),
		"broken.yaml":  inlineDoc("a", `output "o" { value = var.missing }`),
		"slow.yaml":    inlineDoc("a", echoModule, "vars: {v: 1}", "pool: edge"),
	})
	for _, name := range []string{"typo.yaml", "refused.yaml"} {
		refusal := s.run("furrow", "apply", "-f", name).exits(1).says(name + ":")
		equal(t, "the error", s.run("furrow", "plan", "-f", name).exits(1).all.String(), refusal.all.String())
	}
	s.run("furrow", "plan", "-f", "slow.yaml", "--ref", "main").exits(1).says("no workspace in these documents has a git")
	s.run("furrow", "plan", "-f", "broken.yaml").exits(1).says("Failed: a:", "undeclared input variable", "1 failed")

	interrupted := s.start("furrow", "plan", "-f", "slow.yaml").awaitOutput("queued").stop(syscall.SIGINT)
	equal(t, "the result", interrupted.exits(130).says("The preview is canceled").stdout.String(), "")
	previews, err := s.client.Previews(t.Context(), 1)
	must(t, err)
	equal(t, "the preview's state", previews[0].State, preview.Canceled)
	equal(t, "the workspaces", s.workspaceNames(), "")
}

func TestPlanInAFollowedCheckoutPlansOnlyWhatItsEditsTouch(t *testing.T) {
	t.Parallel()
	const token = "token-of-the-forge"
	s, top := newServer(t), newShell(t)
	site := serveRepositories(t, top, token)
	commit := func(repo shell, changed files) {
		repo.write(changed).ok("sh", "-c",
			"git init -qb main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change")
	}
	const reader = `resource "terraform_data" "a" { input = file("../../settings/size") }`
	documents := sourceDoc("app", "../roots/app") + sourceDoc("logs", "../roots/logs") +
		sourceDoc("vendor", "git::"+site+"/infra.git//roots/logs?ref=v1")
	infra := top.in("infra.git")
	commit(infra, files{
		"furrow/all.yaml": documents, "roots/app/main.tf": reader, "roots/logs/main.tf": `output "o" { value = 1 }`,
		"settings/size": "small", ".gitignore": "*.auto.tfvars",
	})
	infra.ok("sh", "-c", "git tag v1 && git remote add origin "+site+"/infra.git")
	s.settle(doc("Secret", "forge", "{data: {token: "+token+"}}"),
		doc("Repository", "infra", "{url: '"+site+"/infra.git', secret: forge, documents: furrow/}"))
	plan := func(path string, flags ...string) *process {
		return s.run("furrow", append([]string{"plan", "-f", infra.path(path)}, flags...)...)
	}

	infra.write(files{"README.md": "not read", "roots/logs/local.auto.tfvars": "ignored = true"})
	must(t, os.Chmod(infra.path("roots/logs/main.tf"), 0o664))
	plan("furrow").exits(0).says("Repository infra follows furrow/", "No workspace is affected",
		"the code of vendor is fetched from a remote source, so local edits to it are not seen")

	infra.write(files{"settings/size": "large"})
	equal(t, "the plan of an edit outside the root", plannedResources(plan("furrow/all.yaml", "-o", "json").exits(2)),
		"app changes, update terraform_data.a")

	infra.write(files{"furrow/all.yaml": documents + inlineDoc("typo", "", "aprove: auto")})
	infra.ok("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--amend", "-qm", "another")
	plan("furrow").exits(1).says("the checkout lacks commit", "furrow/all.yaml:", "spec.aprove: unknown field")
}
