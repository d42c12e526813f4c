package worker

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// newCheckRig starts a worker that keeps the test provider resident. Its checks wait for the file "a", and read it.
func newCheckRig(t *testing.T) *rig {
	r := newRig(t, engine.Tofu)
	r.cfg.Gateway, r.cfg.ResidentProviders, r.cfg.ResidentMemory = true, []string{testenv.ProbeAddress}, 1<<30
	r.cfg.Environ = append(r.cfg.Environ, "TF_CLI_CONFIG_FILE="+testenv.TestProvider(t).Config)
	r.write("one")
	r.startWorker()
	return r
}

func (r *rig) write(content string) {
	must(0, os.WriteFile(filepath.Join(r.dir, "a"), []byte(content), 0o600))
}

func (r *rig) check() *fakeJob {
	mainTF := testenv.RequireProbe + `data "probe_slow" "a" { name = "` + r.dir + `/a" }`
	code := must(tree.FromFiles(map[string]string{"main.tf": mainTF}))
	job := &protocol.RunJob{WorkspaceID: "ws-1", WorkspaceName: "app", Mode: run.Speculative, Gateway: true, Trace: true}
	job.VerdictOnly = true
	job.Inputs = run.Inputs{Engine: engine.Choice{Binary: r.binary}, Timeout: time.Minute}
	return r.server.add(protocol.Job{Kind: protocol.JobPlan, Check: true, Run: job}, code, nil)
}

func (r *rig) replay(check *fakeJob) *fakeJob {
	job := &protocol.ReplayJob{WorkspaceID: "ws-1", WorkspaceName: "app"}
	job.Inputs.Env = map[string]string{"PROBE_LOG": filepath.Join(r.dir, "probe.log")}
	return r.server.add(protocol.Job{Kind: protocol.JobReplay, Check: true, Replay: job}, check.code, check.out)
}

func (r *rig) probeLog() string {
	log, _ := os.ReadFile(filepath.Join(r.dir, "probe.log"))
	return string(log)
}

func (r *rig) missed(j *fakeJob, want run.MissReason) {
	r.Helper()
	var got run.Miss
	if miss := r.result(j, run.Succeeded).Miss; miss != nil {
		got = *miss
	}
	if got.Reason != want {
		r.Fatalf("the %s has the miss %+v, want %q", j.Kind, got, want)
	}
}

func TestAPlansTraceIsReplayedInTheWorker(t *testing.T) {
	r := newCheckRig(t)
	check := r.check()
	r.missed(check, "")
	r.write("two")
	r.missed(r.replay(check), run.AnswerDiffers)
	r.write("one")
	held := r.replay(check)
	r.missed(held, "")
	if held.started {
		t.Error("a replay asked to start")
	}
	r.missed(r.replay(&fakeJob{}), run.ReplayFailed)

	log := strings.Fields(r.probeLog())
	resident := log[len(log)-2]
	must(0, syscall.Kill(must(strconv.Atoi(resident)), 0))
	_ = r.stopWorker(syscall.SIGKILL)
	r.await("the resident's end", func() bool {
		stat, err := os.ReadFile("/proc/" + resident + "/stat")
		return err == nil && bytes.Contains(stat, []byte(") Z")) || syscall.Kill(must(strconv.Atoi(resident)), 0) != nil
	})

	r.cfg.Gateway = false
	r.startWorker()
	r.missed(r.replay(check), run.GatewayOff)
	r.missed(r.check(), run.GatewayOff)
}

func TestARefusedTraceIsAMissAndShutdownAbandonsAReplay(t *testing.T) {
	r := newCheckRig(t)
	check := r.check()
	r.missed(check, "")
	r.server.with(func() { r.server.refuse[string(protocol.Trace)] = fault.TooLarge })
	r.missed(r.check(), run.ReplayFailed)
	r.server.with(func() { clear(r.server.refuse) })

	must(0, os.Remove(filepath.Join(r.dir, "a")))
	stuck := r.replay(check)
	r.await("the read", func() bool { return strings.Contains(r.probeLog(), "waiting") })
	must(0, r.stopWorker(syscall.SIGTERM))
	r.result(stuck, run.Abandoned)
	r.leftNothing()
}
