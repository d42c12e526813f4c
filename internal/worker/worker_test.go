package worker

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/worker/spool"
)

const trivial = `resource "terraform_data" "a" {}`

func eachEngine(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		t.Run(string(binary), func(t *testing.T) { test(newRig(t, binary)) })
	}
}

func TestApplyOutlivesServerAndWorker(t *testing.T) {
	eachEngine(t, func(r *rig) {
		j := r.gatedApply()
		r.await("a live log", func() bool { return strings.Contains(string(j.log), "terraform_data.b: Creating") })
		r.await("a claim with no room for checks", func() bool { return !r.server.claims[len(r.server.claims)-1].Checks })
		if r.binary == engine.Terraform {
			r.await("an early state", func() bool { return j.out[protocol.State] != nil })
		}
		r.server.with(func() { r.server.down = true })
		_ = r.stopWorker(syscall.SIGKILL)
		r.startWorker()
		r.openGate()
		r.await("the runner's result", exists(r.spool(j), "result.json"))
		r.server.with(func() { r.server.down = false })

		r.result(j, run.Succeeded)
		r.stateHas(j.out[protocol.State], 2)
		r.loggedOnce(j, "terraform_data.a: Creating", "Apply complete")
		r.leftNothing()
		if !r.server.claims[0].Checks {
			r.Error("an idle worker had no room for checks")
		}
	})
}

func TestEngineOutlivesItsRunner(t *testing.T) {
	eachEngine(t, func(r *rig) {
		j := r.gatedApply()
		r.kill(j, "lock")
		r.openGate()
		if result := r.result(j, run.Lost); len(result.Suspects) > 0 {
			r.Errorf("suspects = %q", result.Suspects)
		}
		r.stateHas(j.out[protocol.State], 2)
		r.loggedOnce(j, "terraform_data.a: Creating", "Apply complete")
		r.leftNothing()
	})
}

func TestCancelReachesAnEngineWithNoRunner(t *testing.T) {
	r := newRig(t, engine.Tofu)
	j := r.gatedApply()
	r.kill(j, "lock")
	r.server.with(func() { j.orders.Interrupt = true })
	r.result(j, run.Lost)
	r.stateHas(j.out[protocol.State], 2)
}

func TestEverythingDies(t *testing.T) {
	r := newRig(t, engine.Terraform)
	j := r.gatedApply()
	r.await("an early state", func() bool { return j.out[protocol.State] != nil })
	_ = r.stopWorker(syscall.SIGKILL)
	r.kill(j, "lock")
	r.kill(j, "engine/apply/pid")
	// The only copy of the state is now in the work directory, which another worker is about to empty.
	must(0, os.Remove(filepath.Join(r.spool(j), "out", "state")))
	r.server.with(func() { delete(j.out, protocol.State) })
	own := r.cfg.DataDir
	r.cfg.DataDir += "2"
	r.startWorker()
	r.result(r.plan(trivial), run.Succeeded)

	r.cfg.DataDir = own
	r.startWorker()
	if result := r.result(j, run.Lost); !slices.Contains(result.Suspects, "terraform_data.b") {
		t.Errorf("suspects = %q", result.Suspects)
	}
	if !strings.Contains(string(j.out[protocol.State]), `"name": "a"`) {
		t.Errorf("state = %s", j.out[protocol.State])
	}
	r.leftNothing()
}

func TestShutdownInterruptsAnApply(t *testing.T) {
	r := newRig(t, engine.Tofu)
	j := r.gatedApply()
	if err := r.stopWorker(syscall.SIGTERM); err != nil || j.result == nil {
		t.Fatalf("the worker ended with %v, and the result is %v", err, j.result)
	}
	r.result(j, run.Interrupted)
	r.stateHas(j.out[protocol.State], 2)
}

func TestShutdownGivesAnApplyItsGrace(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.cfg.Grace = transferTimeout
	j := r.gatedApply()
	// This plan waits for the apply's work directory.
	plan := r.plan(trivial)
	r.await("the plan's runner", exists(r.spool(plan), "log"))
	must(0, r.worker.Process.Signal(syscall.SIGTERM))
	r.result(plan, run.Abandoned)
	r.openGate()
	r.result(j, run.Succeeded)
	if err := r.worker.Wait(); err != nil {
		t.Error(err)
	}
}

func TestRefusedStateIsKept(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.server.refuse["state"] = fault.TooLarge
	r.startWorker()
	j := r.apply(trivial)
	message := r.result(j, run.Lost).Message
	kept := must(filepath.Glob(filepath.Join(r.cfg.DataDir, "unsaved", "*")))[0]
	if !strings.Contains(message, kept) {
		t.Errorf("%q does not name %s", message, kept)
	}
	r.loggedOnce(j, kept)
	r.stateHas(must(os.ReadFile(kept)), 1)
}

func TestStateOfAForgottenJobIsKept(t *testing.T) {
	r := newRig(t, engine.Tofu)
	j := r.gatedApply()
	r.server.with(func() { delete(r.server.jobs, j.ID) })
	r.openGate()
	r.await("the spool to go", func() bool { return !exists(r.spool(j))() })
	r.stateHas(must(os.ReadFile(must(filepath.Glob(filepath.Join(r.cfg.DataDir, "unsaved", "*")))[0])), 2)
}

func TestRefusalsFailAPlan(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.startWorker()
	for _, refusal := range [][2]string{{"objects", "code"}, {"plan-archive", "plan-archive"}, {"log", "log"}} {
		call, noun := refusal[0], refusal[1]
		r.server.with(func() { r.server.refuse = map[string]fault.Code{call: fault.TooLarge} })
		if message := r.result(r.plan(trivial), run.Failed).Message; !strings.Contains(message, noun) ||
			!strings.Contains(message, "says no") {
			t.Errorf("refusing the %s gave %q", call, message)
		}
	}
}

func TestRunnerThatCrashesFailsItsJob(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.cfg.RunnerCommand = []string{"/bin/sh", "-c", "echo panic: oh >&2; exit 2"}
	r.startWorker()
	if message := r.result(r.plan(trivial), run.Failed).Message; !strings.Contains(message, "panic: oh") {
		t.Error(message)
	}
}

func TestUnmarkedSpoolIsGivenBack(t *testing.T) {
	r := newRig(t, engine.Tofu)
	j := r.server.add(protocol.Job{Kind: protocol.JobApply, Run: &protocol.RunJob{}}, tree.Tree{}, nil)
	<-r.server.queue
	must(0, os.MkdirAll(filepath.Dir(r.spool(j)), 0o700))
	must(spool.Create(r.spool(j), j.Job, spool.Settings{}))
	r.startWorker()
	r.result(j, run.Abandoned)
}

func TestWorkerRefusesToRun(t *testing.T) {
	r := newRig(t, engine.Tofu)
	r.startWorker()
	r.await("a claim", func() bool { return len(r.server.claims) > 0 })
	if err := Run(t.Context(), r.cfg); !fault.Is(err, fault.Conflict) {
		t.Errorf("on a data directory in use: %v", err)
	}
	r.cfg.DataDir += "2"
	r.server.with(func() { r.server.refuse["*"] = fault.Unauthenticated })
	if err := Run(t.Context(), r.cfg); !fault.Is(err, fault.Unauthenticated) {
		t.Errorf("with a refused token: %v", err)
	}
}

func TestFetch(t *testing.T) {
	r := newRig(t, engine.Tofu)
	repo := t.TempDir()
	git := exec.Command("sh", "-ec",
		"git init -q; touch main.tf; git add .; git -c user.name=t -c user.email=t@example.com commit -qm first; "+
			"git rev-parse HEAD")
	git.Dir, git.Env = repo, r.cfg.Environ
	commit := strings.TrimSpace(string(must(git.Output())))
	r.startWorker()
	fetch := func(known string) *fakeJob {
		job := &protocol.FetchJob{Address: must(source.Parse("git::file://" + repo)), Known: known, MaxArchive: 1 << 20}
		return r.server.add(protocol.Job{Kind: protocol.JobFetch, Fetch: job}, tree.Tree{}, nil)
	}
	for known, uploads := range map[string]int{"": 1, commit: 0} {
		if j := fetch(known); r.result(j, run.Succeeded).Revision != commit || len(j.out) != uploads {
			t.Errorf("knowing %q: %+v, %d uploads", known, j.result, len(j.out))
		}
	}
	r.server.with(func() { r.server.refuse[string(protocol.Configuration)] = fault.TooLarge })
	if result := r.result(fetch(""), run.Failed); !result.Terminal {
		t.Errorf("over the limit: %+v", result)
	}
}

func TestAFailedFetchShowsNoSecretOfTheWorkers(t *testing.T) {
	r := newRig(t, engine.Tofu)
	// The source package hides the token by its variable's name. Only the worker knows the proxy's password.
	r.cfg.Environ = append(r.cfg.Environ,
		"GITHUB_TOKEN=own-token-1", "HTTPS_PROXY=http://user:own-password-2@127.0.0.1:1",
		"GIT_SSH_COMMAND=echo bad $GITHUB_TOKEN own-password-2 >&2; false",
	)
	r.startWorker()
	job := &protocol.FetchJob{Address: must(source.Parse("git::ssh://git@127.0.0.1/repo")), MaxArchive: 1 << 20}
	result := r.result(r.server.add(protocol.Job{Kind: protocol.JobFetch, Fetch: job}, tree.Tree{}, nil), run.Failed)
	if !strings.Contains(result.Message, "bad *** (sensitive)") {
		t.Errorf("the message is %q", result.Message)
	}
}
