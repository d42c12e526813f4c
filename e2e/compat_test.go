package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// Every other test runs the newest engines. `make compat` names every minor version here.
var compatEngines = flag.String("engines", "terraform@"+testenv.OldTerraform+" tofu@"+testenv.OldTofu,
	"the engines for the TestCompat tests, each as BINARY@VERSION")

// engineRelease is one version of an engine.
type engineRelease struct {
	engine.Choice
	// path is a PATH on which it comes first.
	path string
}

// field is what a document says to choose the release.
func (r engineRelease) field() string {
	return fmt.Sprintf("engine: {binary: %s, version: %s}", r.Binary, r.Version)
}

// banner is the first line of the log of a run that the release did.
func (r engineRelease) banner() string { return r.Binary.Name() + " v" + r.Version }

// eachRelease runs test with each of compatEngines, side by side.
func eachRelease(t *testing.T, test func(t *testing.T, r engineRelease)) {
	for _, name := range strings.Fields(*compatEngines) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary, version, _ := strings.Cut(name, "@")
			dirs := []string{filepath.Dir(testenv.Engine(t, binary, version)), binDir, testenv.BinDir(), "/usr/bin", "/bin"}
			test(t, engineRelease{engine.Choice{Binary: engine.Binary(binary), Version: version}, "PATH=" + strings.Join(dirs, ":")})
		})
	}
}

// compatModule keeps a file in the estate's cloud, and uses nothing that Terraform 1.1 lacks. Its variables are of the
// kinds that an apply could take for changed since the plan: overridden, converted and complex.
func (e estate) compatModule(name string) files {
	return files{
		"main.tf": `
variable "text" {}
variable "size" { type = number }
variable "tags" { type = map(set(string)) }
resource "random_password" "p" { length = var.size }
output "o" { value = local_file.f.content }
output "pw" {
  value     = "s3same-${random_password.p.result}"
  sensitive = true
}
` + e.fileResource(name, "var.text"),
		"shipped.auto.tfvars": "text = \"one\"\nsize = \"8\"\ntags = { a = [\"y\", \"x\"] }\n",
	}
}

func TestCompatMainPath(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, r engineRelease) {
		e := newEstate(t, r.path)
		t.Run("declared", func(t *testing.T) { e.within(t).declaredPath(r) })
		t.Run("cloud", func(t *testing.T) { e.within(t).cloudPath(r) })
		t.Run("remote", func(t *testing.T) { e.within(t).remotePath(r) })
	})
}

// within returns the estate for a subtest.
func (e estate) within(t *testing.T) estate {
	s := *e.server
	s.t, e.cloud.t = t, t
	return estate{&s, e.cloud}
}

func (e estate) declaredPath(r engineRelease) {
	e.in("app").write(e.compatModule("app"))
	declare := func(text string) string {
		return sourceDoc("app", "./app", r.field(), `vars: {text: `+text+`, size: "9", tags: {b: [z, z]}}`)
	}
	e.settle(declare("first"))
	e.wantFile("app", "first")
	equal(e.t, "the engine", e.declaredStatus("app").Engine, r.Choice)
	e.ok("furrow", "logs", "app").says(r.banner(), "2 to add", "Apply complete!").hides("s3same", "without the gateway")
	e.logsHide("app", "s3same")

	e.traced("app")
	e.remove("app")
	drift := e.syncNow("app", 2)
	equal(e.t, "the drifted address", drift.Changes[0].Address, "local_file.f")

	// A replacement waits for a person, who is shown what changes.
	e.cloud.write(files{"app": "first"})
	e.apply(declare("second")).exits(0)
	e.awaitPhase("app", workspace.NeedsApproval)
	e.ok("furrow", "logs", "app").says(`"first" -> "second"`, "forces replacement")
	e.ok("furrow", "get", "run", e.runs("app")[0].ID).says("replace", "local_file.f")
	e.ok("furrow", "approve", "app", "--wait")
	e.publishes("app", `"second"`)

	e.ok("furrow", "delete", "workspace", "app", "--wait")
	e.wantFile("app", "")
}

// logsHide requires that the stored log of a workspace's newest apply, which no client has filtered, lacks a text.
func (s *server) logsHide(name, text string) {
	s.t.Helper()
	applied, err := s.hcp().Runs.Read(s.t.Context(), s.runs(name)[0].ID)
	must(s.t, err)
	apply, err := s.hcp().Applies.Read(s.t.Context(), applied.Apply.ID)
	must(s.t, err)
	log := s.rawRequest("", http.MethodGet, apply.LogReadURL, "")
	log.is(s.t, "the apply's log", http.StatusOK, "Apply complete!")
	if strings.Contains(log.body, text) {
		s.t.Errorf("the apply's log holds %q:\n%s", text, log.body)
	}
}

func (e estate) cloudPath(r engineRelease) {
	c := stockCLI{e.in("cloud").write(e.compatModule("cloud")).write(files{"cloud.tf": cloud("cloud")}), e.server, string(r.Binary), "cloud"}
	c.do("init")
	c.answer("apply", "yes").exits(0).
		says(r.banner(), "local_file.f will be created", "Apply complete! Resources: 2 added", `o = "one"`).
		hides(`"@level"`, "s3same")
	e.wantFile("cloud", "one")
	e.logsHide("cloud", "s3same")
	c.outputIs("o", "one")
	c.holds("local_file.f", "random_password.p")
	c.try("plan", "-var", "text=two", "-detailed-exitcode").exits(2).says(`"one" -> "two"`).hides(`"@level"`, "s3same")

	c.write(files{"broken.tf": "resource \"null_resource\" \"b\" {\n provisioner \"local-exec\" { command = \"exit 3\" }\n}"})
	c.try("apply", "-auto-approve").exits(1).says("Error: local-exec provisioner error", "on broken.tf line 2").hides(`"@level"`)
	c.awaitRun(run.Errored)
	equal(e.t, "whether the failure has held the workspace", e.declaredStatus("cloud").Phase == workspace.Held, false)
	c.do("state", "rm", "null_resource.b")
	c.do("destroy", "-auto-approve").says("did not finish its apply", "2 destroyed")
	e.wantFile("cloud", "")
}

func (e estate) remotePath(r engineRelease) {
	backend := files{"backend.tf": e.remoteBackend(`name = "remote"`)}
	c := stockCLI{e.in("remote").write(e.compatModule("remote")).write(backend), e.server, string(r.Binary), "remote"}
	c.do("init")
	c.applyNow().says(r.banner(), `+ content = "one"`, "2 added").hides(`"@level"`, "s3same")
	c.do("state", "rm", "random_password.p")
	c.do("destroy", "-auto-approve").says("1 destroyed")
	e.wantFile("remote", "")
}

// A team that upgrades its CLI leaves the workspace on the version that made it.
func TestCompatNewestCLIDrivesAnOlderEngine(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, r engineRelease) {
		e := newEstate(t, r.path)
		e.settle(doc("Workspace", "app", "{"+r.field()+"}"))
		newest := testenv.Program(t, string(r.Binary))
		c := stockCLI{e.in("app").write(e.compatModule("app")).write(files{"cloud.tf": cloud("app")}), e.server, newest, "app"}
		c.do("init")
		c.applyNow().says(r.banner(), `+ content = "one"`, "2 added").hides(`"@level"`, "s3same")
		e.logsHide("app", "s3same")
	})
}

func TestTooOldEnginesAreRefusedByName(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	const module = `output "o" { value = 1 }`
	s.apply(inlineDoc("old", module, "engine: {binary: terraform, version: 1.0.11}")).
		exits(1).says("spec.engine.version", "Terraform 1.0.11 is too old", "1.1.0 or later")
	equal(t, "the workspaces", s.workspaceNames(), "")

	s.apply(inlineDoc("pinned", requiring("~> 0.13.0"), on("terraform")), "--wait").exits(1).says("~> 0.13.0", "1.1.0")
	equal(t, "whether no retry is due", s.declaredStatus("pinned").RetryAt.IsZero(), true)

	s.settle(doc("Workspace", "app", "{engine: {binary: terraform, version: "+testenv.OldTerraform+"}}"))
	c := s.cloudDir("terraform", "app", module)
	c.write(files{"a.tfquery.hcl": ""})
	c.try("query").exits(1).says("too old for `query`", "spec.engine.version")
	s.hasRun(0, "app")
}
