package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// hcpRoutes are those of the HCP API, below /api/v2.
const hcpRoutes = `
GET /organizations/{org}
GET /organizations/{org}/entitlement-set
GET /organizations/{org}/runs/queue
GET /organizations/{org}/workspaces
POST /organizations/{org}/workspaces
GET /organizations/{org}/workspaces/{name}
PATCH /organizations/{org}/workspaces/{name}
GET /workspaces/{ws}
PATCH /workspaces/{ws}
POST /workspaces/{ws}/actions/lock
POST /workspaces/{ws}/actions/unlock
POST /workspaces/{ws}/actions/force-unlock
GET /workspaces/{ws}/vars
GET /workspaces/{ws}/all-vars
POST /workspaces/{ws}/vars
GET /workspaces/{ws}/vars/{id}
PATCH /workspaces/{ws}/vars/{id}
DELETE /workspaces/{ws}/vars/{id}
GET /workspaces/{ws}/current-state-version
GET /workspaces/{ws}/current-state-version-outputs
POST /workspaces/{ws}/state-versions
GET /state-versions
GET /state-versions/{id}
GET /state-versions/{id}/download
GET /state-versions/{id}/outputs
GET /state-version-outputs/{id}
POST /workspaces/{ws}/configuration-versions
GET /configuration-versions/{id}
POST /runs
GET /workspaces/{ws}/runs
GET /runs/{id}
GET /runs/{id}/run-events
POST /runs/{id}/actions/apply
GET /plans/{id}
GET /applies/{id}
GET /plans/{id}/json-output
GET /plans/{id}/json-output-redacted`

// workerRoutes are those of the worker protocol, below its base.
const workerRoutes = `
POST /claim
POST /jobs/{id}/start
POST /jobs/{id}/heartbeat
GET /jobs/{id}/artifacts/state
PUT /jobs/{id}/artifacts/state
PUT /jobs/{id}/log
POST /jobs/{id}/result`

type apiRoute struct{ method, path string }

func routesBelow(base, list string) (routes []apiRoute) {
	for line := range strings.Lines(strings.TrimSpace(list)) {
		method, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		routes = append(routes, apiRoute{method, base + path})
	}
	return routes
}

func (s *server) nativeRoutes() (routes []apiRoute) {
	s.t.Helper()
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	must(s.t, json.Unmarshal([]byte(s.rawRequest(s.client.Token, http.MethodGet, protocol.NativeBase+"/openapi.json", "").body), &document))
	for path, operations := range document.Paths {
		for method := range operations {
			routes = append(routes, apiRoute{strings.ToUpper(method), path})
		}
	}
	if len(routes) < 30 {
		s.t.Fatalf("the OpenAPI document has only %d operations", len(routes))
	}
	return routes
}

func TestServerRoutesNeedTheRightToken(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0", "FURROW_WEBHOOK_SECRET=hook")
	ws := s.newHCPWorkspace()
	workerToken := strings.TrimSpace(s.ok("furrow", "worker", "token").stdout.String())
	known, others := strings.NewReplacer("{org}", "default", "{name}", "app", "{ws}", ws.ID), regexp.MustCompile(`\{\w+\}`)
	check := func(token string, route apiRoute, status int) {
		t.Helper()
		path := others.ReplaceAllString(known.Replace(route.path), "x")
		s.rawRequest(token, route.method, path, `{"data": {}}`).is(t, route.method+" "+path, status)
	}

	people := append(s.nativeRoutes(), routesBelow("/api/v2", hcpRoutes)...)
	people = append(people, routesBelow("", "GET /metrics\nGET /api/v1/openapi.json\nGET /api/v2/ping")...)
	for _, route := range append(routesBelow(protocol.WorkerBase, workerRoutes), people...) {
		check("", route, http.StatusUnauthorized)
		check(s.client.Token+"x", route, http.StatusUnauthorized)
	}
	for _, route := range people {
		check(workerToken, route, http.StatusForbidden)
	}
	check("", apiRoute{http.MethodGet, "/nowhere"}, http.StatusUnauthorized)
	check(s.client.Token, apiRoute{http.MethodPost, "/hooks/git"}, http.StatusUnauthorized)
	for _, route := range routesBelow("", "GET /healthz\nGET /readyz\nGET /.well-known/terraform.json") {
		check("", route, http.StatusOK)
	}
	s.rawRequest(s.client.Token, http.MethodGet, "/metrics", "").is(t, "the metrics", http.StatusOK, "furrow_workspaces{")
}

func TestServerRefusesAlteredSignedURLs(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	ws, client := s.newHCPWorkspace(), s.hcp()
	first, second := s.newConfigVersion(ws), s.newConfigVersion(ws)
	archive := packEntries(t, tarEntry{name: "main.tf", content: `output "o" { value = 1 }`})
	s.rawRequest("", http.MethodPut, first.UploadURL, archive).is(t, "the upload", http.StatusOK)
	made, err := client.Runs.Create(t.Context(), tfe.RunCreateOptions{Workspace: ws, ConfigurationVersion: first})
	must(t, err)
	s.rawRequest("", http.MethodGet, made.Plan.LogReadURL, "").is(t, "the log", http.StatusOK)

	grant := regexp.MustCompile(`/signed/(\d+)\.([0-9a-f]+)/`)
	for method, url := range map[string]string{http.MethodPut: second.UploadURL, http.MethodGet: made.Plan.LogReadURL} {
		for what, altered := range map[string]string{
			"a later expiry":    grant.ReplaceAllString(url, "/signed/9$1.$2/"),
			"another signature": grant.ReplaceAllString(url, "/signed/$1."+strings.Repeat("0", 40)+"/"),
			"no signature":      grant.ReplaceAllString(url, "/signed/$1./"),
			"another's grant":   grant.ReplaceAllLiteralString(url, grant.FindString(first.UploadURL)),
		} {
			s.rawRequest("", method, altered, archive).is(t, method+" with "+what, http.StatusForbidden, "not valid")
		}
	}
	for _, collection := range []string{"/states/", "/json-states/"} {
		s.rawRequest("", http.MethodPut, strings.Replace(second.UploadURL, "/configurations/", collection, 1), "{}").is(t, "another purpose", http.StatusForbidden)
	}
	second, err = client.ConfigurationVersions.Read(t.Context(), second.ID)
	must(t, err)
	equal(t, "the other version's status", second.Status, tfe.ConfigurationPending)
}

// filesHolding lists the files below dir that hold the text, as it is or in base64.
func filesHolding(t *testing.T, dir, text string) (found []string) {
	t.Helper()
	forms := []string{text}
	for shift := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(text[shift:shift+(len(text)-shift)/3*3])))
	}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // A directory, or a file that has just gone, holds nothing.
		for _, form := range forms {
			if bytes.Contains(content, []byte(form)) {
				found = append(found, strings.TrimPrefix(path, dir+"/"))
				break
			}
		}
		return nil
	})
	return found
}

func TestServerKeepsNothingInClear(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--log-level=debug")
	c := s.cloudDir("tofu", "app", `
# clear-in-the-archive
variable "stored" {}
variable "given" {}
resource "terraform_data" "a" {
  input = [var.stored, var.given, "clear-in-the-${"state"}"]
  provisioner "local-exec" { command = "printf 'clear-in-the-%s' log" }
}
output "o" { value = "clear-in-the-${"output"}" }`)
	_, err := s.addHCPVariable(tfe.Variable{Key: "stored", Value: "clear-in-the-variable", Category: tfe.CategoryTerraform})
	must(t, err)
	c.applyNow("-var", "given=clear-in-the-flag").says("clear-in-the-log", "clear-in-the-state", "clear-in-the-output")
	c.do("plan", "-out=waiting", "-var", "given=clear-in-the-plan")
	c.awaitRun(run.PlannedAndSaved)
	s.apply(doc("Workspace", "declared", `{vars: {v: clear-in-the-document}, module: "variable \"v\" {} # clear-in-the-module"}`), "--wait").exits(0)
	workerToken := strings.TrimSpace(s.ok("furrow", "worker", "token").stdout.String())

	check := func() {
		t.Helper()
		for _, dir := range []string{s.host.dir, s.getenv("FURROW_WORK_ROOT"), s.getenv("HOME")} {
			equal(t, "the list of files in clear", strings.Join(filesHolding(t, dir, "clear-in-the-"), " "), "")
			equal(t, "the list of files with the worker's token", strings.Join(filesHolding(t, dir, workerToken), " "), "")
		}
		for _, name := range filesHolding(t, s.host.dir, s.client.Token) {
			info, err := os.Stat(s.host.path(name))
			must(t, err)
			if name != "env" && filepath.Dir(name) != "cli" || info.Mode() != 0o600 {
				t.Errorf("%s, with mode %s, holds the admin token", name, info.Mode())
			}
		}
	}
	// The database's journal is there only while the server runs.
	eventually(t, "the removal of the spools", func() bool { return len(filesHolding(t, s.host.path("worker"), "clear-in-the-")) == 0 })
	check()
	s.process.stop(syscall.SIGTERM).exits(0).hides("clear-in-the-", s.client.Token, workerToken)
	check()
	equal(t, "the search of the user's own files", strings.Join(filesHolding(t, c.dir, "clear-in-the-archive"), " "), "main.tf")
}
