package store

import "sync"

// Topics that are not IDs. A run's ID is the topic of its status and logs, and an organization's
// ID the topic of its workspaces.
const (
	TopicJobs    = "jobs"
	TopicDue     = "due"
	TopicSources = "sources"
	TopicOutbox  = "outbox"
)

// hub tells waiters in this process that a commit may concern them. Other servers' commits
// come through Relay, and are also found by polling, so a lost wake-up costs only time.
type hub struct {
	mu      sync.Mutex
	waiters map[string]map[chan struct{}]bool
}

// Watch returns a channel that receives after each commit on the topic, and a function to stop.
func (s *Store) Watch(topic string) (<-chan struct{}, func()) {
	h, wake := &s.hub, make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters == nil {
		h.waiters = map[string]map[chan struct{}]bool{}
	}
	if h.waiters[topic] == nil {
		h.waiters[topic] = map[chan struct{}]bool{}
	}
	h.waiters[topic][wake] = true
	return wake, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.waiters[topic], wake); len(h.waiters[topic]) == 0 {
			delete(h.waiters, topic)
		}
	}
}

func (h *hub) publish(topics []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		for wake := range h.waiters[topic] {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

func (tx *Tx) notify(topics ...string) { tx.topics = append(tx.topics, topics...) }
