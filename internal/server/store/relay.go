package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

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
	// askEvery is how often the listener asks whether the database lives, and answerTime is how long that may take.
	askEvery   = time.Second
	answerTime = 4 * time.Second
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
	o.topics = map[string]bool{}
	o.ready = ready
}

// Relay makes Watch hear the commits of other servers, and theirs hear ours, until ctx ends.
// It also frees the pool from a database that has gone silent.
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
			limited, cancel := context.WithTimeout(ctx, answerTime)
			_, err := s.writer.ExecContext(limited, `SELECT pg_notify($1, $2)`, channel, payload)
			cancel()
			if err != nil {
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
		packed = append(packed, sender+" "+strings.Join(topics[:n], " "))
		topics = topics[n:]
	}
	return packed
}

// listen passes on what other servers send, until its connection fails.
//
// A query may wait long for a lock, so its silence proves nothing. The listener's questions never wait, so when one
// goes unanswered, every connection that has been as silent is given up. The kernel would not notice behind a proxy,
// which goes on acknowledging.
func (s *Store) listen(ctx context.Context, self string, connected func()) error {
	began := time.Now()
	opened, w, err := s.connector.open(ctx)
	if err != nil {
		if ctx.Err() == nil && (pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded)) {
			s.connector.wires.cutSilent(began)
		}
		return fmt.Errorf("connect: %w", err)
	}
	defer w.Close()
	defer opened.Close()
	conn := opened.Conn()
	err = s.ask(ctx, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, `LISTEN `+channel)
		return errors.Join(err, s.connector.wires.endAbandoned(ctx, conn))
	})
	var suspects []*wire
	for err == nil {
		if err := s.hear(ctx, conn, self); err != nil {
			return err
		}
		if w.readOnly() {
			return errors.New("no host of the database takes writes")
		}
		if !w.usable() {
			return errors.New("the database has refused a write as read-only")
		}
		connected()
		err = s.ask(ctx, func(ctx context.Context) (err error) {
			if err := conn.Ping(ctx); err != nil {
				return fmt.Errorf("ping the database: %w", err)
			}
			suspects, err = s.connector.wires.cutStalled(ctx, conn, suspects)
			return err
		})
	}
	return err
}

// hear passes notifications on until the next question is due.
func (s *Store) hear(ctx context.Context, conn *pgx.Conn, self string) error {
	turn, cancel := context.WithTimeout(ctx, askEvery)
	defer cancel()
	for turn.Err() == nil {
		note, err := conn.WaitForNotification(turn)
		if err != nil && turn.Err() == nil {
			return fmt.Errorf("wait for a notification: %w", err)
		}
		if note == nil {
			continue
		}
		if sender, topics, _ := strings.Cut(note.Payload, " "); sender != self {
			s.hub.publish(strings.Fields(topics))
		}
	}
	return ctx.Err()
}

// ask gives up the silent connections if a question is not answered in time.
func (s *Store) ask(ctx context.Context, question func(context.Context) error) error {
	asked := time.Now()
	limited, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	err := question(limited)
	if err == nil || limited.Err() == nil || ctx.Err() != nil {
		return err
	}
	s.connector.tryNextHost()
	// An answer that was on its way as the silence began proves nothing.
	s.connector.wires.cutSilent(asked.Add(answerTime / 2))
	return fmt.Errorf("the database has not answered for %s, so its connections were given up: %w", answerTime, err)
}
