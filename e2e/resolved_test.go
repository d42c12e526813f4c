package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// providerMirror offers the pinned providers under whatever versions a test releases.
type providerMirror struct{ shell }

func newProviderMirror(t *testing.T) (mirror providerMirror, setting string) {
	mirror = providerMirror{newShell(t)}
	mirror.write(files{"mirror.tfrc": fmt.Sprintf(
		"provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror.dir,
	)})
	return mirror, "TF_CLI_CONFIG_FILE=" + mirror.path("mirror.tfrc")
}

func (m providerMirror) release(version string, providers ...string) {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	pinned := filepath.Join(testenv.Root(), ".tools", "mirror", "registry.opentofu.org", "hashicorp")
	for _, provider := range providers {
		programs, err := filepath.Glob(filepath.Join(pinned, provider, "*", platform, "*"))
		must(m.t, err)
		for _, host := range []string{"registry.opentofu.org", "registry.terraform.io"} {
			dir := m.path(filepath.Join(host, "hashicorp", provider, version, platform))
			must(m.t, os.MkdirAll(dir, 0o755))
			m.ok("cp", programs[0], filepath.Join(dir, "terraform-provider-"+provider+"_v"+version))
		}
	}
}

// lastChanged requires the version changes of a workspace's latest run, without the providers' registry.
func (s *server) lastChanged(name string, want ...string) {
	s.t.Helper()
	var got []string
	for _, change := range s.declaredStatus(name).Run.VersionChanges {
		got = append(got, filepath.Base(change.Name)+" "+change.From+" "+change.To)
	}
	equal(s.t, "the version changes", strings.Join(got, "; "), strings.Join(want, "; "))
}

func TestProvidersMoveOnlyWhenSomethingDemandsIt(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		mirror, setting := newProviderMirror(t)
		mirror.release("1.0.0", "null", "time")
		s := newServer(t, setting)
		declare := func(v, nullVersions, more, engine string) {
			s.in("app").write(files{"main.tf": echoModule + more + `
terraform {
  required_providers {
    null = { version = "` + nullVersions + `" }
    time = {}
  }
}`})
			s.settle(sourceDoc("app", "./app", "approval: auto", "vars: {v: "+v+"}", on(engine)))
		}
		declare("a", ">= 1", "", engine)
		mirror.release("2.0.0", "null", "time", "random")

		declare("b", ">= 1", `provider "random" {}`, engine)
		s.lastChanged("app")
		declare("b", ">= 2", `provider "random" {}`, engine)
		s.lastChanged("app", "null 1.0.0 2.0.0")
		s.ok("furrow", "logs", "app").says("hashicorp/null: 1.0.0 -> 2.0.0").hides("Error:")

		other := map[string]string{"tofu": "terraform", "terraform": "tofu"}[engine]
		declare("b", ">= 2", `provider "random" {}`, other)
		s.lastChanged("app")

		// The plan is empty, and the upgrade sticks all the same.
		s.ok("furrow", "run", "app", "--upgrade", "--wait").says("hashicorp/time", "1.0.0 -> 2.0.0")
		s.lastChanged("app", "time 1.0.0 2.0.0")

		// A committed lock file decides for the providers that it lists, and for no other.
		mirror.release("3.0.0", "null", "time")
		registry := map[string]string{"tofu": "registry.opentofu.org", "terraform": "registry.terraform.io"}[other]
		s.in("app").write(files{
			".terraform.lock.hcl": `provider "` + registry + "/hashicorp/time\" {\n  version = \"1.0.0\"\n}\n",
		})
		declare("b", ">= 2", "", other)
		s.lastChanged("app", "time 2.0.0 1.0.0")
		s.ok("furrow", "run", "app", "--upgrade", "--wait").says("committed .terraform.lock.hcl", "hashicorp/time 1.0.0")
		s.lastChanged("app", "null 2.0.0 3.0.0")
	})
}

// releaseModule commits a module that keeps word in a file of the cloud, moves the tag v1.0.0 there, and returns the
// start of the commit.
func releaseModule(repo shell, cloud, word string) string {
	repo.write(files{"app/main.tf": fmt.Sprintf(`variable "name" {}
resource "local_file" "a" {
  filename = "%s/${var.name}"
  content  = %q
}`, cloud, word)})
	return repo.ok("sh", "-ec", `git init -qb main; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm m
		git tag -f v1.0.0 >&2; git tag `+word+`; git rev-parse HEAD`).stdout.String()[:12]
}

func TestModulesStayUntilTheCodeChangesOrAnUpgrade(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		world := newShell(t)
		repo, cloud := world.in("modules.git"), world.in("cloud")
		first := releaseModule(repo, cloud.dir, "1.0.0")
		var newest atomic.Value
		newest.Store("1.0.0")
		site, trust := serveSources(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			call := strings.TrimPrefix(r.URL.Path, "/m/acme/app/aws/")
			switch version, isDownload := strings.CutSuffix(call, "/download"); {
			case newest.Load() == "":
				w.WriteHeader(http.StatusNotFound)
			case call == "/.well-known/terraform.json":
				fmt.Fprint(w, `{"modules.v1": "/m/"}`)
			case isDownload:
				w.Header().Set("X-Terraform-Get", "git::file://"+repo.dir+"//app?ref="+version)
				w.WriteHeader(http.StatusNoContent)
			default:
				fmt.Fprintf(w, `{"modules": [{"versions": [{"version": %q}]}]}`, newest.Load())
			}
		})
		s := newServer(t, trust, "FURROW_SANDBOX_ALLOW="+world.dir)
		code := echoModule
		for name, source := range map[string]string{
			"branch": "git::file://" + repo.dir + "//app?ref=main", "tag": "git::file://" + repo.dir + "//app?ref=v1.0.0",
			"registry": strings.TrimPrefix(site, "https://") + "/acme/app/aws",
		} {
			code += fmt.Sprintf("module %q {\n  source = %q\n  name = %[1]q\n}\n", name, source)
		}
		holds := func(word string) {
			t.Helper()
			equal(t, "the cloud", cloud.read("branch")+cloud.read("tag")+cloud.read("registry"), word+word+word)
		}
		s.settle(inlineDoc("app", code, "approval: auto", "vars: {v: a}", on(engine)))
		second := releaseModule(repo, cloud.dir, "1.1.0")

		// Neither the repository nor the registry is needed for a check, a repair or a new value.
		newest.Store("")
		must(t, os.Rename(repo.dir, repo.dir+".gone"))
		s.traced("app")
		must(t, os.Remove(cloud.path("branch")))
		s.run("furrow", "sync", "app", "--repair").says("Repaired by")
		s.settle(inlineDoc("app", code, "approval: destructive", "vars: {v: b}", on(engine)))
		holds("1.0.0")
		s.run("furrow", "run", "app", "--upgrade", "--wait").exits(1).says("ended as errored")
		must(t, os.Rename(repo.dir+".gone", repo.dir))
		newest.Store("1.1.0")

		s.run("furrow", "run", "app", "--upgrade", "--wait").exits(2)
		named := []string{"module.branch", "main (" + first + ") -> main (" + second + ")", "module.tag", "1.0.0 -> 1.1.0"}
		s.run("furrow", "approve", "app").says(named...)
		s.ok("furrow", "get", "run", s.declaredStatus("app").Run.ID).says(named...)
		s.ok("furrow", "discard", "app")
		s.ok("furrow", "run", "app", "--wait")
		holds("1.0.0")

		s.apply(inlineDoc("app", code+"# edited", "vars: {v: b}", on(engine)), "--wait").exits(2)
		s.ok("furrow", "approve", "app", "--yes", "--wait")
		holds("1.1.0")
		s.ok("furrow", "logs", "app").says(named...)
		must(t, os.RemoveAll(repo.dir))
		s.ok("furrow", "delete", "workspace", "app", "--wait", "--yes")
		holds("")
	})
}

// builtFileModule has the shape of a packaging module: the stamp is the built file's time, or else the present.
const builtFileModule = `data "external" "stamp" {
  program = ["python3", "-c", <<-END
    import json, os, time
    zip = "${path.module}/built.zip"
    print(json.dumps({"t": str(os.stat(zip).st_mtime_ns if os.path.exists(zip) else time.time_ns())}))
  END
  ]
}
resource "terraform_data" "build" {
  triggers_replace = data.external.stamp.result.t
  provisioner "local-exec" {
    interpreter = ["python3", "-c"]
    command     = <<-END
      import os
      open("${path.module}/built.zip", "w").close()
      os.utime("${path.module}/built.zip", ns=(0, ${data.external.stamp.result.t}))
    END
  }
}
`

func TestFilesThatAnApplyWroteAreThereAtTheNextPlan(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		world := newShell(t)
		repo := world.in("lambda.git").write(files{"main.tf": builtFileModule})
		repo.ok("sh", "-ec", "git init -qb main; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm m")
		s := newServer(t, "FURROW_SANDBOX_ALLOW="+world.dir)
		declare := func(script string) string {
			s.in("infra").write(files{"app/main.tf": builtFileModule + `
module "lambda" { source = "git::file://` + repo.dir + `" }
resource "local_sensitive_file" "key" {
  filename        = "../keys/id"
  content         = "private"
  file_permission = "0400"
}
resource "terraform_data" "script" {
  triggers_replace = ` + quote(script) + `
  depends_on       = [local_sensitive_file.key]
  provisioner "local-exec" { command = self.triggers_replace }
  provisioner "local-exec" {
    when    = destroy
    command = "test -e ../keys/id"
  }
}`})
			return sourceDoc("app", "./infra//app", "approval: auto", on(engine))
		}
		s.apply(declare("echo a > failed; echo a > shared; echo 'not HCL' > x.tf; false"), "--wait").exits(1)

		s.in("infra").write(files{"app/shared": "committed"})
		s.settle(declare("grep committed shared && rm failed && test ! -e x.tf && ls -l ../keys/id | grep ^-r--------"))
		s.traced("app")
		s.checkedBy(workspace.ByPlan, "app", "", "--full")

		s.settle(declare("test ! -e failed"))
		equal(t, "the counts", s.declaredStatus("app").Run.Counts, run.Counts{Add: 1, Destroy: 1})
		s.hasRun(3, "app")
		s.ok("furrow", "delete", "workspace", "app", "--wait")
	})
}

func TestChecksOfTheStockCLIsWorkspaceKeepItsModulesAndFiles(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		world := newShell(t)
		repo := world.in("modules.git")
		releaseModule(repo, ".", "one")
		s := newServer(t, "FURROW_SANDBOX_ALLOW="+world.dir)
		cli := s.cloudDir(engine, "app", `module "m" {
  source = "git::file://`+repo.dir+`//app?ref=main"
  name   = "relative"
}`)
		cli.write(files{".terraformignore": ".terraform/modules/\n"})
		cli.applyNow()
		releaseModule(repo, ".", "two")
		s.traced("app")
		// The CLI's own run resolves whatever its upload lacks, as on HCP Terraform.
		cli.do("plan").says("module.m: main (", "1 to add, 0 to change, 1 to destroy")
		s.run("furrow", "run", "app").exits(1).says("driven from the stock CLI")
	})
}
