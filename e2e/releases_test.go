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

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var recordAs = flag.String("record-release", "", "keep the data that TestDataOfEveryReleaseOpens writes, under this name")

const releasesDir = "../internal/server/store/testdata/releases"

// release is a data directory, and what its server answered before it stopped.
type release struct {
	Key         string `json:"key"`
	AdminToken  string `json:"adminToken"`
	WorkerToken string `json:"workerToken"`
	// TeamToken is empty for a release from before teams and users.
	TeamToken string `json:"teamToken,omitempty"`
	// Answers are by path.
	Answers  map[string]json.RawMessage `json:"answers"`
	database []byte
}

const (
	releasedEcho = `variable "v" { sensitive = true }
resource "terraform_data" "a" { input = var.v }
output "o" { value = nonsensitive(length(jsonencode(terraform_data.a.output))) }
output "big" { value = 12345678901234567890 }`
	releasedCLI = `variable "stored" {}
resource "terraform_data" "a" { input = var.stored }
output "o" { value = terraform_data.a.output }`
)

// recordRelease should store something of every kind, since later releases are tested only on what it stores.
func recordRelease(t *testing.T) release {
	s := newServer(t)
	r := release{Key: strings.TrimSpace(s.host.read("key")), AdminToken: s.client.Token, Answers: map[string]json.RawMessage{}}
	r.TeamToken = recordOrganization(s)
	s.settle(
		doc("Secret", "db", "{data: {password: not-a-real-one}}"),
		doc("Profile", "base", "{env: {REGION: north}}"),
		doc("Stack", "shop", fmt.Sprintf(`{workspaces: [{name: net, spec: {module: %s, profiles: [base], varsFrom: {v: {secret: db, key: password}}}},
			{name: app, spec: {module: %[1]s, varsFrom: {v: {workspace: net, output: o}}, sync: {enabled: true, period: 3650d}}}]}`, quote(releasedEcho))),
	).exits(0)
	s.ok("furrow", "sync", "app")
	s.apply(strings.Replace(inlineDoc("waiting", releasedEcho, "approval: manual", "vars: {v: [1, 2]}"), "name: waiting", "name: waiting, labels: {env: prod}", 1), "--wait").exits(2)
	cli := s.cloudDir("tofu", "cli", releasedCLI)
	s.ok("furrow", "var", "set", "cli", "stored", "kept")
	cli.applyNow()
	s.ok("furrow", "pause", "net")

	r.WorkerToken = strings.TrimSpace(s.ok("furrow", "worker", "token").stdout.String())
	const native, hcp = protocol.NativeBase + "/organizations/default/", "/api/v2/"
	paths := []string{native + "workspaces", native + "stacks/shop", native + "profiles/base", native + "secrets/db"}
	for _, name := range []string{"app", "waiting", "cli"} {
		id, runID := s.hcpWorkspace(name).ID, s.runs(name)[0].ID
		paths = append(paths, native+"workspaces/"+name+"/runs", native+"runs/"+runID+"/logs/plan", hcp+"workspaces/"+id, hcp+"runs/"+runID, hcp+"workspaces/"+id+"/vars")
		if name != "waiting" {
			paths = append(paths, native+"workspaces/"+name+"/state", hcp+"workspaces/"+id+"/current-state-version", hcp+"workspaces/"+id+"/current-state-version-outputs")
		}
	}
	for _, more := range []string{"teams", "members", "grants", "projects", "variable-sets/common", "pools/edge", "pools/edge/tokens", "policysets/guard", "runtasks/scan", "notifications/ops"} {
		paths = append(paths, native+more)
	}
	for _, path := range paths {
		answer := s.rawRequest(r.AdminToken, http.MethodGet, path, "")
		answer.is(t, path, http.StatusOK)
		r.Answers[path] = json.RawMessage(strings.ReplaceAll(answer.body, s.client.URL, "http://server"))
	}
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
	s.apply(doc("PolicySet", "guard", `{scope: {all: true}, policies: [{name: none, query: data.guard.deny}], modules: {guard.rego: "package guard\ndeny := []"}}`) +
		doc("RunTask", "scan", "{scope: "+nothing+", url: 'https://scanner.invalid/'}") +
		doc("Notification", "ops", "{url: 'https://hooks.invalid/', labels: {env: none}}")).exits(0)
	return strings.TrimSpace(s.ok("furrow", "token", "create", "--team", "developers", "--expires", "36500d").stdout.String())
}

func (r release) save(t *testing.T, dir string) {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // The level is valid.
	_, err := w.Write(r.database)
	must(t, err)
	must(t, w.Close())
	described, err := json.MarshalIndent(r, "", " ")
	must(t, err)
	shell{t: t, dir: dir}.write(files{"furrow.db.gz": packed.String(), "release.json": string(described) + "\n"})
}

func loadRelease(t *testing.T, dir string) (r release) {
	kept := shell{t: t, dir: dir}
	must(t, json.Unmarshal([]byte(kept.read("release.json")), &r))
	unpacked, err := gzip.NewReader(strings.NewReader(kept.read("furrow.db.gz")))
	must(t, err)
	r.database, err = io.ReadAll(unpacked)
	must(t, err)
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
	return slices.ContainsFunc([]string{"-url", ".message", ".workers", ".slots"}, func(end string) bool { return strings.HasSuffix(path, end) })
}

func (r release) check(t *testing.T) {
	s := newServerOn(t, files{"key": r.Key, "furrow.db": string(r.database), "env": "export FURROW_TOKEN='" + r.AdminToken + "'\n"}, "--workers=0")
	equal(t, "the admin's token", s.client.Token, r.AdminToken)
	for _, path := range slices.Sorted(maps.Keys(r.Answers)) {
		answer := s.rawRequest(r.AdminToken, http.MethodGet, path, "")
		answer.is(t, path, http.StatusOK)
		now := leaves(t, []byte(strings.ReplaceAll(answer.body, s.client.URL, "http://server")))
		for field, was := range leaves(t, r.Answers[path]) {
			if is, ok := now[field]; !ok && was != "<nil>" || ok && is != was && was != "<nil>" && !mayChange(field) {
				t.Errorf("%s: %s was %q, and is %q (present: %v)", path, field, was, is, ok)
			}
		}
	}
	s.ok("furrow", "doctor", "--data", s.host.dir, "--deep")
	if r.TeamToken != "" {
		team := s.with("FURROW_TOKEN=" + r.TeamToken)
		team.ok("furrow", "get", "workspace", "app")
		team.run("furrow", "pause", "app").exits(1)
		s.with("FURROW_TOKEN=", "HOME="+t.TempDir()).start("furrow", "login", s.client.URL, "--user", "ada").input(releasedPassword).exits(0).says("as ada")
	}

	worker := s.host.with("FURROW_URL="+s.client.URL, "FURROW_TOKEN="+r.WorkerToken).start("furrow", "worker", "--data", t.TempDir())
	t.Cleanup(func() { worker.stop(syscall.SIGTERM) })
	s.ok("furrow", "resume", "net")
	s.ok("furrow", "sync", "app")
	// An upgrade that changed a fingerprint would plan every workspace again.
	s.hasRun(1, "net", "app", "waiting")
	// Its plan was made under another work root, so it cannot be applied here.
	s.awaitPhase("waiting", workspace.NeedsApproval)
	s.ok("furrow", "discard", "waiting")
	cli := s.cloudDir("tofu", "cli", releasedCLI)
	cli.do("plan", "-detailed-exitcode")
	s.ok("furrow", "delete", "stack", "shop", "--yes", "--wait")
	equal(t, "the workspaces left", s.workspaceNames(), "cli waiting")
}

func TestDataOfEveryReleaseOpens(t *testing.T) {
	t.Parallel()
	if *recordAs != "" {
		recordRelease(t).save(t, filepath.Join(releasesDir, *recordAs))
	}
	releases, err := os.ReadDir(releasesDir)
	if must(t, err); len(releases) == 0 {
		t.Fatal("no release is kept")
	}
	for _, kept := range releases {
		t.Run(kept.Name(), func(t *testing.T) {
			t.Parallel()
			loadRelease(t, filepath.Join(releasesDir, kept.Name())).check(t)
		})
	}
}
