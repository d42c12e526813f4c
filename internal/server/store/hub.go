package store

import (
	"strings"
	"sync"

	"furrow/internal/core/ident"
)

// Topics that are not IDs. A run's ID is the topic of its status and logs, and an organization's
// ID the topic of its workspaces.
const (
	TopicDue          = "due"
	TopicSources      = "sources"
	TopicRepositories = "repositories"
	TopicOutbox       = "outbox"
)

// hub tells waiters in this process that a commit may concern them. Other servers' commits
// come through Relay, and are also found by polling, so a lost wake-up costs only time.
type hub struct {
	mu      sync.Mutex
	waiters map[string]map[chan struct{}]bool
}

// A commit on the topic of a pool wakes only one of its workers, since only one can have the job.
const poolTopics = "pool/"

func poolTopic(poolID string) string { return poolTopics + poolID }

// workerTopic is that of the checks with an affinity for a worker, whose name may be long or have spaces.
func workerTopic(poolID, worker string) string {
	return "worker/" + ident.Hash(poolID + "/" + worker)[:16]
}

// Watch returns a channel that receives after each commit on the topic, and a function to stop.
func (s *Store) Watch(topic string) (<-chan struct{}, func()) { return s.hub.watch(topic) }

// WatchJobs is Watch for the jobs that a worker may claim.
func (s *Store) WatchJobs(poolID, worker string) (<-chan struct{}, func()) {
	wake, stop := s.hub.watch(poolTopic(poolID), workerTopic(poolID, worker))
	return wake, func() {
		stop()
		if len(wake) > 0 {
			// It was this worker's turn, and no other has been told.
			s.WakeNextWorker(poolID)
		}
	}
}

// WakeNextWorker has one more of the pool's workers that wait at this server look for a job.
func (s *Store) WakeNextWorker(poolID string) { s.hub.publish([]string{poolTopic(poolID)}) }

func (h *hub) watch(topics ...string) (<-chan struct{}, func()) {
	wake := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters == nil {
		h.waiters = map[string]map[chan struct{}]bool{}
	}
	for _, topic := range topics {
		if h.waiters[topic] == nil {
			h.waiters[topic] = map[chan struct{}]bool{}
		}
		h.waiters[topic][wake] = true
	}
	return wake, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, topic := range topics {
			delete(h.waiters[topic], wake)
			if len(h.waiters[topic]) == 0 {
				delete(h.waiters, topic)
			}
		}
	}
}

func (h *hub) publish(topics []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		for wake := range h.waiters[topic] {
			if nudge(wake) && strings.HasPrefix(topic, poolTopics) {
				break
			}
		}
	}
}

// nudge reports whether the waiter had not been woken already.
func nudge(wake chan<- struct{}) bool {
	select {
	case wake <- struct{}{}:
		return true
	default:
		return false
	}
}

func (tx *Tx) notify(topics ...string) { tx.topics = append(tx.topics, topics...) }
