package store

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"furrow/internal/sleep"
	"furrow/internal/testenv"
)

func openAt(t *testing.T, address string) fixture {
	t.Helper()
	s, err := Open(t.Context(), address, keyOf(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return fixture{Store: s, t: t, address: address}
}

// behindSwitchboard opens a new database through a proxy, which leads to target.
func behindSwitchboard(t *testing.T) (f fixture, board *testenv.Switchboard, target string) {
	t.Helper()
	address, err := url.Parse(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	target = address.Host
	board = testenv.NewSwitchboard(t, target)
	address.Host = board.Addr
	return openAt(t, address.String()), board, target
}

// relay returns once the store listens.
func (f fixture) relay() {
	var relaying sync.WaitGroup
	relaying.Go(func() { f.Relay(f.t.Context(), slog.New(slog.DiscardHandler)) })
	f.t.Cleanup(relaying.Wait)
	heard, unwatch := f.Watch("listening")
	defer unwatch()
	for len(heard) == 0 {
		f.do(func(tx *Tx) error { return tx.exec(`SELECT pg_notify($1, $2)`, channel, "other listening") })
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitWrites gives up sooner than any limit of the database's or of the pool's would free a connection.
func (f fixture) awaitWrites() {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	defer cancel()
	written := make(chan error, 1)
	go func() {
		err := f.ProbeWrite(ctx, now)
		for err != nil && sleep.For(ctx, 50*time.Millisecond) {
			err = f.ProbeWrite(ctx, now)
		}
		written <- err
	}()
	select {
	case err := <-written:
		f.want("the last write's error", err, "<nil>")
	case <-ctx.Done():
		f.t.Fatal("writes never resumed")
	}
}

func TestThePoolFollowsThePrimary(t *testing.T) {
	t.Parallel()
	primary := testenv.NewPrimary(t)
	standby := primary.NewStandby()
	f := openAt(t, testenv.NodeURL(standby.Addr+","+primary.Addr))
	f.awaitWrites()
	f.want("the host that is tried first", f.connector.firstPlace(), 1)

	_, err := Open(t.Context(), testenv.NodeURL(standby.Addr), keyOf(1))
	f.want("whether a server refuses a standby", err != nil && strings.Contains(err.Error(), "only to a standby"), true)
	primary.Set("synchronous_commit", "remote_apply")
	f.awaitWrites()
	forBackup, err := OpenExisting(t.Context(), testenv.NodeURL(standby.Addr), keyOf(1))
	if err != nil {
		t.Fatalf("a backup cannot read a standby: %v", err)
	}
	forBackup.Close()

	// The old primary is fenced without a restart, so its connections stay open.
	primary.Set("default_transaction_read_only", "on")
	for f.ProbeWrite(t.Context(), now) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	f.want("the error of a read while no host takes writes", f.Ping(t.Context()), "<nil>")
	standby.Promote()
	f.awaitWrites()
}

func TestASilentConnectionIsGivenUpWithItsLocks(t *testing.T) {
	t.Parallel()
	for _, which := range []string{"all", "one"} {
		t.Run(which, func(t *testing.T) {
			t.Parallel()
			f, board, target := behindSwitchboard(t)
			f.relay()
			f.awaitWrites()
			err := f.Update(t.Context(), func(tx *Tx) error {
				err := tx.exec(`UPDATE chores SET started_at = 0 WHERE name = 'probe'`)
				if which == "all" {
					board.Silence()
					board.LeadTo(target)
				} else {
					board.SilenceSenderOf("never arrives")
				}
				return errors.Join(err, tx.PutBlob(Blob{Owner: "o", Name: "never arrives"}, nil))
			})
			// The transaction's own time limit would give another error.
			f.want("whether the connection was cut", errors.Is(err, net.ErrClosed) || errors.Is(err, pgconn.ErrConnClosed), true)
			f.awaitWrites()
		})
	}
}

func TestASlowQueryIsNotTakenForSilence(t *testing.T) {
	t.Parallel()
	f := openAt(t, testenv.Postgres(t))
	ask, _, err := f.connector.open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer ask.Close()
	if _, err := ask.Conn().Exec(t.Context(), `SELECT pg_advisory_lock(1)`); err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() {
		done <- f.Update(t.Context(), func(tx *Tx) error { return tx.exec(`SELECT pg_advisory_xact_lock(1)`) })
	}()
	for len(f.connector.wires.matching((*wire).stalled)) == 0 {
		time.Sleep(50 * time.Millisecond)
	}
	_, err = f.connector.wires.cutStalled(t.Context(), ask.Conn(), f.connector.wires.matching((*wire).stalled))
	f.want("the error of the question", err, "<nil>")
	ask.Close()
	f.want("the error of the transaction that waited for a lock", <-done, "<nil>")
}

func TestACommitThatGoesUnansweredIsNotRepeated(t *testing.T) {
	t.Parallel()
	f, board, _ := behindSwitchboard(t)
	board.LoseCommitOf("INSERT INTO blobs")
	tries := 0
	err := f.Update(t.Context(), func(tx *Tx) error {
		tries++
		return tx.PutBlob(Blob{Owner: "o", Name: "n"}, []byte("made"))
	})
	f.want("whether the outcome is unknown", errors.Is(err, ErrCommitUnknown), true)
	f.want("the tries", tries, 1)
	f.want("the blob", string(get(f, func(tx *Tx) ([]byte, error) {
		return tx.Blob(Blob{Owner: "o", Name: "n"})
	})), "made")
}

func TestOnlyAContestedKeyIsTriedAgain(t *testing.T) {
	t.Parallel()
	f := openAt(t, testenv.Postgres(t))
	for _, name := range contested {
		f.want("the unique indexes named "+name, get(f, func(tx *Tx) ([]string, error) {
			return column[string](tx, `SELECT relname::text FROM pg_class JOIN pg_index ON indexrelid = oid
				WHERE indisunique AND relname = $1`, name)
		}), "["+name+"]")
	}
	f.awaitWrites()
	tries := 0
	err := f.Update(t.Context(), func(tx *Tx) error {
		tries++
		return tx.exec(`INSERT INTO chores (name, started_at) VALUES ($1, 0)`, "probe")
	})
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	f.want("whether the key was refused", refused && refusal.Code == uniqueViolation, true)
	f.want("the tries of a key that is not contested", tries, 1)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tries = 0
	err = f.Update(ctx, func(tx *Tx) error {
		tries++
		if tries == 2 {
			cancel()
		}
		return tx.exec(`INSERT INTO encryption_key (singleton, key_id) VALUES (1, $1)`, "other")
	})
	f.want("the error", err, context.Canceled)
	f.want("the tries of a contested key", tries, 2)
}

func TestThePlannersSwitchesLastOnlyForWritesAndTheQueue(t *testing.T) {
	t.Parallel()
	f := openAt(t, testenv.Postgres(t))
	f.writer.SetMaxOpenConns(1)
	f.do(func(tx *Tx) error { return tx.exec(`ANALYZE jobs, blobs`) })
	scans := func(within func(context.Context, func(*Tx) error) error, query string) bool {
		var plan []string
		err := within(t.Context(), func(tx *Tx) (err error) {
			plan, err = column[string](tx, `EXPLAIN `+query)
			return err
		})
		f.want("the error", err, "<nil>")
		return strings.Contains(strings.Join(plan, "\n"), "Seq Scan")
	}
	const job, blob = `SELECT * FROM jobs WHERE id = 'a'`, `SELECT * FROM blobs WHERE owner_id = 'a'`
	f.want("whether a write scans", scans(f.Update, blob), false)
	f.want("whether a view scans the queue", scans(f.View, job), false)
	f.want("whether a glance scans the queue", scans(f.ReadCommitted, job), false)
	f.want("whether a later read scans another empty table", scans(f.ReadCommitted, blob), true)
}
