package console

import (
	"testing"
	"time"
)

func TestDurationsOfFlags(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0":     0,
		"250ms": 250 * time.Millisecond,
		"1h30m": 90 * time.Minute,
		"7d":    168 * time.Hour,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%s is %s (%v), want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "1.5d", "-1d", "1h1d", "999999d", "1w"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q is taken for %s", text, got)
		}
	}
}
