package e2e

import (
	"strings"
	"testing"

	"furrow/internal/testenv"
)

func TestQuery(t *testing.T) {
	t.Parallel()
	s := newServer(t, "TF_CLI_CONFIG_FILE="+testenv.TestProvider(t).Config)
	cloud := newShell(t).write(files{"stored/one.txt": "1", "given/two.txt": "2"})
	c := s.cloudDir("terraform", "finder", testenv.RequireProbe+`
variable "directory" {}
provider "probe" { directory = var.directory }
`)
	c.write(files{"main.tfquery.hcl": "list \"probe_file\" \"all\" {\n  provider = probe\n}\n"})
	s.ok("furrow", "varset", "create", "shared", "--global")
	s.ok("furrow", "varset", "set", "shared", "directory", cloud.path("stored"))

	c.do("query").says("Running query in", "list.probe_file.all name=one.txt one.txt")
	c.do("query", "-var=directory="+cloud.path("given"), "-generate-config-out=found.tf").says("two.txt").hides("one.txt")
	if found := flat(c.read("found.tf")); !strings.Contains(found, `resource "probe_file" "all_0"`) ||
		!strings.Contains(found, `identity = { name = "two.txt" }`) {
		t.Errorf("the generated configuration is %q", found)
	}
	c.ok("rm", "found.tf")

	// A declared workspace refuses an apply from the CLI, but not a query.
	s.apply(doc("Workspace", "finder", "{module: '#', policy: observe, engine: {binary: terraform}}")).exits(0)
	c.try("query", "-var=directory="+cloud.path("missing")).exits(1).says("Running query in", "Probe failed")
	equal(t, "the state's serial", s.status("finder").State.Serial, 0)
}
