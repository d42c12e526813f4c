package worker

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
)

func TestACrashLeavesNothingForTheNextRunAndKeepsTheCache(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.startWorker()
	mainTF := `
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "echo '{' >>main.tf; echo '{' >left.tf; ` + r.gate() + `" }
		}`
	crashed := r.apply(mainTF)
	r.await("the gate", exists(r.dir, "reached"))
	r.kill(crashed, "lock")
	r.openGate()
	r.result(crashed, run.Lost)
	r.result(r.plan(mainTF), run.Succeeded)

	must(0, os.Remove(filepath.Join(r.dir, "open")))
	must(0, os.Remove(filepath.Join(r.dir, "reached")))
	orphaned := r.apply(mainTF)
	r.await("the gate", exists(r.dir, "reached"))
	_ = r.stopWorker(syscall.SIGKILL)
	r.startWorker()
	r.openGate()
	r.result(orphaned, run.Succeeded)
	next := r.plan(mainTF)
	r.result(next, run.Succeeded)
	if next.fetched > 0 {
		t.Errorf("%d objects were fetched again", next.fetched)
	}
	must(0, r.stopWorker(syscall.SIGTERM))
	if left := must(os.ReadDir(r.cfg.WorkRoot)); len(left) > 0 {
		t.Errorf("left in the work root: %v", left)
	}
}
