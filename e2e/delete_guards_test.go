package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"furrow/internal/core/workspace"
)

const (
	plainDatabase     = `resource "terraform_data" "db" {}`
	protectedDatabase = "resource \"terraform_data\" \"db\" {\n  lifecycle { prevent_destroy = true }\n}"
)

func TestDeleteCanBeTriedWaitsForApprovalAndCanBeCalledOff(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.settle(world.doc("net", "vars: {v: one}"), inlineDoc("app", echoModule, fedBy("net")))
	s.settle(world.doc("net", "vars: {v: one}", "approval: manual"))
	world.records("+net=one")

	s.run("furrow", "delete", "workspace", "net", "--dry-run").exits(2).
		says("1 to destroy", "terraform_data.a", "would wait for approval", "still used by workspace app")
	equal(t, "the phase after a dry run", s.declaredStatus("net").Phase, workspace.Ready)
	s.ok("furrow", "delete", "workspace", "net").says("stays armed", "furrow delete workspace net --cancel")
	s.ok("furrow", "delete", "workspace", "net", "--cancel").says("called off")
	s.run("furrow", "delete", "workspace", "net", "--cancel").exits(1).says("not being deleted")
	s.ok("furrow", "delete", "workspace", "app", "--orphan")
	equal(t, "the phase once its dependent is gone", s.declaredStatus("net").Phase, workspace.Ready)

	s.run("furrow", "delete", "workspace", "net", "--wait").exits(2).says("furrow approve net")
	world.records("")
	s.ok("furrow", "approve", "net", "--yes", "--wait").says("1 to destroy")
	world.records("-net=one")
}

func TestPreventDestroyThatWasNeverAppliedRefusesADelete(t *testing.T) {
	oneEngine(t, "terraform", func(t *testing.T, engine string) {
		s, repo := newServer(t, "--poll-interval=1h"), newShell(t).in("infra")
		commitFiles(repo, files{"app/main.tf": `module "data" { source = "../data" }`, "data/main.tf": plainDatabase})
		s.settle(sourceDoc("app", "git::file://"+repo.dir+"//app?ref=main", "engine: {binary: "+engine+"}"))
		s.ok("furrow", "pause", "app")

		// Only a worker can see into a module that must be downloaded, in a commit that the server has not fetched.
		archive := newShell(t).write(files{"main.tf": protectedDatabase})
		archive.ok("tar", "czf", "data.tar.gz", "main.tf")
		commitFiles(repo, files{
			"app/main.tf": `module "data" { source = "` + serveDirectory(t, archive.dir) + `/data.tar.gz" }`,
		})
		s.run("furrow", "delete", "workspace", "app", "--dry-run").exits(1).says(
			"module.data.terraform_data.db has prevent_destroy", "would not be deleted",
		)
		s.ok("furrow", "delete", "workspace", "app").says("Paused", "stays armed")
		s.ok("furrow", "resume", "app")
		refused := s.awaitCause("app", "DestroyFailed")
		s.ok("furrow", "logs", refused.Run.ID).says("nothing was destroyed", "prevent_destroy")

		commitFiles(repo, files{"app/main.tf": `module "data" { source = "../data" }`})
		s.ok("furrow", "retry", "app", "--wait")
		equal(t, "the workspaces", s.workspaceNames(), "")
	})
}

func TestOneProtectedResourceRefusesTheDeleteOfAWholeStack(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	stack := func(module string) string {
		return doc(
			"Stack", "shop",
			"{workspaces: [{name: api, spec: "+inlineSpec(plainDatabase)+"}, {name: db, spec: "+inlineSpec(module)+"}]}",
		)
	}
	s.settle(stack(plainDatabase))
	s.ok("furrow", "delete", "stack", "shop", "--dry-run").says(
		"for api: 0 to add", "for db: 0 to add", "would be deleted",
	)
	s.ok("furrow", "pause", "api")
	s.ok("furrow", "pause", "db")
	s.ok("furrow", "delete", "stack", "shop")
	s.ok("furrow", "delete", "stack", "shop", "--cancel")

	s.apply(stack(protectedDatabase)).exits(0)
	s.run("furrow", "delete", "stack", "shop").exits(1).says("terraform_data.db has prevent_destroy, at main.tf:2")
	s.apply(doc(
		"Stack", "shop", "{workspaces: [{name: api, spec: "+inlineSpec(plainDatabase)+"}]}",
	)).exits(1).says("prevent_destroy")
	equal(t, "the phase of the other workspace", s.declaredStatus("api").Phase, workspace.Ready)
}

func TestForgettingAResourceWaitsUnderApprovalDestructive(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		declare := func(module string) string {
			return inlineDoc("app", module, "approval: destructive", "engine: {binary: "+engine+"}")
		}
		s.settle(declare(plainDatabase))
		ways := []string{"removed {\n  from = terraform_data.db\n  lifecycle { destroy = false }\n}"}
		if engine == "tofu" {
			ways = append(ways, "removed { from = terraform_data.db }")
		}
		for _, module := range ways {
			s.apply(declare(module), "--wait").exits(2).says("NeedsApproval", "1 to forget")
		}
		s.run(
			"furrow", "delete", "workspace", "app", "--wait",
		).exits(1).says("terraform_data.db is to be forgotten and not destroyed")
	})
}

func TestFailedProvisionerRunsAgainOnlyWhenAsked(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, world := newLedgerServer(t)
		repo := newShell(t).in("infra")
		commitFiles(repo, files{"db/main.tf": world.module("db")})
		world.set("db.broken")
		declared := sourceDoc(
			"db", "git::file://"+repo.dir+"//db?ref=main", "vars: {v: one}", "approval: auto",
			"engine: {binary: "+engine+"}",
		)
		s.apply(declared, "--wait").exits(1).says("local-exec provisioner error", "not run again unasked", "furrow retry db")

		commitFiles(repo, files{"other/main.tf": plainDatabase})
		s.apply(declared, "--wait").exits(1)
		s.hasRun(1, "db")
		commitFiles(repo, files{"db/migrate.sh": "true"})
		s.apply(declared, "--wait").exits(1)
		s.hasRun(2, "db")
		status := s.declaredStatus("db")
		equal(t, "the reason", status.Reason, "ScriptFailed")
		equal(t, "whether a retry is due", status.RetryAt.IsZero(), true)
		world.clear("db.broken")
		s.ok("furrow", "retry", "db", "--wait")
		world.records("+db=one")
	})
}

func commitFiles(repo shell, content files) {
	repo.write(content).ok("sh", "-c",
		"git init -qb main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change")
}

// serveDirectory serves a directory's files on loopback, and returns its URL.
func serveDirectory(t *testing.T, dir string) string {
	files := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(files.Close)
	return files.URL
}
