package e2e

import (
	"database/sql"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"furrow/internal/server/seal"
)

const encryption = `
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "correct horse battery staple"
      iterations = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
`

// unsealedHolding returns the labels of the stored values in which the server's own key reveals a text.
func (s *server) unsealedHolding(text string) (labels []string) {
	s.t.Helper()
	ring, err := seal.LoadRing(s.host.path("key"), false)
	must(s.t, err)
	db, err := sql.Open("sqlite", "file:"+s.host.path("furrow.db")+"?mode=ro&_pragma=busy_timeout(30000)")
	must(s.t, err)
	defer db.Close()
	query := `SELECT owner_id || '/' || name, data FROM blobs UNION ALL SELECT run_id || '/' || phase || '@' || start, ` +
		`data FROM log_chunks`
	for _, table := range []string{"workspaces", "runs", "state_versions", "config_versions", "variables", "outbox"} {
		query += ` UNION ALL SELECT id, body FROM ` + table
	}
	rows, err := db.QueryContext(s.t.Context(), query)
	must(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var label string
		var sealed []byte
		must(s.t, rows.Scan(&label, &sealed))
		plain, err := ring.Open(label, sealed)
		must(s.t, err)
		if strings.Contains(string(plain), text) {
			labels = append(labels, label)
		}
	}
	must(s.t, rows.Err())
	return labels
}

// keepsNothingOf requires that no text is in the store, nor in anything that the API says of a workspace's state and
// runs.
func (s *server) keepsNothingOf(name string, texts ...string) {
	s.t.Helper()
	ws := "/api/v2/workspaces/" + s.hcpWorkspace(name).ID
	native := "/api/v1/organizations/default/workspaces/" + name
	paths := []string{
		ws + "?include=outputs", ws + "/current-state-version?include=outputs", ws + "/current-state-version-outputs",
		ws + "/resources",
		native, native + "/outputs", native + "/resources", native + "/state",
	}
	versions, err := s.client.StateVersions(s.t.Context(), name)
	must(s.t, err)
	for _, v := range versions {
		paths = append(paths, "/api/v2/state-versions/"+v.ID+"/download", "/api/v2/state-versions/"+v.ID+"/outputs")
	}
	var said strings.Builder
	for _, path := range paths {
		answer := s.rawRequest(s.client.Token, http.MethodGet, path, "")
		answer.is(s.t, path, http.StatusOK)
		said.WriteString(answer.body)
	}
	for _, r := range s.runs(name) {
		plan := "/api/v2/plans/plan" + strings.TrimPrefix(r.ID, "run")
		s.rawRequest(s.client.Token, http.MethodGet, plan+"/json-output", "").is(
			s.t, "the plan's JSON", http.StatusForbidden, "encrypted",
		)
		said.WriteString(s.rawRequest(s.client.Token, http.MethodGet, plan+"/json-output-redacted", "").body)
	}
	// The search itself must be able to find something.
	equal(s.t, "the number of stored states", len(s.unsealedHolding("encrypted_data")), len(versions))
	for _, text := range texts {
		if labels := s.unsealedHolding(text); len(labels) > 0 || strings.Contains(said.String(), text) {
			s.t.Errorf("%q is kept in clear, in the API's answers or in %v", text, labels)
		}
	}
}

func TestEncryptedStateFromLocalExecutionIsOpaque(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0")
	s.settle(doc("Workspace", "app", "{execution: local}"))
	config := func(value string) string {
		return encryption + `resource "terraform_data" "hush" { input = "` + value + `" }
output "open" { value = terraform_data.hush.output }`
	}
	c := s.cloudDir("tofu", "app", config("first-value"))
	c.applyNow()
	first := s.hcpWorkspace("app").CurrentStateVersion.ID
	c.configure(config("second-value"))
	c.applyNow()
	c.outputIs("open", "second-value")
	s.keepsNothingOf("app", "first-value", "second-value", "hush")

	s.ok("furrow", "state", "rollback", "app", first)
	c.outputIs("open", "first-value")
	refusedWith(t, "a safe delete", s.hcp().Workspaces.SafeDelete(t.Context(), "default", "app"), "encrypted")
}

func TestEncryptedStateInRemoteRunsLeavesOnlyWhatWasPrinted(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	const config = `
resource "terraform_data" "hush" { input = sensitive(uuidv5("dns", "seed")) }
resource "terraform_data" "quiet" { input = terraform_data.hush.id }
output "pw" {
  value     = terraform_data.hush.input
  sensitive = true
}`
	c := s.cloudDir("tofu", "app", encryption+config)
	c.applyNow().says("2 added")
	secret := c.do("output", "-raw", "pw").stdout.String()
	if !regexp.MustCompile(`^[0-9a-f-]{36}$`).MatchString(secret) {
		t.Fatalf("the output is %q", secret)
	}
	c.write(files{"more.tf": `resource "terraform_data" "more" {}`})
	c.applyNow().says("terraform_data.more will be created", "1 added")
	s.ok("furrow", "sync", "app")
	s.keepsNothingOf("app", secret)
	latest := "/api/v2/plans/plan" + strings.TrimPrefix(s.runs("app")[0].ID, "run") + "/json-output-redacted"
	if drawn := s.rawRequest(s.client.Token, http.MethodGet, latest, "").body; strings.Contains(drawn, "quiet") ||
		!strings.Contains(drawn, "terraform_data.more") {
		t.Errorf("the drawn plan must hold the new resource alone: %s", drawn)
	}

	c.configure(config)
	c.try("plan").exits(1).says("encrypted")
}
