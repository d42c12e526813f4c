package dispatch

import (
	"testing"
	"time"
)

func TestLeasesAreJudgedOnlyAfterAWholeLeaseOfPresence(t *testing.T) {
	p, now := presence{patience: 30 * time.Second}, time.Now()
	// patience returns how long the server waits after a gap, with the database answering every second.
	patience := func(gap time.Duration) (waited time.Duration) {
		for now = now.Add(gap); !p.answered(now); now = now.Add(time.Second) {
			waited += time.Second
		}
		return waited
	}
	for _, tc := range []struct{ gap, want time.Duration }{
		{0, 30 * time.Second}, {5 * time.Second, 0}, {15 * time.Second, 30 * time.Second},
		{time.Hour, 30 * time.Second},
	} {
		if got := patience(tc.gap); got != tc.want {
			t.Errorf("after a gap of %s, leases are judged in %s, want %s", tc.gap, got, tc.want)
		}
	}
}
