//go:build cgroups

package limit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests need a delegated cgroup, which `make check-cgroups` gets from systemd.

func TestTheKernelStopsWhatOutrunsTheWatch(t *testing.T) {
	for flag, c := range map[string]struct {
		limits   Limits
		offender string
	}{
		"--run-memory":    {Limits{Memory: 64 << 20}, `$HOLD 300`},
		"--run-processes": {Limits{Processes: 32}, `for i in $(seq 200); do sleep 60 & done`},
	} {
		j := newJob(t, c.limits).start("(" + c.offender + ") 2>/dev/null; true")
		must(t, j.engine.Wait())
		w := &Watch{limits: c.limits, groups: []*Group{j.group}, interrupt: func(error) {}}
		if err := w.Check(); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want an error that names %s", err, flag)
		}
		dir := j.group.cgroup.dir.Name()
		j.group.End(0)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is still there", dir)
		}
	}
}

func TestACgroupHoldsADaemonThatShedsItsMark(t *testing.T) {
	j := newJob(t, Limits{}).start(`ulimit -x 5; (setsid sleep 60 & echo $! >daemon)`)
	must(t, j.engine.Wait())
	daemon := j.pid("daemon")
	if markOf(daemon) != 5 {
		t.Fatalf("the daemon's mark is %d", markOf(daemon))
	}
	j.group.Leave()
	removeAbandoned(delegated)
	j.group.policy.Resume(j.group.ID()).End(0)
	if alive(daemon) {
		t.Error("the daemon lives")
	}
}

func TestOnlyAbandonedCgroupsAreRemoved(t *testing.T) {
	living, dead := newJob(t, Limits{}).start("true"), newJob(t, Limits{}).start("true")
	must(t, living.engine.Wait())
	must(t, dead.engine.Wait())
	dead.group.Leave()
	removeAbandoned(delegated)
	left, _ := filepath.Glob(filepath.Join(delegated, jobPrefix+"*"))
	if len(left) != 1 || left[0] != living.group.cgroup.dir.Name() {
		t.Errorf("left: %q", left)
	}
}
