package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
)

// chain makes a, and then b, whose provisioner runs command.
func chain(command string) string {
	return `
		resource "terraform_data" "a" {}
		resource "terraform_data" "b" {
		  input = terraform_data.a.id
		  provisioner "local-exec" { command = "` + command + `" }
		}`
}

// stall plans a chain, and starts an apply that goes as far as b's provisioner.
func stall(t *testing.T, binary engine.Binary) (*bench, *spool.Spool, func(run.Outcome) outcome) {
	reached := filepath.Join(t.TempDir(), "reached")
	b := newBench(t, binary, chain("touch "+reached+"; exec sleep 100"))
	b.do(protocol.JobPlan, run.Succeeded)
	s := b.spool(protocol.JobApply)
	wait := b.start(s)
	b.await(reached)
	return b, s, wait
}

func TestFailedApplySavesState(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, chain("echo hunter22; exit 1"))
		b.job.Inputs.Secrets = []string{"hunter22"}
		b.do(protocol.JobPlan, run.Succeeded)
		o := b.do(protocol.JobApply, run.Failed)
		b.contains(o.Message, "local-exec")
		if strings.Contains(o.Message+o.log, "hunter22") {
			t.Errorf("the secret is shown: %s", o.Message)
		}
		b.stateHolds("terraform_data.a", "terraform_data.b")
	})
}

func TestCanceledApplySavesState(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b, s, wait := stall(t, binary)
		b.check(s.RequestStop(spool.StopRequest{Orders: protocol.Orders{Interrupt: true}, Shutdown: true}))
		if log := wait(run.Interrupted).log; strings.Contains(log, "Two interrupts") {
			t.Error(log)
		}
		b.stateHolds("terraform_data.a", "terraform_data.b")
	})
}

func TestKilledEngineNamesItsSuspects(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b, s, wait := stall(t, binary)
		// OpenTofu saves nothing in its first 20 seconds.
		want := []string{"terraform_data.a", "terraform_data.b"}
		if binary == engine.Terraform {
			b.await(s.Output(protocol.State))
			want = want[1:]
		}
		j := engineSession{spool: s}
		b.check(syscall.Kill(j.record(applyCall).PID(), syscall.SIGKILL))
		if o := wait(run.Lost); !slices.Equal(o.Suspects, want) {
			t.Errorf("suspects = %q, want %q", o.Suspects, want)
		}
	})
}

func TestTimeoutNamesItsSetting(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Terraform, chain("exec sleep 100"))
	b.do(protocol.JobPlan, run.Succeeded)
	b.job.Inputs.Timeout = time.Second
	b.contains(b.do(protocol.JobApply, run.Failed).Message, "spec.timeout")
}

func stateOf(serial, resources string) string {
	return `{"version":4,"outputs":{"serial":{"value":1}},"serial": ` + serial + `,"lineage":"l","resources":[` +
		resources + `]}`
}

func resource(name, attributes string) string {
	return `{"mode":"managed","type":"t","name":"` + name + `","instances":[{"attributes":{` + attributes + `}}]}`
}

func TestSnapshotsKeepTheNewestWholeState(t *testing.T) {
	b := newBench(t, engine.Tofu, "")
	full := resource("a", "")
	renumbered := string(must(state.Renumber([]byte(stateOf("6", full)), 7, "l")))
	work := t.TempDir()
	s := &snapshots{
		spool: b.spool(protocol.JobApply),
		work:  sandbox.Dir(work),
		path:  filepath.Join(work, "state"),
		prior: must(parseState([]byte(stateOf("5", full)))),
	}
	for _, step := range []struct {
		written, want string
		last, damaged bool
	}{
		{written: stateOf("5", full) + "\n", last: true},
		{written: stateOf("6", ""), want: stateOf("6", "")},
		{written: stateOf("7", full)[:40], want: stateOf("6", "")},
		{written: "", want: stateOf("6", ""), last: true, damaged: true},
		{written: stateOf("6", full), want: renumbered, last: true},
		{written: stateOf("6", full), want: renumbered, last: true},
	} {
		b.check(os.WriteFile(s.path, []byte(step.written), 0o600))
		s.damaged = false
		s.poll()
		if step.last {
			b.check(s.finish())
		}
		if got, _ := os.ReadFile(s.spool.Output(protocol.State)); string(got) != step.want || s.damaged != step.damaged {
			t.Fatalf("after %q the spool has %q (damaged: %v), want %q", step.written, got, s.damaged, step.want)
		}
	}
}

func TestReplacementWhoseSecondHalfFailedIsASuspect(t *testing.T) {
	event := func(kind, action string) string {
		return `{"@level":"info","@message":"m","@module":"tofu.ui","type":"` + kind +
			`","hook":{"resource":{"addr":"t.a"},"action":"` + action + `"}}`
	}
	prior := must(parseState([]byte(stateOf("1", resource("a", `"id":"1"`)))))
	saved := must(parseState([]byte(stateOf("2", ""))))
	for format, lines := range map[string][]string{
		"JSON": {
			event("apply_start", "delete"), event("apply_complete", "delete"), event("apply_start", "create"),
			event("apply_errored", "create"),
		},
		"text": {
			"t.a: Destroying... [id=1]", "t.a: Destruction complete after 0s", "t.a: Creating...",
			"Error: Plugin did not respond", "", "  with t.a,",
		},
	} {
		var log enginelog.Digest
		for _, line := range lines {
			log.Add([]byte(line))
		}
		if got := unreflected(&log, prior, saved); !slices.Equal(got, []string{"t.a"}) {
			t.Errorf("from a %s log, suspects = %q", format, got)
		}
	}
}

func TestUnreflected(t *testing.T) {
	var log enginelog.Digest
	for _, step := range []string{
		"made create", "unsaved create", "gone delete", "lingers delete", "edited update", "unedited update",
		"renewed delete", "renewed create", "stale delete", "stale create",
	} {
		name, action, _ := strings.Cut(step, " ")
		for _, event := range []string{"apply_start", "apply_complete"} {
			log.Add(
				[]byte(
					`{"@level":"info","@message":"m","@module":"tofu.ui","type":"` + event + `","hook":{"resource":{"addr":"t.` +
						name + `"},"action":"` + action + `"}}`,
				),
			)
		}
	}
	same := []string{resource("lingers", ""), resource("unedited", ""), resource("stale", `"id":"1"`)}
	prior := append([]string{resource("gone", ""), resource("edited", `"v":1`), resource("renewed", `"id":"1"`)}, same...)
	saved := append([]string{resource("made", ""), resource("edited", `"v":2`), resource("renewed", `"id":"2"`)}, same...)
	parse := func(resources []string) stateFile {
		return must(parseState([]byte(stateOf("1", strings.Join(resources, ",")))))
	}
	if got, want := unreflected(&log, parse(prior), parse(saved)), []string{
		"t.unsaved", "t.lingers", "t.unedited", "t.stale",
	}; !slices.Equal(got, want) {
		t.Errorf("suspects = %q, want %q", got, want)
	}
	if got := unreflected(&log, parse(prior), stateFile{}); len(got) != 8 {
		t.Errorf("with no saved state, suspects = %q", got)
	}
}
