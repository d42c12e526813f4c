package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"
)

// readsState returns a module that passes on the output "out" of a workspace.
func readsState(hostname, name string) string {
	return fmt.Sprintf(`
data "terraform_remote_state" "up" {
  backend = "remote"
  config  = { hostname = %q, organization = "default", workspaces = { name = %q } }
}
resource "terraform_data" "a" { input = data.terraform_remote_state.up.outputs.out }
output "out" { value = terraform_data.a.output }
`, hostname, name)
}

// pushOutput makes a workspace's state one that has only the output "out".
func (s *server) pushOutput(name string, serial int, value string) {
	s.t.Helper()
	s.pushState(
		s.hcpWorkspace(name),
		fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.0", "serial": %d, "lineage": "l", "outputs": {"out": `+
			`{"value": %q, "type": "string"}}}`, serial, value),
		serial,
	)
}

func TestRemoteStateIsReadOnlyWhereItIsShared(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		s := newServer(t)
		s.settle(doc("Workspace", "network", "{}"))
		s.pushOutput("network", 1, "vpc-1")
		c := s.cloudDir(engine, "app", readsState(s.hostname(), "network"))
		c.try("plan").exits(1).says("no workspace network that shares its state with app",
			"furrow state share network --add app")
		s.ok("furrow", "state", "share", "network", "--add", "app").says("network shares its state with app.")

		// The engine can read its token, but cannot show it.
		c.write(files{
			"peek.tf": "resource \"terraform_data\" \"peek\" {\n provisioner \"local-exec\" { command = \"grep token " +
				"$TF_CLI_CONFIG_FILE\" }\n}",
		})
		c.applyNow().says(`out = "vpc-1"`, "token = ").hides("furrow_run_")

		c.configure(readsState(s.hostname(), "nowhere"))
		c.try("plan").exits(1).says("no workspace nowhere that shares")
		equal(t, "the workspaces", s.workspaceNames(), "app network")

		// A check has no CLI, and still knows the server by that name. It cannot replay what it has not seen.
		s.pushOutput("network", 2, "vpc-2")
		s.run("furrow", "sync", "app", "-o", "json").exits(2).says(`"method": "plan"`, "vpc-2")
		s.updateWorkspace("network", tfe.WorkspaceUpdateOptions{GlobalRemoteState: new(true)})
		s.ok("furrow", "delete", "workspace", "app", "--yes", "--wait")
	})
}

func TestRemoteStateOfDeclaredWorkspacesOnARemoteWorker(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--workers=0")
		s.joinWorker("far")
		s.settle(
			inlineDoc("network", `output "out" { value = "vpc-1" }`, "shareState: {workspaces: [app]}"),
			inlineDoc(
				"app", readsState("localterraform.com", "network"), "dependsOn: [network]",
				"engine: {binary: "+engine+"}",
			))
		s.ok("furrow", "output", "app", "out").says("vpc-1")
		s.run("furrow", "state", "share", "network", "--with", "organization").exits(1).says("spec.shareState")
		s.ok("furrow", "delete", "workspace", "app", "--yes", "--wait")
	})
}

// The embedded worker's engines neither trust this server's certificate, nor can resolve the name that users give it.
func TestRemoteStateUnderAnotherNameAndTLS(t *testing.T) {
	t.Parallel()
	tls := httptest.NewTLSServer(http.NotFoundHandler())
	tls.Close()
	cert, key := loopbackCertificate(t, tls)
	s := newServer(t, "--tls-cert="+cert, "--tls-key="+key)
	s.shell = s.with("SSL_CERT_FILE=" + cert)
	settings := s.ok("cat", s.getenv("TF_CLI_CONFIG_FILE")).stdout.String()
	s.write(files{"alias.tfrc": strings.ReplaceAll(settings, quote(s.hostname()), `"furrow.localhost"`)})
	s.settle(inlineDoc("network", `output "out" { value = "vpc-1" }`, "shareState: {with: project}"))
	block := strings.Replace(cloud("app"), "cloud {", "cloud {\n hostname = \"furrow.localhost\"", 1)
	c := stockCLI{
		s.with("TF_CLI_CONFIG_FILE=" + s.path("alias.tfrc")).in("app").write(files{
			"main.tf": block + readsState("furrow.localhost", "network"),
		}),
		s, "tofu", "app",
	}
	c.do("init")
	c.do("plan").says(`"vpc-1"`)
}
