package runner

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// The engine here is a script that leaves a link after one command, as a provider or a daemon could.
func TestLinksThatAPlanLeavesLeadNowhere(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after, link string
		want        run.Outcome
	}{
		"a file that the runner writes": {"plan", "../origin", run.Succeeded},
		"the lock file":                 {"plan", ".terraform.lock.hcl", run.Failed},
		"the backend's record":          {"init", ".terraform/terraform.tfstate", run.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const secret = `{"backend": {"type": "a-secret"}}`
			b, dir := newBench(t, engine.Tofu, `resource "terraform_data" "a" {}`), t.TempDir()
			victim := filepath.Join(dir, "victim")
			script := fmt.Sprintf("#!/bin/sh\n%s \"$@\"; status=$?\n[ $1 != %s ] || ln -sf %s %s\nexit $status\n",
				testenv.Program(t, "tofu"), c.after, victim, c.link)
			b.check(os.WriteFile(victim, []byte(secret), 0o600))
			// A file that this process has open for writing cannot be run while any of its forks has it too.
			b.check(os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o600))
			b.check(exec.Command("install", "-m", "700", filepath.Join(dir, "script"), filepath.Join(dir, "tofu")).Run())
			b.settings.Releases.Path = dir

			o := b.do(protocol.JobPlan, c.want)
			if got := string(must(os.ReadFile(victim))); got != secret || strings.Contains(o.log+o.LockFile, "a-secret") {
				t.Errorf("the file outside holds %q, the lock file %q, and the log:\n%s", got, o.LockFile, o.log)
			}
		})
	}
}
