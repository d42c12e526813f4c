package store

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/core/ident"
	"furrow/internal/sleep"
)

const (
	channel = "furrow"
	// relayPause is the least time between one server's NOTIFYs, however many commits it makes.
	relayPause = 20 * time.Millisecond
	// maxPayload is under PostgreSQL's limit of 8000 bytes.
	maxPayload = 7000
	// maxUnsent bounds the topics that gather while the database is away. Polling finds the rest.
	maxUnsent = 10_000
	// quietTime is how long the listener hears nothing before it asks whether its connection lives.
	quietTime = 15 * time.Second
)

// outgoing gathers the topics that other servers have not been told of.
type outgoing struct {
	mu     sync.Mutex
	topics map[string]bool
	// ready is nil unless Relay is running.
	ready chan struct{}
}

func (o *outgoing) add(topics []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ready == nil || len(topics) == 0 || len(o.topics) >= maxUnsent {
		return
	}
	for _, topic := range topics {
		o.topics[topic] = true
	}
	nudge(o.ready)
}

func (o *outgoing) take() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer clear(o.topics)
	return slices.Collect(maps.Keys(o.topics))
}

func (o *outgoing) signal(ready chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.topics, o.ready = map[string]bool{}, ready
}

// Relay makes Watch hear the commits of other servers, and theirs hear ours, until ctx ends.
//
// A transaction that runs NOTIFY holds a database-wide lock while it commits, which would make all
// commits take turns. So topics are sent afterwards, in batches. Those of a server that dies in
// between are lost, and are found by polling.
func (s *Store) Relay(ctx context.Context, log *slog.Logger) {
	if !s.postgres {
		return
	}
	self, ready := ident.New("server"), make(chan struct{}, 1)
	s.outgoing.signal(ready)
	defer s.outgoing.signal(nil)
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() {
		for warned := false; ctx.Err() == nil; sleep.For(ctx, time.Second) {
			err := s.listen(ctx, self, func() { warned = false })
			if !warned && ctx.Err() == nil {
				log.Warn("cannot listen for other servers' changes; polling until that works again", "error", err)
			}
			warned = true
		}
	})
	for ; ctx.Err() == nil; sleep.For(ctx, relayPause) {
		select {
		case <-ready:
		case <-ctx.Done():
			return
		}
		for _, payload := range payloads(self, s.outgoing.take()) {
			if _, err := s.writer.ExecContext(ctx, `SELECT pg_notify($1, $2)`, channel, payload); err != nil {
				break // The listener reports a database that is away.
			}
		}
	}
}

// payloads packs topics into lines of words, of which the first is the sender.
func payloads(sender string, topics []string) (packed []string) {
	for len(topics) > 0 {
		n, size := 1, len(sender)+1+len(topics[0])
		for ; n < len(topics) && size+1+len(topics[n]) <= maxPayload; n++ {
			size += 1 + len(topics[n])
		}
		packed, topics = append(packed, sender+" "+strings.Join(topics[:n], " ")), topics[n:]
	}
	return packed
}

// listen passes on what other servers send, until its connection fails.
func (s *Store) listen(ctx context.Context, self string, connected func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return err
	}
	connected()
	for {
		quiet, cancel := context.WithTimeout(ctx, quietTime)
		note, err := conn.WaitForNotification(quiet)
		if err != nil && quiet.Err() != nil {
			cancel()
			quiet, cancel = context.WithTimeout(ctx, quietTime)
			err = conn.Ping(quiet)
		}
		if cancel(); err != nil {
			return err
		}
		if note == nil {
			continue
		}
		if sender, topics, _ := strings.Cut(note.Payload, " "); sender != self {
			s.hub.publish(strings.Fields(topics))
		}
	}
}
