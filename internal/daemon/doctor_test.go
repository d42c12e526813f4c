//go:build unix

package daemon

import (
	"strings"
	"testing"
	"time"

	"furrow/internal/buildinfo"
	"furrow/internal/protocol"
	"furrow/internal/server"
)

func TestDoctorFindsEachTroubleAndNoneInAHealthyServer(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	long := now.Add(-time.Hour)
	for want, spoil := range map[string]func(*protocol.Health){
		"":                      func(*protocol.Health) {},
		"warning version":       func(h *protocol.Health) { h.Version = "v0" },
		"warning clock":         func(h *protocol.Health) { h.Time = now.Add(-6 * time.Second) },
		"warning rotation":      func(h *protocol.Health) { h.Keys = []string{"a", "b"} },
		"problem restore":       func(h *protocol.Health) { h.RestoredFrom = long },
		"problem holds":         func(h *protocol.Health) { h.Workspaces["Held"] = 1 },
		"warning failures":      func(h *protocol.Health) { h.Workspaces["Failed"] = 1 },
		"problem reconciling":   func(h *protocol.Health) { h.OverdueFrom = long },
		"warning notifications": func(h *protocol.Health) { h.Undelivered = 1 },
		"problem pool o/p":      func(h *protocol.Health) { h.Pools[0].Pool.Workers = 0 },
		"problem worker w":      func(h *protocol.Health) { h.Pools[0].FullDisks = []string{"w"} },
		"warning pool o/p":      func(h *protocol.Health) { h.Pools[0].Pool.QueuedSince = long },
	} {
		health := protocol.Health{
			Version:     buildinfo.Version(),
			Time:        now,
			Keys:        []string{"a"},
			Workspaces:  map[string]int{"Ready": 3},
			OverdueFrom: now.Add(-time.Second),
			Pools: []protocol.PoolHealth{{
				Organization: "o",
				Pool:         protocol.Pool{Name: "p", Workers: 1, Queued: 1, QueuedSince: now},
			}},
		}
		spoil(&health)
		var found findings
		found.checkHealth(health, now, now)
		var troubles []string
		for _, f := range found {
			if f.Verdict != verdictOK {
				troubles = append(troubles, string(f.Verdict)+" "+f.Check)
			}
		}
		if got := strings.Join(troubles, ", "); got != want {
			t.Errorf("found %q, want %q", got, want)
		}
	}
}

func TestDoctorOnlyWarnsOfADatabaseWhoseKeyItWasNotGiven(t *testing.T) {
	var found findings
	found.checkData(t.Context(), server.Storage{Database: "postgres:///furrow?host=" + t.TempDir()}, false)
	if len(found) != 1 || found[0].Verdict != verdictWarning || !strings.Contains(found[0].Message, "--key-file") {
		t.Errorf("found %+v", found)
	}
}
