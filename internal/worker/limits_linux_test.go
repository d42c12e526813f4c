package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/sandbox"
)

// daemon is a shell command that leaves a program in a session of its own, with no parent and no environment.
func (r *rig) daemon(name string) string {
	return fmt.Sprintf("(setsid env -i sleep 120 >/dev/null 2>&1 & echo $! >%s/%s)", r.dir, name)
}

func (r *rig) running(daemon string) bool {
	pid := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(r.dir, daemon)))))
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// twoSteps is a module that runs one script, and then another.
func twoSteps(first, second string) string {
	return fmt.Sprintf(`
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = %q }
		}
		resource "terraform_data" "b" {
		  input = terraform_data.a.id
		  provisioner "local-exec" { command = %q }
		}`, first, second)
}

func TestAnApplyPastALimitSavesItsStateAndLeavesNothing(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.cfg.Limits.Processes = new(int64(200))
	r.dir = t.TempDir()
	r.cfg.Sandbox = &sandbox.Options{Write: []string{r.dir}}
	r.startWorker()
	// Without its mark, only its descent from the runner gives this daemon away.
	unmarked := fmt.Sprintf("bash -c 'ulimit -x 5; %s'", r.daemon("unmarked"))
	j := r.apply(twoSteps(unmarked, "for i in $(seq 210); do sleep 120 & done; wait"))
	result := r.result(j, run.Failed)
	const want = "200 processes and threads; if it needs more, raise --run-processes"
	if !result.Terminal || !strings.Contains(result.Message, want) {
		t.Errorf("terminal: %t, message: %s", result.Terminal, result.Message)
	}
	r.stateHas(j.out[protocol.State], 2)
	if r.running("unmarked") {
		t.Error("the daemon has outlived its run")
	}
}

func TestADaemonEndsWithARunWhoseRunnerDied(t *testing.T) {
	r := newRig(t, engine.Terraform)
	r.startWorker()
	j := r.apply(twoSteps(r.daemon("daemon"), r.gate()))
	r.await("the gate", exists(r.dir, "reached"))
	r.kill(j, "lock")
	// The end of another workspace's job must not end this one's daemon.
	r.result(r.planIn("ws-2", "locals {}"), run.Succeeded)
	if !r.running("daemon") {
		t.Error("the daemon was ended while its apply went on")
	}
	r.openGate()
	r.result(j, run.Lost)
	if r.running("daemon") {
		t.Error("the daemon has outlived its run")
	}
}
