package worker

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/testenv"
)

func TestARunnerTakesFurtherJobsAndThenGoes(t *testing.T) {
	r := newRig(t, engine.Tofu)
	// An engine's parent is its runner.
	log := filepath.Join(r.dir, "runners")
	wrapper := "#!/bin/sh\n[ $1 = version ] || echo $PPID >> " + log + "\nexec " + testenv.Program(t, "tofu") + ` "$@"`
	must(0, os.WriteFile(filepath.Join(r.dir, "tofu"), []byte(wrapper), 0o700))
	r.cfg.Releases.Path = r.dir
	runner := func() int {
		pids := strings.Fields(string(must(os.ReadFile(log))))
		return must(strconv.Atoi(pids[len(pids)-1]))
	}
	gone := func(pid int) func() bool { return func() bool { return syscall.Kill(pid, 0) != nil } }
	r.startWorker()

	// On a busy machine a runner's rest can end before the next job comes.
	for last, tries := 0, 0; ; last, tries = runner(), tries+1 {
		r.result(r.plan(trivial), run.Succeeded)
		if runner() == last {
			break
		} else if tries == 10 {
			t.Fatal("every job got a new runner")
		}
	}
	killed := runner()
	_ = syscall.Kill(killed, syscall.SIGKILL) // Its rest may have ended.
	r.await("the end of the killed runner", gone(killed))
	r.result(r.apply(trivial), run.Succeeded)
	r.await("the end of an idle runner", gone(runner()))
	r.leftNothing()
}
