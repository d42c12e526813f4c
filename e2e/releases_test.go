package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/gate"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

var recordAs = flag.String("record-release", "",
	"keep the data that TestDataOfEveryReleaseOpens writes, under this name")

const releasesDir = "../internal/server/store/testdata/releases"

// release is a data directory with its backup, and what its server answered before it stopped.
type release struct {
	Key         string `json:"key"`
	AdminToken  string `json:"adminToken"`
	WorkerToken string `json:"workerToken"`
	TeamToken   string `json:"teamToken"`
	// Objects are those of the bucket that holds the state of one workspace.
	Objects map[string]string `json:"objects"`
	// Answers are by path.
	Answers  map[string]json.RawMessage `json:"answers"`
	database []byte
	backup   []byte
}

const (
	releasedEcho = `variable "v" { sensitive = true }
resource "terraform_data" "a" { input = var.v }
output "o" { value = nonsensitive(length(jsonencode(terraform_data.a.output))) }
output "big" { value = 12345678901234567890 }`
	releasedCLI = `variable "stored" {}
resource "terraform_data" "a" { input = var.stored }
output "o" { value = terraform_data.a.output }`
	// releasedTeam is a module as teams bring it: with a backend of its own, which the release overrode.
	releasedTeam = `terraform {
  backend "gcs" {
    bucket = "states"
    prefix = "never-used"
  }
}
variable "v" { type = string }
resource "terraform_data" "a" { input = var.v }
output "o" { value = terraform_data.a.output }`
	releasedCrash = `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "kill -9 $PPID" }
}`
	// A plan can be applied only under the work root in which it was made.
	releasedWorkRoot = "FURROW_WORK_ROOT=/var/tmp/furrow-test-releases"
)

// recordStates stores a hold, both kinds of state, and a trace of each.
func recordStates(s *server) {
	const checked = "sync: {enabled: true, period: 3650d, policy: apply}"
	s.settle(
		backendProfile("bucket", "{gcs: {bucket: states}}"),
		inlineDoc("hosted", releasedTeam, "vars: {v: 1.10}", checked),
		inlineDoc("own", releasedTeam, "vars: {v: one}", "profiles: [bucket]", checked),
	)
	for _, name := range []string{"hosted", "own"} {
		s.ok("furrow", "sync", name)
		s.ok("furrow", "sync", name).says("checked by replay")
	}
	s.apply(inlineDoc("held", releasedCrash), "--wait").exits(1).says("Held")
}

// recordRelease should store something of every kind, since later releases are tested only on what it stores.
func recordRelease(t *testing.T) release {
	gcs := testenv.FakeGCS(t)
	gcs.CreateBucket(t, "states")
	s := newServer(t, append(gcs.Env(), releasedWorkRoot)...)
	r := release{
		Key:        strings.TrimSpace(s.host.read("key")),
		AdminToken: s.client.Token,
		Answers:    map[string]json.RawMessage{},
	}
	r.TeamToken = recordOrganization(s)
	s.settle(
		doc("Secret", "db", "{data: {password: not-a-real-one}}"),
		doc("Profile", "base", "{env: {REGION: north}}"),
		doc(
			"Stack", "shop",
			fmt.Sprintf(
				`{workspaces: [{name: net, spec: {module: %s, profiles: [base], varsFrom: {v: {secret: db, key: password}}}},
			{name: app, spec: {module: %[1]s, varsFrom: {v: {workspace: net, output: o}},
				sync: {enabled: true, period: 3650d}}}]}`,
				quote(
					releasedEcho,
				),
			),
		),
	).exits(0)
	s.ok("furrow", "sync", "app")
	s.apply(
		strings.Replace(
			inlineDoc("waiting", releasedEcho, "approval: manual", "vars: {v: [1, 2]}"), "name: waiting",
			"name: waiting, labels: {env: prod}", 1,
		),
		"--wait",
	).exits(2)
	cli := s.cloudDir("tofu", "cli", releasedCLI)
	s.ok("furrow", "var", "set", "cli", "stored", "kept")
	cli.applyNow()
	s.ok("furrow", "pause", "net")
	recordStates(s)
	r.Objects = map[string]string{}
	for _, key := range gcs.List(t, "states") {
		r.Objects[key] = string(gcs.Get(t, "states", key))
	}

	r.WorkerToken = strings.TrimSpace(s.ok("furrow", "worker", "token").stdout.String())
	const native, hcp = protocol.NativeBase + "/organizations/default/", "/api/v2/"
	paths := []string{native + "workspaces", native + "stacks/shop", native + "profiles/base", native + "secrets/db"}
	for _, name := range []string{"app", "waiting", "cli", "hosted"} {
		id, runID := s.hcpWorkspace(name).ID, s.runs(name)[0].ID
		paths = append(
			paths, native+"workspaces/"+name+"/runs", native+"runs/"+runID+"/logs/plan", hcp+"workspaces/"+id,
			hcp+"runs/"+runID, hcp+"workspaces/"+id+"/vars",
		)
		if name != "waiting" {
			paths = append(
				paths, native+"workspaces/"+name+"/state", hcp+"workspaces/"+id+"/current-state-version",
				hcp+"workspaces/"+id+"/current-state-version-outputs",
			)
		}
	}
	for _, more := range []string{
		"teams", "members", "grants", "projects", "variable-sets/common", "pools/edge", "pools/edge/tokens",
		"policysets/guard", "runtasks/scan", "notifications/ops",
		"workspaces/held/recovery", "workspaces/own/outputs", "workspaces/own/resources",
	} {
		paths = append(paths, native+more)
	}
	for _, path := range paths {
		answer := s.rawRequest(r.AdminToken, http.MethodGet, path, "")
		answer.is(t, path, http.StatusOK)
		r.Answers[path] = json.RawMessage(strings.ReplaceAll(answer.body, s.client.URL, "http://server"))
	}
	s.ok("furrow", "backup", "backup.furrow")
	r.backup = []byte(s.read("backup.furrow"))
	s.process.stop(syscall.SIGTERM)
	r.database = []byte(s.host.read("furrow.db"))
	return r
}

const releasedPassword = "not a real password\n"

// recordOrganization stores people and rules, and returns a team's token.
func recordOrganization(s *server) string {
	for _, command := range []string{
		"project create payments", "team create developers --oidc-group engineering", "grant set developers read",
		"grant set developers write --project payments", "user create ada", "team add developers ada",
		"pool create edge --project payments", "pool token create edge",
		"varset create common --global", "varset set common ZONE east --env",
	} {
		s.ok("furrow", strings.Fields(command)...)
	}
	s.start("furrow", "password", "ada").input(releasedPassword).exits(0)
	const nothing = "{labels: {env: none}}"
	s.apply(doc("PolicySet", "guard",
		`{scope: {all: true}, policies: [{name: none, query: data.guard.deny}], modules: {guard.rego: `+
			`"package guard\ndeny := []"}}`) +
		doc("RunTask", "scan", "{scope: "+nothing+", url: 'https://scanner.invalid/'}") +
		doc("Notification", "ops", "{url: 'https://hooks.invalid/', labels: {env: none}}")).exits(0)
	return strings.TrimSpace(s.ok(
		"furrow", "token", "create", "--team", "developers", "--expires", "36500d",
	).stdout.String())
}

func (r release) save(t *testing.T, dir string) {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // The level is valid.
	_, err := w.Write(r.database)
	must(t, err)
	must(t, w.Close())
	described, err := json.MarshalIndent(r, "", " ")
	must(t, err)
	shell{t: t, dir: dir}.write(files{
		"furrow.db.gz":  packed.String(),
		"backup.furrow": string(r.backup),
		"release.json":  string(described) + "\n",
	})
}

func loadRelease(t *testing.T, dir string) (r release) {
	kept := shell{t: t, dir: dir}
	must(t, json.Unmarshal([]byte(kept.read("release.json")), &r))
	unpacked, err := gzip.NewReader(strings.NewReader(kept.read("furrow.db.gz")))
	must(t, err)
	r.database, err = io.ReadAll(unpacked)
	must(t, err)
	r.backup = []byte(kept.read("backup.furrow"))
	return r
}

// leaves lists a JSON value's scalars by their paths.
func leaves(t *testing.T, text []byte) map[string]string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var root any
	must(t, decoder.Decode(&root))
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, child := range v {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range v {
				walk(fmt.Sprint(path, ".", i), child)
			}
		default:
			found[path] = fmt.Sprint(v)
		}
	}
	walk("", root)
	return found
}

// mayChange are the fields that must stay, but need not keep their value: signed URLs, prose, and who is at work.
func mayChange(path string) bool {
	return slices.ContainsFunc([]string{"-url", ".message", ".workers", ".slots"}, func(end string) bool {
		return strings.HasSuffix(path, end)
	})
}

// answersAsBefore requires that the server still says all that the release said, but for the fields that may differ.
func (r release) answersAsBefore(s *server, mayDiffer func(field string) bool) {
	t := s.t
	for _, path := range slices.Sorted(maps.Keys(r.Answers)) {
		answer := s.rawRequest(r.AdminToken, http.MethodGet, path, "")
		answer.is(t, path, http.StatusOK)
		now := leaves(t, []byte(strings.ReplaceAll(answer.body, s.client.URL, "http://server")))
		for field, was := range leaves(t, r.Answers[path]) {
			is, present := now[field]
			if was != "<nil>" && (!present || is != was) && !mayDiffer(field) {
				t.Errorf("%s: %s was %q, and is %q (present: %v)", path, field, was, is, present)
			}
		}
	}
}

func (r release) hostFiles() files {
	return files{"key": r.Key, "env": "export FURROW_TOKEN='" + r.AdminToken + "'\n"}
}

func (r release) checkDataDirectory(t *testing.T) {
	gcs := testenv.FakeGCS(t)
	gcs.CreateBucket(t, "states")
	for key, content := range r.Objects {
		gcs.Put(t, "states", key, []byte(content))
	}
	data := r.hostFiles()
	data["furrow.db"] = string(r.database)
	s := newServerOn(t, data, append(gcs.Env(), "--workers=0", releasedWorkRoot)...)
	equal(t, "the admin's token", s.client.Token, r.AdminToken)
	r.answersAsBefore(s, mayChange)
	s.run("furrow", "doctor", "--data", s.host.dir, "--deep").says("values open", "outside the state of 1 workspace")
	team := s.with("FURROW_TOKEN=" + r.TeamToken)
	team.ok("furrow", "get", "workspace", "app")
	team.run("furrow", "pause", "app").exits(1)
	s.with("FURROW_TOKEN=", "HOME="+t.TempDir()).start(
		"furrow", "login", s.client.URL, "--user", "ada",
	).input(releasedPassword).exits(0).says("as ada")

	worker := s.host.with(
		"FURROW_URL="+s.client.URL, "FURROW_TOKEN="+r.WorkerToken,
	).start("furrow", "worker", "--data", t.TempDir())
	t.Cleanup(func() { worker.stop(syscall.SIGTERM) })
	s.ok("furrow", "resume", "net")
	for _, name := range []string{"app", "hosted", "own"} {
		s.ok("furrow", "sync", name).says("is clean")
	}
	// An upgrade that changed a fingerprint would plan every workspace again.
	s.hasRun(1, "net", "app", "waiting", "hosted", "own", "held")
	s.awaitPhase("held", workspace.Held)

	// The same document means what it meant, and the state stays where it was, whatever the module says.
	const checked = "sync: {enabled: true, period: 3650d, policy: apply}"
	s.settle(inlineDoc("hosted", releasedTeam, "vars: {v: 1.10}", checked))
	s.publishes("hosted", `"1.1"`)
	s.apply(inlineDoc("hosted", releasedTeam+"\n# An unrelated edit.", "vars: {v: 1.10}", checked), "--take-over").exits(0)
	s.ok("furrow", "approve", s.awaitGate("hosted", gate.Upgraded).Run.ID, "--wait")
	s.publishes("hosted", `"1.10"`)
	equal(t, "the place of the state", s.declaredStatus("hosted").State.Location, "Furrow")
	equal(t, "the objects in the bucket", len(gcs.List(t, "states")), len(r.Objects))

	// The plan needs the very engine that made it.
	waiting := s.awaitPhase("waiting", workspace.NeedsApproval).Run
	s.ok("furrow", "approve", waiting.ID, "--wait")
	s.hasRun(1, "waiting")

	// A project from before the default pool was lent keeps it.
	s.settle(inlineDoc("paid", releasedCLI, "project: payments", "vars: {stored: one}"))
	s.ok("furrow", "delete", "workspace", "paid", "--orphan", "--yes")

	cli := s.cloudDir("tofu", "cli", releasedCLI)
	cli.do("plan", "-detailed-exitcode")
	s.ok("furrow", "delete", "stack", "shop", "--yes", "--wait")
	equal(t, "the workspaces left", s.workspaceNames(), "cli held hosted own waiting")
}

func (r release) checkBackup(t *testing.T) {
	database := "FURROW_DATABASE=" + testenv.Postgres(t)
	operator := newShell(t, database).write(files{"key": r.Key, "backup.furrow": string(r.backup)})
	operator.ok("furrow", "restore", "backup.furrow", "--key-file", operator.path("key"))
	s := newServerOn(t, r.hostFiles(), database, "--workers=0")
	// A restore pauses every workspace and ends the waiting plan, so only state and settings stay the same.
	r.Answers = maps.Clone(r.Answers)
	maps.DeleteFunc(r.Answers, func(path string, _ json.RawMessage) bool {
		return strings.Contains(path, "/runs") || strings.HasSuffix(path, "/workspaces") ||
			strings.HasSuffix(path, "/stacks/shop")
	})
	r.answersAsBefore(s, func(field string) bool {
		return mayChange(field) || strings.Contains(field, "locked") || strings.Contains(field, ".actions.") ||
			strings.HasSuffix(field, "-at")
	})
	equal(t, "the workspaces", s.workspaceNames(), "app cli held hosted net own waiting")
	s.hasRun(1, "net", "app", "hosted", "own", "held")
	lent, err := s.client.Pool(t.Context(), "default")
	must(t, err)
	slices.Sort(lent.Projects)
	equal(t, "the projects that have the default pool", strings.Join(lent.Projects, ", "), "Default Project, payments")
	s.run("furrow", "doctor", "--data", s.host.dir, "--deep").says("values open")
}

func TestDataOfEveryReleaseOpens(t *testing.T) {
	t.Parallel()
	if *recordAs != "" {
		recordRelease(t).save(t, filepath.Join(releasesDir, *recordAs))
	}
	releases, err := os.ReadDir(releasesDir)
	must(t, err)
	if len(releases) == 0 {
		t.Fatal("no release is kept")
	}
	for _, kept := range releases {
		r := loadRelease(t, filepath.Join(releasesDir, kept.Name()))
		t.Run(kept.Name()+"/data directory", r.checkDataDirectory)
		t.Run(kept.Name()+"/backup", r.checkBackup)
	}
}
