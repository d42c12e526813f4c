// Package ratelimit counts requests by who sends them, in bounded memory.
package ratelimit

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// BurstSeconds is how many seconds' worth of requests may come at once.
	BurstSeconds = 10
	// generation is how many senders are sure to be remembered. At most twice as many are.
	generation = 10_000
)

// Table has a token bucket for each recent sender. A forgotten sender starts with a full bucket.
type Table[Sender comparable] struct {
	perSecond int

	mu           sync.Mutex
	newer, older map[Sender]*rate.Limiter
}

// New returns a table that allows each sender perSecond requests.
func New[Sender comparable](perSecond int) *Table[Sender] {
	return &Table[Sender]{perSecond: perSecond, newer: map[Sender]*rate.Limiter{}}
}

// Allow counts a request, unless it is one too many.
func (t *Table[Sender]) Allow(sender Sender, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	bucket := t.newer[sender]
	if bucket == nil {
		bucket = t.older[sender]
		if bucket == nil {
			bucket = rate.NewLimiter(rate.Limit(t.perSecond), BurstSeconds*t.perSecond)
		}
		if len(t.newer) == generation {
			t.newer, t.older = map[Sender]*rate.Limiter{}, t.newer
		}
		t.newer[sender] = bucket
	}
	return bucket.AllowN(now, 1)
}
