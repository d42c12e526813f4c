package sleep

import (
	"context"
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	b := Backoff{First: time.Hour, Max: 5 * time.Hour}
	for _, hours := range []time.Duration{1, 2, 4, 5, 5} {
		got, most := b.next(), hours*time.Hour
		if got < most/2 || got > most {
			t.Errorf("the pause is %s, want %s or up to half less", got, most)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if b.Wait(ended) {
		t.Error("a context that has ended is said to have lasted")
	}
}
