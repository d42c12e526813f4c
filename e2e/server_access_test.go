package e2e

import (
	"bytes"
	"encoding/base64"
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
)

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

	grant := regexp.MustCompile(`/signed/(\d+\.[^./]+)\.([^./]+)/`)
	for method, url := range map[string]string{http.MethodPut: second.UploadURL, http.MethodGet: made.Plan.LogReadURL} {
		for what, altered := range map[string]string{
			"a later expiry":    grant.ReplaceAllString(url, "/signed/9$1.$2/"),
			"another signature": grant.ReplaceAllString(url, "/signed/$1."+strings.Repeat("0", 40)+"/"),
			"another token":     grant.ReplaceAllString(url, "/signed/${1}x.$2/"),
			"no signature":      grant.ReplaceAllString(url, "/signed/$1./"),
			"another's grant":   grant.ReplaceAllLiteralString(url, grant.FindString(first.UploadURL)),
		} {
			s.rawRequest("", method, altered, archive).is(t, method+" with "+what, http.StatusForbidden, "not valid")
		}
	}
	for _, collection := range []string{"/states/", "/json-states/"} {
		s.rawRequest(
			"", http.MethodPut, strings.Replace(second.UploadURL, "/configurations/", collection, 1), "{}",
		).is(t, "another purpose", http.StatusForbidden)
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
	_, err := s.addHCPVariable(tfe.Variable{
		Key:      "stored",
		Value:    "clear-in-the-variable",
		Category: tfe.CategoryTerraform,
	})
	must(t, err)
	c.applyNow("-var", "given=clear-in-the-flag").says("clear-in-the-log", "clear-in-the-state", "clear-in-the-output")
	c.do("plan", "-out=waiting", "-var", "given=clear-in-the-plan")
	c.awaitRun(run.PlannedAndSaved)
	s.apply(
		doc("Workspace", "declared", `{vars: {v: clear-in-the-document}, module: "variable \"v\" {} # clear-in-the-module"}`),
		"--wait",
	).exits(0)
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
	eventually(t, "the removal of the spools", func() bool {
		return len(filesHolding(t, s.host.path("worker"), "clear-in-the-")) == 0
	})
	check()
	s.process.stop(syscall.SIGTERM).exits(0).hides("clear-in-the-", s.client.Token, workerToken)
	check()
	equal(t, "the search of the user's own files",
		strings.Join(filesHolding(t, c.dir, "clear-in-the-archive"), " "), "main.tf")
}
