package dispatch

import (
	"maps"
	"sync"
	"time"

	"furrow/internal/core/queue"
)

// turns remembers when this server last gave each project a slot. That only breaks ties,
// so it need not outlive the server, nor agree with other servers.
type turns struct {
	mu     sync.Mutex
	byPool map[string]map[string]time.Time
}

// note records that a project has been given a slot.
func (t *turns) note(poolID, project string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPool == nil {
		t.byPool = map[string]map[string]time.Time{}
	}
	if t.byPool[poolID] == nil {
		t.byPool[poolID] = map[string]time.Time{}
	}
	t.byPool[poolID][project] = now
}

// of returns when each project that has one of the jobs was last given a slot.
func (t *turns) of(poolID string, jobs []queue.Job) map[string]time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	served := map[string]time.Time{}
	for _, j := range jobs {
		served[j.Project] = t.byPool[poolID][j.Project]
	}
	return served
}

// forget drops the turns from before a time.
func (t *turns) forget(before time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, served := range t.byPool {
		maps.DeleteFunc(served, func(_ string, at time.Time) bool { return at.Before(before) })
	}
}
