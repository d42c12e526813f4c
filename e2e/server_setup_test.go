package e2e

import (
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"furrow/internal/testenv"
)

// sourcing returns the shell as it is after sourcing a file.
func (sh shell) sourcing(path string) shell {
	sh.t.Helper()
	sh.env = strings.Split(
		strings.TrimSuffix(sh.ok("sh", "-euc", `. "$0" && env -0`, path).stdout.String(), "\x00"), "\x00",
	)
	return sh
}

// loopbackCertificate writes the certificate of a TLS test server, which is for 127.0.0.1, and its key.
func loopbackCertificate(t *testing.T, of *httptest.Server) (certFile, keyFile string) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(of.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := shell{t: t, dir: t.TempDir()}.write(files{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: of.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	return dir.path("cert.pem"), dir.path("key.pem")
}

func TestServerEnvFileKeepsTheUsersOwnSettings(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, other := newServer(t), newServer(t, "--workers=0")
		info, err := os.Stat(s.host.path("env"))
		must(t, err)
		equal(t, "the env file's mode", info.Mode(), 0o600)

		// This user has no TF_CLI_CONFIG_FILE, a mirror that the server does not know, and a login elsewhere.
		user, elsewhere := newShell(t, "TF_CLI_CONFIG_FILE="), other.getenv("TF_CLOUD_HOSTNAME")
		for _, registry := range []string{"registry.opentofu.org", "registry.terraform.io"} {
			provider := user.in("mirror/" + registry + "/mine/private/1.0.0/" + runtime.GOOS + "_" + runtime.GOARCH)
			provider.write(files{"terraform-provider-private_v1.0.0": ""})
		}
		shell{t: t, dir: user.getenv("HOME")}.write(files{
			".terraformrc": fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n",
				user.path("mirror")),
			".terraform.d/elsewhere.tfrc": fmt.Sprintf("host %q {\n  services = { \"tfe.v2\" = %q }\n}\n",
				elsewhere, other.client.URL+"/api/v2/"),
			".terraform.d/credentials.tfrc.json": fmt.Sprintf(`{"credentials": {%q: {"token": %q}}}`,
				elsewhere, other.client.Token),
		})
		for _, name := range []string{"once", "twice"} {
			user = user.sourcing(s.host.path("env"))
			user.in(name).write(files{
				"main.tf": cloud(name) + "terraform {\n  required_providers {\n    private = { source = \"mine/private\" }\n  }\n}",
			}).
				ok(engine, "init").says("Installed mine/private v1.0.0").hides("CLI configuration")
			user.in(name+"-elsewhere").write(files{"main.tf": cloud(name + "-elsewhere")}).with("TF_CLOUD_HOSTNAME="+
				elsewhere).ok(engine, "init")
			s.hcpWorkspace(name)
			other.hcpWorkspace(name + "-elsewhere")
		}
		// The user who started the server has a mirror in TF_CLI_CONFIG_FILE.
		s.sourcing(s.host.path("env")).write(files{"main.tf": cloud("app") + `resource "null_resource" "a" {}`}).
			ok(engine, "init").says("Installed hashicorp/null")
	})
}

// applyByDiscovery applies with a token and a trusted certificate, and nothing from the env file.
func applyByDiscovery(s *server, engine, certFile string) {
	s.t.Helper()
	host := strings.TrimPrefix(s.client.URL, "https://")
	user := newShell(s.t, "SSL_CERT_FILE="+certFile, "TF_TOKEN_"+host+"="+s.client.Token).write(files{"main.tf": `
terraform {
  cloud {
    hostname     = "` + host + `"
    organization = "default"
    workspaces { name = "app" }
  }
}
resource "terraform_data" "a" {}`})
	user.ok(engine, "init")
	user.ok(engine, "apply", "-auto-approve").says("1 added")
	user.ok(engine, "state", "mv", "terraform_data.a", "terraform_data.b")
	s.with("SSL_CERT_FILE="+certFile).ok("furrow", "state", "pull", "app").says(`"b"`)
}

func TestServerServesTLSWithDiscovery(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		issuer := httptest.NewTLSServer(nil)
		issuer.Close()
		certFile, keyFile := loopbackCertificate(t, issuer)
		applyByDiscovery(newServer(t, "--tls-cert="+certFile, "--tls-key="+keyFile), engine, certFile)
	})
}

func TestServerBehindAProxyHandsOutItsExternalURL(t *testing.T) {
	t.Parallel()
	inner := testenv.FreeAddr(t)
	var passed sync.Map
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: inner})
		for _, part := range strings.Split(r.In.URL.Path, "/") {
			passed.Store(part, true)
		}
	}})
	t.Cleanup(proxy.Close)
	certFile, _ := loopbackCertificate(t, proxy)
	s := newServer(t, "--listen="+inner, "--external-url="+proxy.URL+"/")
	equal(t, "FURROW_URL", s.client.URL, proxy.URL)
	applyByDiscovery(s, "terraform", certFile)
	for _, part := range []string{"configurations", "logs", "download"} {
		if _, ok := passed.Load(part); !ok {
			t.Errorf("no request for %s came through the proxy", part)
		}
	}
}

func TestServerFlagsHaveTwinsAndAreChecked(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "FURROW_DATA=data", "FURROW_LISTEN=127.0.0.1:0", "FURROW_WORKERS=0")
	for setting, says := range map[string]string{
		"FURROW_MAX_UPLOAD=lots":                 `--max-upload "lots" is not a size`,
		"FURROW_LEASE_TIME=soon":                 "FURROW_LEASE_TIME is not a valid duration",
		"FURROW_LEASE_TIME=1ms":                  "at least 1s",
		"FURROW_TLS_CERT=cert.pem":               "give both --tls-cert and --tls-key",
		"FURROW_EXTERNAL_URL=http://localhost/x": "with no path",
		"FURROW_DATABASE=mysql://localhost/x":    "must be a postgres:// URL",
		"FURROW_LOG_LEVEL=loud":                  "use debug, info, warn or error",
		"FURROW_LISTEN=nonsense":                 "--listen",
		"FURROW_WORKERS=-1":                      "cannot be negative",
	} {
		sh.with(setting).run("furrow", "server").exits(1).says(says).hides("Furrow is serving")
		if _, err := os.Stat(sh.path("data")); err == nil {
			t.Errorf("with %s, the refused start made its data directory", setting)
			must(t, os.RemoveAll(sh.path("data")))
		}
	}
	// A flag wins over its twin.
	running := sh.with("FURROW_MAX_UPLOAD=lots").start(
		"furrow", "server", "--max-upload=1MiB",
	).awaitOutput("Furrow is serving")
	sh.sourcing(sh.path("data/env")).ok("furrow", "list", "workspaces")
	sh.run("furrow", "server").exits(1).says("another server is using")
	running.stop(syscall.SIGTERM).exits(0)
}

func TestServerRestartNeedsItsKeyAndKeepsEverything(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	c := s.cloudDir("tofu", "app", `output "o" { value = "kept" }`)
	c.applyNow()
	s.process.stop(syscall.SIGTERM).exits(0)
	env, key := s.host.read("env"), s.host.read("key")
	refuses := func(texts ...string) {
		s.host.run("furrow", s.args...).exits(1).says(texts...).hides(strings.TrimSpace(key))
	}

	must(t, os.Remove(s.host.path("key")))
	refuses("the database is encrypted with key", "--key-file")
	equal(t, "the key made in its place", s.host.read("key"), "")
	s.host.write(files{"key": strings.Repeat("ab", 32)})
	refuses("name the file that holds that key with --key-file")
	s.args = append(s.args, "--key-file", s.write(files{"moved.key": key}).path("moved.key"))

	db, err := sql.Open("sqlite", filepath.Join(s.host.dir, "furrow.db"))
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
	must(t, err)
	refuses("schema version 9999", "run the newer furrow")
	_, err = db.Exec(`DELETE FROM goose_db_version WHERE version_id = 9999`)
	must(t, err)

	s.boot()
	equal(t, "that the env file is the same", s.host.read("env") == env, true)
	c.outputIs("o", "kept")
	s.ok("furrow", "logs", "app").says("Apply complete!")
	s.rawRequest("", http.MethodGet, "/readyz", "").is(t, "readiness", http.StatusOK)
}
