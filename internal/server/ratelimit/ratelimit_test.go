package ratelimit

import (
	"testing"
	"time"
)

func TestEachSenderHasABurstAndThenARate(t *testing.T) {
	table, start := New[string](3), time.Unix(1e9, 0)
	for _, step := range []struct {
		sender string
		after  time.Duration
		want   int
	}{{"a", 0, 30}, {"b", 0, 30}, {"a", 0, 0}, {"a", 2 * time.Second, 6}, {"a", time.Hour, 30}} {
		allowed := 0
		for range 100 {
			if table.Allow(step.sender, start.Add(step.after)) {
				allowed++
			}
		}
		if allowed != step.want {
			t.Errorf("%+v: %d were allowed", step, allowed)
		}
	}
}

func TestACrowdIsForgottenAndABusySenderIsNot(t *testing.T) {
	const busy = -1
	table, now, allowed := New[int](1), time.Unix(1e9, 0), 0
	for sender := range 10 * generation {
		table.Allow(sender, now)
		if sender%1000 == 0 && table.Allow(busy, now) {
			allowed++
		}
	}
	if kept := len(table.newer) + len(table.older); kept > 2*generation || allowed != BurstSeconds {
		t.Errorf("%d senders are kept, and the busy one was allowed %d requests", kept, allowed)
	}
}
