package runner

import (
	"os"
	"testing"

	"furrow/internal/core/engine"
)

func TestSweepRemovesOnlyWhatADeadReplayLeft(t *testing.T) {
	b := newBench(t, engine.Tofu, "")
	dead, live, runners := must(Borrow(b.settings, "ws-dead")), must(Borrow(b.settings, "ws-live")), must(Borrow(b.settings, "ws-runner"))
	must(runners.lock.WriteString("/a/spool"))
	dead.lock.Close()
	runners.lock.Close()
	b.check(Sweep(b.settings))
	for path, want := range map[string]bool{dead.Work: false, dead.Temp: false, live.Work: true, runners.Work: true} {
		if exists(path) != want {
			t.Errorf("%s exists: %t, want %t", path, !want, want)
		}
	}
	b.check(live.Release())
	b.check(os.RemoveAll(runners.Temp))
}
