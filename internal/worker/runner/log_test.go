package runner

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// nearlyFullApply plans a chain, and applies it with a log that has little room left.
func nearlyFullApply(t *testing.T, binary engine.Binary, command string, want run.Outcome) (*bench, outcome) {
	b := newBench(t, binary, chain("yes $(printf %020000d 0) | head -n 150; "+command))
	b.do(protocol.JobPlan, run.Succeeded)
	s := b.spool(protocol.JobApply)
	b.check(os.WriteFile(s.LogPath(), nil, 0o600))
	b.check(os.Truncate(s.LogPath(), run.LogHead-100))
	o := b.start(s)(want)
	if len(o.log) > run.LogHead+run.LogTail+1<<16 {
		t.Errorf("the log has %d bytes", len(o.log))
	}
	o.log = strings.TrimLeft(o.log, "\x00")
	b.contains(o.log, "has reached the limit of 64 MiB", "of this log are left out here")
	return b, o
}

func TestAFullLogKeepsItsEndAndTheApplyItsState(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b, o := nearlyFullApply(t, binary, "true", run.Succeeded)
		b.contains(o.log, "Apply complete! Resources: 2 added")
		b.stateHolds("terraform_data.a", "terraform_data.b")

		// What says which changes were begun outlives the thinning of the record, and the chatter does not.
		var events string
		(&engineSession{spool: o.spool}).record(applyCall).Replay(func(line []byte) {
			events += string(line[max(len(line)-30, 0):])
		})
		if strings.Count(events, "apply_start") != 2 || strings.Count(events, "apply_complete") != 2 ||
			runtime.GOOS == "linux" && strings.Contains(events, "provision_progress") {
			t.Errorf("the record holds %.2000s", events)
		}
	})
}

func TestAFailedInitLogsOnlyTheEndOfAFlood(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `module "m" { source = "git::file:///nowhere" }`)
	b.job.Structured = true
	// The engine quotes all that git has printed.
	bin := t.TempDir()
	b.check(os.WriteFile(
		filepath.Join(bin, "git"),
		[]byte("#!/bin/sh\nyes $(printf %070d 0) | head -n 100000; echo last-words; exit 1\n"), 0o755,
	))
	b.settings.Environ[0] = "PATH=" + bin + ":" + strings.TrimPrefix(b.settings.Environ[0], "PATH=")
	o := b.do(protocol.JobPlan, run.Failed)
	if len(o.log) > run.LogTail+1<<16 {
		t.Errorf("the log has %d bytes", len(o.log))
	}
	b.contains(o.log, "of this log are left out here", "last-words")
	b.contains(o.Message, "Failed to download module")
}

func TestAFullLogKeepsItsErrors(t *testing.T) {
	t.Parallel()
	b, o := nearlyFullApply(t, engine.Tofu, "exit 3", run.Failed)
	b.contains(o.log, "local-exec provisioner error")
	b.contains(o.Message, "local-exec")
	b.stateHolds("terraform_data.a", "terraform_data.b")
}
