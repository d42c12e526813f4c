package store

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"furrow/internal/server/seal"
	"furrow/internal/testenv"
)

func TestServersStartTogetherAndHearEachOther(t *testing.T) {
	t.Parallel()
	address, stores := testenv.Postgres(t), make([]*Store, 3)
	ctx, stop := context.WithTimeout(t.Context(), 4*time.Minute)
	var opening, relaying sync.WaitGroup
	defer relaying.Wait()
	defer stop()
	for i := range stores {
		opening.Go(func() {
			s, err := Open(ctx, address, func(bool) (*seal.Ring, error) { return seal.NewRing(seal.NewKey([32]byte{1})), nil })
			stores[i] = s
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { s.Close() })
			relaying.Go(func() { s.Relay(ctx, slog.New(slog.DiscardHandler)) })
		})
	}
	opening.Wait()
	if t.Failed() {
		return
	}
	// One commit has more topics than a notification holds.
	topics := make([]string, 1000)
	for i := range topics {
		topics[i] = fmt.Sprintf("run-%016d", i)
	}
	// Nothing polls here. The commit is repeated because a listener may not have connected yet.
	heard := func(topic string) {
		wake, unwatch := stores[1].Watch(topic)
		defer unwatch()
		for ctx.Err() == nil {
			// Its connection may have been ended.
			_ = stores[0].Update(ctx, func(tx *Tx) error { tx.notify(topics...); return nil })
			select {
			case <-wake:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
		t.Fatalf("the other server never heard of %s", topic)
	}
	heard(topics[0])
	if _, err := stores[2].writer.ExecContext(ctx,
		`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND (query LIKE `+
			`'LISTEN%' OR query = '-- ping')`); err != nil {
		t.Fatal(err)
	}
	heard(topics[999])
}
