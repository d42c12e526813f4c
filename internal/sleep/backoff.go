package sleep

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff paces the attempts of one retry loop. Its pause doubles from First up to Max.
type Backoff struct {
	First, Max time.Duration
	pause      time.Duration
}

// Wait pauses before the next attempt, and reports whether ctx lasted.
func (b *Backoff) Wait(ctx context.Context) bool { return For(ctx, b.next()) }

// next takes up to half off the pause at random, so that those who failed together do not try again together.
func (b *Backoff) next() time.Duration {
	b.pause = min(max(2*b.pause, b.First), b.Max)
	return b.pause - rand.N(b.pause/2+1)
}
