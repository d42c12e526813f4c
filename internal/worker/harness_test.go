package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	"furrow/internal/worker/checkout/checkouttest"
	"furrow/internal/worker/release"
	"furrow/internal/worker/runner"
)

// TestMain lets the test binary stand in for the worker and runner commands.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == "runner":
		err = runner.Main(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "worker":
		var args workerArgs
		must(0, json.Unmarshal([]byte(os.Args[2]), &args))
		args.Config.Client = &protocol.Client{URL: args.Client}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		err = Run(ctx, args.Config)
		stop()
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// workerArgs is a Config that can be passed to another process.
type workerArgs struct {
	Config
	Client string
}

// rig is a fake server, and a worker in a process of its own.
type rig struct {
	*testing.T
	server *fakeServer
	cfg    Config
	binary engine.Binary
	worker *exec.Cmd
	// dir is where provisioners and the test leave each other signs.
	dir string
}

func newRig(t *testing.T, binary engine.Binary) *rig {
	t.Parallel()
	server, dir := newFakeServer(t), t.TempDir()
	return &rig{T: t, server: server, binary: binary, dir: dir, cfg: Config{
		Client: &protocol.Client{URL: server.URL}, Name: "w1", Slots: 2, CodeCache: 1 << 30,
		DataDir: filepath.Join(dir, "data"), WorkRoot: filepath.Join(dir, "work"),
		Releases: release.Config{Offline: true}, Environ: testenv.Environ(t),
		RunnerCommand: []string{must(os.Executable()), "runner"},
	}}
}

func (r *rig) startWorker() {
	cmd := exec.Command(must(os.Executable()), "worker", string(must(json.Marshal(workerArgs{r.cfg, r.server.URL}))))
	cmd.Stderr = r.Output()
	must(0, cmd.Start())
	r.worker = cmd
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func (r *rig) stopWorker(sig syscall.Signal) error {
	must(0, r.worker.Process.Signal(sig))
	return r.worker.Wait()
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		var ok bool
		r.server.with(func() { ok = done() })
		if ok {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func exists(path ...string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(path...))
		return err == nil
	}
}

func (r *rig) spool(j *fakeJob) string { return filepath.Join(r.cfg.DataDir, "spool", j.ID) }

// result waits until the job has ended in the given way, and its spool is gone.
func (r *rig) result(j *fakeJob, want run.Outcome) run.Result {
	r.Helper()
	r.await("a result", func() bool { return j.result != nil && !exists(r.spool(j))() })
	if j.result.Outcome != want {
		r.Fatalf("the %s ended as %s, want %s: %s\n%s", j.Kind, j.result.Outcome, want, j.result.Message, j.log)
	}
	return *j.result
}

func (r *rig) plan(mainTF string) *fakeJob { return r.planIn("ws-1", mainTF) }

func (r *rig) planIn(workspaceID, mainTF string) *fakeJob {
	code := must(tree.FromFiles(map[string]string{"main.tf": mainTF}))
	job := &protocol.RunJob{WorkspaceID: workspaceID, WorkspaceName: "app", Mode: run.Writing, Structured: true}
	// With a revision the code counts as fetched, so the worker caches it.
	job.Inputs = run.Inputs{Revision: "1", Engine: engine.Choice{Binary: r.binary}, Timeout: time.Minute}
	return r.server.add(protocol.Job{Kind: protocol.JobPlan, Run: job}, code, nil)
}

func (r *rig) apply(mainTF string) *fakeJob {
	r.Helper()
	plan := r.plan(mainTF)
	job := *plan.Run
	job.Inputs.Engine = r.result(plan, run.Succeeded).Engine
	return r.server.add(protocol.Job{Kind: protocol.JobApply, Run: &job}, plan.code, plan.out)
}

// gate is a shell command that waits until the test opens it, or has ended.
func (r *rig) gate() string {
	return fmt.Sprintf("touch %[1]s/reached; while [ -e %[1]s/reached ] && [ ! -e %[1]s/open ]; do sleep 0.02; done",
		r.dir)
}

func (r *rig) openGate() { must(0, os.WriteFile(filepath.Join(r.dir, "open"), nil, 0o600)) }

// gatedApply starts a worker and an apply that makes a, leaves a daemon, and stops at the gate while making b.
func (r *rig) gatedApply() *fakeJob {
	r.Helper()
	r.startWorker()
	j := r.apply(`
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "(while [ -d ` + r.dir + ` ]; do sleep 0.2; done) >/dev/null 2>&1 &" }
		}
		resource "terraform_data" "b" {
		  input = terraform_data.a.id
		  provisioner "local-exec" { command = "` + r.gate() + `" }
		}`)
	r.await("the gate", exists(r.dir, "reached"))
	return j
}

// kill ends the process whose ID begins a file of the job's spool.
func (r *rig) kill(j *fakeJob, pidFile string) {
	text := string(must(os.ReadFile(filepath.Join(r.spool(j), pidFile))))
	must(0, syscall.Kill(must(strconv.Atoi(strings.Fields(text)[0])), syscall.SIGKILL))
}

func (r *rig) stateHas(raw []byte, resources int) {
	r.Helper()
	if s, err := state.Parse(raw); err != nil || s.Managed() != resources {
		r.Errorf("state has %d resources, want %d (%v)", s.Managed(), resources, err)
	}
}

func (r *rig) loggedOnce(j *fakeJob, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if n := bytes.Count(j.log, []byte(text)); n != 1 {
			r.Errorf("%q is in the log %d times:\n%s", text, n, j.log)
		}
	}
}

func (r *rig) leftNothing() {
	r.Helper()
	if left := checkouttest.Leftovers(r.cfg.WorkRoot); len(left) > 0 {
		r.Errorf("left in the work root: %v", left)
	}
}
