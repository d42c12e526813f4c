package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// Other tests run the newest engines. `make compat` names every minor version here, and every backend.
var (
	compatEngines = flag.String("engines", "terraform@"+testenv.OldTerraform+" tofu@"+testenv.OldTofu,
		"the engines that TestCompat runs, each as BINARY@VERSION")
	compatBackends = flag.Bool("backends", false, "whether TestCompat also keeps state in s3, gcs and azurerm")
)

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
			test(t, engineRelease{
				engine.Choice{Binary: engine.Binary(binary), Version: version}, "PATH=" + strings.Join(dirs, ":"),
			})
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
resource "random_password" "p" {
  length  = var.size
  special = false
}
output "o" { value = local_file.f.content }
output "pw" {
  value     = "s3same-${random_password.p.result}"
  sensitive = true
}
` + e.fileResource(name, "var.text"),
		"shipped.auto.tfvars": "text = \"one\"\nsize = \"8\"\ntags = { a = [\"y\", \"x\"] }\n",
	}
}

func TestCompat(t *testing.T) {
	t.Parallel()
	var stores map[string]stateStore
	if *compatBackends {
		stores = newCompatStores(t)
	}
	eachRelease(t, func(t *testing.T, r engineRelease) {
		e := newEstate(t, r.path)
		t.Run("declared", func(t *testing.T) { e.within(t).declaredPath(r) })
		t.Run("cloud", func(t *testing.T) { e.within(t).cloudPath(r) })
		t.Run("remote", func(t *testing.T) { e.within(t).remotePath(r) })
		t.Run("newest-cli", func(t *testing.T) { e.within(t).newestCLIPath(r) })
		for kind, store := range stores {
			// The others cannot be pointed at a stand-in for gcs.
			if kind != "gcs" || r.Has(engine.GCSEndpoint) {
				t.Run(kind, func(t *testing.T) { backendPath(t, r, kind, store) })
			}
		}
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
	declare := func(text, size string) string {
		return sourceDoc("app", "./app", r.field(), "vars: {text: "+text+", size: "+quote(size)+", tags: {b: [z, z]}}")
	}
	e.settle(declare("first", "20"))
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
	pw := summarizeState(e.t, []byte(e.ok("furrow", "state", "pull", "app").stdout.String())).Outputs["pw"].Value
	password := strings.TrimPrefix(strings.Trim(string(pw), `"`), "s3same-")
	equal(e.t, "the length of the password", len(password), 20)
	e.apply(declare("second", "21")).exits(0)
	e.awaitPhase("app", workspace.NeedsApproval)
	e.ok("furrow", "logs", "app").says(`"first" -> "second"`, "forces replacement")
	e.ok("furrow", "get", "run", e.runs("app")[0].ID).says(
		"local_file.f", `"first" -> "second"`, "20 -> 21",
	).hides(password)
	e.ok("furrow", "approve", "app", "--yes", "--wait")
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
	c := stockCLI{
		e.in("cloud").write(e.compatModule("cloud")).write(files{"cloud.tf": cloud("cloud")}), e.server,
		string(r.Binary), "cloud",
	}
	c.do("init")
	c.answer("apply", "yes").exits(0).
		says(r.banner(), "local_file.f will be created", "Apply complete! Resources: 2 added", `o = "one"`).
		hides(`"@level"`, "s3same")
	e.wantFile("cloud", "one")
	e.logsHide("cloud", "s3same")
	c.outputIs("o", "one")
	c.holds("local_file.f", "random_password.p")
	c.try("plan", "-var", "text=two", "-detailed-exitcode").exits(2).says(`"one" -> "two"`).hides(`"@level"`, "s3same")

	c.write(files{
		"broken.tf": "resource \"null_resource\" \"b\" {\n provisioner \"local-exec\" { command = \"exit 3\" }\n}",
	})
	c.try("apply", "-auto-approve").exits(1).says("Error: local-exec provisioner error",
		"on broken.tf line 2").hides(`"@level"`)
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

// newestCLIPath is that of a team which has upgraded its CLI, and left the workspace on the version that made it.
func (e estate) newestCLIPath(r engineRelease) {
	e.settle(doc("Workspace", "mixed", "{"+r.field()+"}"))
	dir := e.in("mixed").write(e.compatModule("mixed")).write(files{"cloud.tf": cloud("mixed")})
	c := stockCLI{dir, e.server, testenv.Program(e.t, string(r.Binary)), "mixed"}
	c.do("init")
	c.applyNow().says(r.banner(), `+ content = "one"`, "2 added").hides(`"@level"`, "s3same")
	e.logsHide("mixed", "s3same")
}

func newCompatStores(t *testing.T) map[string]stateStore {
	stores, _ := newStateStores(t)
	s3 := stores["s3"]
	moto := s3.ObjectStore.(*testenv.AWS)
	createLockTable(t, moto.URL)
	s3.backend = "{s3: {bucket: states, dynamodbTable: locks, endpoint: " + quote(moto.URL) + "}}"
	stores["s3"] = s3
	return stores
}

func backendPath(t *testing.T, r engineRelease, kind string, store stateStore) {
	// Old gcs backends refuse a token beside this variable, and the custom endpoint is enough.
	settings := slices.DeleteFunc(store.Env(), func(entry string) bool {
		return strings.HasPrefix(entry, "STORAGE_EMULATOR_HOST=")
	})
	// Old azurerm backends ask the metadata host only about a cloud that has a name, and Furrow replays in no such cloud.
	namedCloud := kind == "azurerm" &&
		version.Must(version.NewVersion(r.Version)).LessThan(version.Must(version.NewVersion("1.11.0")))
	if namedCloud {
		settings = append(settings, "ARM_ENVIRONMENT=Azurite")
	}
	e := newEstate(t, append(settings, r.path)...)
	declare := func(text string) string {
		return backendProfile("own", store.backend) + e.fileDoc(text, "approval: auto, profiles: [own], "+r.field())
	}
	e.settle(declare("one"))
	object := "terraform/workspace/" + e.declaredDocument("ws").Metadata.UID + ".tfstate" + store.suffix
	resources := func() int { return len(summarizeState(t, store.Get(t, "states", object)).Resources) }
	equal(t, "the resources in the stored state", resources(), 1)
	if namedCloud {
		e.syncNow("ws", 0)
	} else {
		e.traced("ws")
	}
	e.settle(declare("two"))
	e.wantFile("ws", "two")
	e.ok("furrow", "delete", "workspace", "ws", "--wait")
	equal(t, "the resources in the stored state", resources(), 0)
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
