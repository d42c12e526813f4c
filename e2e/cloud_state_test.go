package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/protocol"
)

func TestCloudOutputsComeBackWhole(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := newServer(t).cloudDir(engine, "billing", `
output "w" { value = terraform.workspace }
output "net" { value = { ports = [80, 443], name = "é<>" } }
output "pw" {
  value     = "s3same"
  sensitive = true
}`)
		c.applyNow().says(`w = "billing"`).hides("s3same")
		c.outputIs("w", "billing")
		c.do("output").says("pw = <sensitive>").hides("s3same")
		c.outputIs("pw", "s3same")
		equal(
			t, "output net", flat(c.do("output", "-json", "net").stdout.String()),
			`{"name":"é\u003c\u003e","ports":[80,443]}`,
		)

		// A float64 cannot hold this number.
		c.write(files{"big.tf": `output "big" { value = 9007199254740993 }`})
		c.applyNow().says("big = 9007199254740993")
		c.do("output").says("pw = <sensitive>").hides("s3same")
		c.ok("furrow", "output", "billing", "big").says("9007199254740993")
		c.outputIs("big", "9007199254740993")
	})
}

func TestCloudStateCommandsKeepEveryVersion(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		c := s.cloudDir(engine, "app",
			"resource \"terraform_data\" \"a\" { input = \"first\" }\nresource \"terraform_data\" \"b\" {}")
		c.applyNow()
		c.do("state", "show", "terraform_data.a").says(`input = "first"`)
		c.write(files{"old.json": c.do("state", "pull").stdout.String()})
		before, err := s.client.StateVersions(t.Context(), "app")
		must(t, err)

		c.do("state", "mv", "terraform_data.a", "terraform_data.z")
		c.do("state", "rm", "terraform_data.b")
		c.do("import", "terraform_data.b", "b-1")
		c.try("state", "push", "old.json").exits(1).says("serial")
		c.holds("terraform_data.b", "terraform_data.z")
		c.do("state", "push", "-force", "old.json")
		c.holds("terraform_data.a", "terraform_data.b")
		c.do("plan", "-detailed-exitcode")

		client := s.hcp()
		versions, err := client.StateVersions.List(t.Context(), &tfe.StateVersionListOptions{
			Organization: protocol.DefaultOrganization,
			Workspace:    "app",
		})
		must(t, err)
		equal(t, "the number of versions", len(versions.Items), len(before)+4)
		var history []string
		for _, version := range slices.Backward(versions.Items[:5]) {
			raw, err := client.StateVersions.Download(t.Context(), version.DownloadURL)
			must(t, err)
			names := ""
			for _, name := range []string{"a", "b", "z"} {
				if strings.Contains(flat(string(raw)), fmt.Sprintf(`"name": %q`, name)) ||
					strings.Contains(string(raw), fmt.Sprintf(`"name":%q`, name)) {
					names += name
				}
			}
			history = append(history, names)
		}
		equal(t, "the resources of each version", strings.Join(history, " "), "ab bz z bz ab")
	})
}

func TestCloudLocksYieldToForceButNotDuringAnApply(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, gate := newServer(t), newTurnstile(t)
		c := s.cloudDir(engine, "app", gate.config())
		apply := c.begin("apply", "-auto-approve").awaitOutput(turnstileWaiting)
		c.write(files{"empty.json": `{"version": 4, "serial": 99, "lineage": "other", "terraform_version": "1.5.0"}`})
		c.try("state", "push", "-force", "empty.json").exits(1).says("Error acquiring the state lock")
		c.try("state", "push", "-force", "-lock=false", "empty.json").exits(1).says("is locked by Run")
		c.try("force-unlock", "-force", "default/app").exits(1).says("furrow cancel")
		gate.open()
		apply.exits(0).says("3 added")

		_, err := s.hcp().Workspaces.Lock(t.Context(), s.hcpWorkspace("app").ID, tfe.WorkspaceLockOptions{})
		must(t, err)
		c.try("state", "rm", "terraform_data.c").exits(1).says("Error acquiring the state lock")
		c.do("force-unlock", "-force", "default/app")
		c.do("state", "rm", "terraform_data.c")
		c.do("state", "rm", "-lock=false", "terraform_data.b")
		c.holds("terraform_data.a")
		equal(t, "the lock's holder", s.status("app").LockedBy, "")
	})
}

func TestCloudInitMigratesLocalState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		c := stockCLI{s.write(files{"main.tf": `resource "terraform_data" "a" {}`}), s, engine, "app"}
		c.applyNow()
		c.write(files{"cloud.tf": cloud("app")})
		c.begin("init").awaitOutput("Enter a value:").input("yes\n").exits(0)
		c.do("plan", "-detailed-exitcode").says("No changes.")
	})
}
