package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// joinWorker starts a worker of its own, with a worker's token. It is stopped with the test.
func (s *server) joinWorker(name string) *process {
	s.t.Helper()
	token := strings.TrimSpace(s.ok("furrow", "worker", "token").stdout.String())
	sh := newShell(s.t, "FURROW_URL="+s.client.URL, "FURROW_TOKEN="+token, "FURROW_GRACE=0s", "FURROW_WORKER_NAME="+name)
	worker := sh.start("furrow", "worker", "--data", "data", "--work-root", s.getenv("FURROW_WORK_ROOT"))
	s.t.Cleanup(func() { worker.stop(syscall.SIGTERM) })
	return worker
}

func TestServerKilledDuringAnApplyLosesNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, gate := newServer(t), newTurnstile(t)
		c := s.cloudDir(engine, "app", gate.config())
		c.begin("apply", "-auto-approve").awaitOutput(turnstileWaiting)
		s.process.stop(syscall.SIGKILL)
		// One apply ends while there is no server, and the other is adopted while it runs.
		if engine == "tofu" {
			gate.open()
			pid, err := strconv.Atoi(gate.arrivals()[0])
			must(t, err)
			eventually(t, "the engine's end", func() bool { return syscall.Kill(pid, 0) != nil })
		}
		s.boot()
		gate.open()
		c.awaitRun(run.Applied)
		c.holds("terraform_data.a", "terraform_data.b", "terraform_data.c")
		equal(t, "the number of applies", len(gate.arrivals()), 1)
		log := s.ok("furrow", "logs", "app").says("3 added").stdout.String()
		equal(t, "the count of a line from before", strings.Count(log, turnstileWaiting), 1)
		equal(t, "the lock's holder", s.status("app").LockedBy, "")
	})
}

func TestServerWithoutWorkersWaitsAndAStoppedWorkerHandsInState(t *testing.T) {
	oneEngine(t, "terraform", func(t *testing.T, engine string) {
		s, gate := newServer(t, "--workers=0"), newTurnstile(t)
		c := s.cloudDir(engine, "app", gate.config())
		apply := c.begin("apply", "-auto-approve")
		c.awaitRun(run.PlanQueued)
		worker := s.joinWorker("first")
		apply.awaitOutput(turnstileWaiting)
		worker.stop(syscall.SIGTERM).exits(0)
		apply.exits(1)
		equal(t, "the lock's holder", s.status("app").LockedBy, "")
		c.holds("terraform_data.a", "terraform_data.b")

		// Another worker applies what the first has planned.
		gate.open()
		worker = s.joinWorker("second")
		apply = c.begin("apply").awaitOutput("Enter a value:")
		worker.stop(syscall.SIGTERM).exits(0)
		s.joinWorker("third")
		apply.input("yes\n").exits(0).says("2 added, 0 changed, 1 destroyed")
	})
}

func TestServerHoldsAWorkspaceWhoseWorkerIsLost(t *testing.T) {
	t.Parallel()
	s, gate := newServer(t, "--workers=0", "--lease-time=2s"), newTurnstile(t)
	worker := s.joinWorker("doomed")
	c := s.cloudDir("terraform", "app", gate.config())
	apply := c.begin("apply", "-auto-approve").awaitOutput(turnstileWaiting)

	// The whole machine goes: the worker, its runner, and the engine.
	engine, err := strconv.Atoi(gate.arrivals()[0])
	must(t, err)
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(engine) + "/stat")
	must(t, err)
	runner, err := strconv.Atoi(strings.Fields(string(stat))[3])
	must(t, err)
	worker.stop(syscall.SIGKILL)
	must(t, syscall.Kill(runner, syscall.SIGKILL))
	_ = syscall.Kill(engine, syscall.SIGKILL) // It may have gone with its runner.

	s.await("app", "held", func(st *protocol.WorkspaceStatus) bool { return st.Phase == workspace.Held })
	s.joinWorker("next")
	s.ok("furrow", "recover", "app").says("create terraform_data.b (started)",
		"create terraform_data.c").hides("terraform_data.c (started)")
	c.try("apply", "-auto-approve").exits(1).says("furrow recover app")
	c.try("force-unlock", "-force", "default/app").exits(1).says("furrow recover app")
	equal(t, "the number of applies", len(gate.arrivals()), 1)

	s.ok("furrow", "recover", "app", "--release")
	// Until now the worker might have come back, so the CLI has waited.
	apply.exits(1).says("went silent during the apply")
	gate.open()
	c.applyNow()
	c.holds("terraform_data.a", "terraform_data.b", "terraform_data.c")
}
