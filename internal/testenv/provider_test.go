package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestProbeServesBothEngines(t *testing.T) {
	const module = RequireProbe + `
variable "world" {}
provider "probe" { directory = var.world }
ephemeral "probe_token" "t" {}
resource "probe_file" "f" {
  name    = "made"
  content = provider::probe::read("${var.world}/given")
  secret  = ephemeral.probe_token.t.value
}`
	for engine, c := range map[string]struct{ script, call string }{
		"tofu":      {`tofu init && tofu apply -auto-approve && cat "$TF_VAR_world/made"`, "ApplyResourceChange"},
		"terraform": {`terraform init && terraform query`, "ListResource"},
	} {
		dir, world := t.TempDir(), t.TempDir()
		for path, content := range map[string]string{
			filepath.Join(dir, "main.tf"):         module,
			filepath.Join(dir, "all.tfquery.hcl"): `list "probe_file" "all" { provider = probe }`,
			filepath.Join(world, "given"):         "what was given",
		} {
			if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		log := filepath.Join(dir, "log")
		cmd := exec.Command("/bin/sh", "-c", c.script)
		cmd.Dir = dir
		cmd.Env = append(Environ(t), "TF_CLI_CONFIG_FILE="+TestProvider(t).Config, "PROBE_LOG="+log, "TF_VAR_world="+world)
		if output, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(strings.TrimSpace(string(output)), "given") {
			t.Fatalf("%s: %v\n%s", engine, err, output)
		}
		if events := ProbeLog(t, log); !slices.ContainsFunc(events, func(e ProbeEvent) bool { return e.Name == c.call }) {
			t.Errorf("%s: the log lacks %s: %v", engine, c.call, events)
		}
	}
}
