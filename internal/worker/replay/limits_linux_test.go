package replay

import (
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/core/run"
)

func TestAReplayPastALimitMissesAndSaysWhy(t *testing.T) {
	for name, residentMemory := range map[string]int64{"resident": 1 << 30, "own": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, residentMemory)
			r.set("ready", "")
			recorded := r.record(nil, r.world, read("probe_slow", "ready"))
			// The provider now waits, and has more than one thread.
			must(0, os.Remove(filepath.Join(r.world, "ready")))
			r.settings.Limits.Processes = 1
			r.misses(recorded, run.ReplayFailed, "raise --run-processes")
			r.has(1)
		})
	}
}
