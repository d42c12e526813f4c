package dispatch

import (
	"sync"
	"time"

	"furrow/internal/core/pool"
)

// sightings are the workers that this server has recorded lately, so that most claims write nothing about them.
type sightings struct {
	mu    sync.Mutex
	since time.Time
	seen  map[pool.Worker]bool
}

// fresh reports whether the worker is yet to be recorded in this period of pool.SeenEvery.
func (s *sightings) fresh(w pool.Worker, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil || now.Sub(s.since).Abs() >= pool.SeenEvery {
		s.since = now
		s.seen = map[pool.Worker]bool{}
	}
	known := s.seen[w]
	s.seen[w] = true
	return !known
}

// forget has each worker's next claim recorded, so that a restarted worker shows at once.
func (s *sightings) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = nil
}
