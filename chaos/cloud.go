//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"furrow/internal/sleep"
	"furrow/internal/testenv/ledger"
)

// cloud is the ledger, made slow enough for a fault to land between a change and its answer.
type cloud struct {
	ledger.Ledger
	url string
	// changes holds each *change whose answer has not been sent.
	changes sync.Map
	// lastVerbs holds what last happened to each owner's object of each name.
	lastVerbs sync.Map
}

// change is one that has been made, and that no engine knows of yet.
type change struct {
	owner string
	// replaces says that it is the second half of a replacement.
	replaces bool
	// pinned is held while a fault is aimed at the change, and keeps its answer back.
	pinned sync.Mutex
}

func (c *cloud) linger(r *http.Request, entry ledger.Entry) {
	if entry.Name == planObject || alone.has(entry.Owner) {
		return
	}
	before, _ := c.lastVerbs.Swap([2]string{entry.Owner, entry.Name}, entry.Verb)
	current := &change{owner: entry.Owner, replaces: before == ledger.Destroyed && entry.Verb == ledger.Created}
	c.changes.Store(current, true)
	sleep.For(r.Context(), 300*time.Millisecond+rand.N(600*time.Millisecond))
	current.pinned.Lock()
	c.changes.Delete(current)
}

// pin waits for a change that suits to be under way, and returns it pinned; or nil if none comes in time.
func (c *cloud) pin(ctx context.Context, limit time.Duration, suits func(*change) bool) *change {
	for end := time.Now().Add(limit); time.Now().Before(end) && sleep.For(ctx, 20*time.Millisecond); {
		for key := range c.changes.Range {
			if current := key.(*change); suits(current) && current.pinned.TryLock() {
				return current
			}
		}
	}
	return nil
}
