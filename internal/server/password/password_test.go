package password

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestOnlyThePasswordMatches(t *testing.T) {
	stored, err := Hash(t.Context(), "correct horse")
	if again, _ := Hash(t.Context(), "correct horse"); err != nil || again == stored ||
		!strings.HasPrefix(stored, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Fatalf("the hashes are %q and %q: %v", stored, again, err)
	}
	for try, want := range map[[2]string]bool{
		{stored, "correct horse"}: true,
		{stored, "correct horsE"}: false,
		{"", ""}:                  false,
	} {
		if got, err := Matches(t.Context(), try[0], try[1]); got != want || err != nil {
			t.Errorf("%q: %t, %v", try, got, err)
		}
	}
	for _, damaged := range []string{
		"x", stored[:len(stored)-4], strings.Replace(stored, "t=2", "t=0", 1),
		strings.Replace(stored, "2id", "2i", 1),
	} {
		if got, err := Matches(t.Context(), damaged, "correct horse"); got || err == nil {
			t.Errorf("%q: %t, %v", damaged, got, err)
		}
	}
}

// An unknown user must wait for a turn as anyone does: that it needs one shows that it is hashed.
func TestHashesTakeTurns(t *testing.T) {
	for range Concurrency {
		turns <- struct{}{}
		defer func() { <-turns }()
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Matches(ctx, "", "correct horse"); !errors.Is(err, context.Canceled) {
		t.Errorf("with every turn taken, a check gave %v", err)
	}
}
