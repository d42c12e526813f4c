package store

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// wire is the socket of a connection to PostgreSQL. Unlike the connection, it may be closed while it is in use.
type wire struct {
	net.Conn
	all     *wires
	address string
	// mark is an advisory lock that each of its writing transactions holds. It tells their process from all others,
	// behind a pooler too.
	mark int32
	// readOnlySince is zero unless it was opened for want of a host that takes writes.
	readOnlySince time.Time
	// process is the ID of the database's process at the other end. Behind a pooler there is none, and it is 0.
	process         atomic.Uint32
	heardAt, sentAt atomic.Pointer[time.Time]
	// awaiting is set while a transaction's statements are unanswered, and sending while they are being written.
	awaiting, sending atomic.Bool
	retired           atomic.Bool
}

func wireOf(conn *pgx.Conn) *wire {
	socket := conn.PgConn().Conn()
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	return socket.(*wire)
}

func (w *wire) Read(into []byte) (int, error) {
	n, err := w.Conn.Read(into)
	if n > 0 {
		w.heardAt.Store(new(time.Now()))
	}
	return n, err
}

func (w *wire) Write(data []byte) (int, error) {
	w.sending.Store(true)
	defer w.sending.Store(false)
	n, err := w.Conn.Write(data)
	w.sentAt.Store(new(time.Now()))
	return n, err
}

func (w *wire) Close() error {
	w.all.remove(w)
	return w.Conn.Close()
}

func (w *wire) readOnly() bool { return !w.readOnlySince.IsZero() }

// usable reports whether another transaction may begin on it.
func (w *wire) usable() bool {
	expired := w.readOnly() && time.Since(w.readOnlySince) > readOnlyLifetime
	return !expired && !w.retired.Load()
}

// wires are a store's open sockets.
type wires struct {
	mu   sync.Mutex
	open map[*wire]bool
	// abandoned are the marks of those that were cut, whose transactions the database may still hold open.
	abandoned []int32
}

// dial has the kernel give up a peer that has vanished. It sends no keep-alive while data is unacknowledged,
// so that case needs a limit of its own.
func (ws *wires) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 4 * time.Second, Interval: 2 * time.Second, Count: 2},
		Control:         limitUnacknowledged,
	}
	socket, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, fmt.Errorf("open a socket: %w", err)
	}
	w := &wire{Conn: socket, all: ws, address: address, mark: rand.Int32()}
	w.heardAt.Store(new(time.Now()))
	w.sentAt.Store(new(time.Now()))
	return w, nil
}

func (ws *wires) add(w *wire) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.open == nil {
		ws.open = map[*wire]bool{}
	}
	ws.open[w] = true
}

func (ws *wires) remove(w *wire) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.open, w)
}

// retire lets each connection finish its transaction, and begin no other.
func (ws *wires) retire() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.open {
		w.retired.Store(true)
	}
}

func (ws *wires) matching(wanted func(*wire) bool) []*wire {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var found []*wire
	for w := range ws.open {
		if wanted(w) {
			found = append(found, w)
		}
	}
	return found
}

// cutSilent cuts those on which nothing has come since a time.
func (ws *wires) cutSilent(since time.Time) {
	for _, w := range ws.matching(func(w *wire) bool { return w.heardAt.Load().Before(since) }) {
		ws.cut(w)
	}
}

// cut closes a wire, which fails whatever waits on it.
func (ws *wires) cut(w *wire) {
	const maxAbandoned = 1000
	w.retired.Store(true)
	w.Close()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if len(ws.abandoned) < maxAbandoned {
		ws.abandoned = append(ws.abandoned, w.mark)
	}
}

// markClass is the first half of every mark's key. It spells "furr".
const markClass = "1718973042"

// endAbandoned ends the transactions of the wires that were cut. If only the way to the database had failed,
// they still hold their locks.
func (ws *wires) endAbandoned(ctx context.Context, conn *pgx.Conn) error {
	ws.mu.Lock()
	marks := ws.abandoned
	ws.abandoned = nil
	ws.mu.Unlock()
	if len(marks) == 0 {
		return nil
	}
	_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND objsubid = 2 AND classid = `+markClass+` AND objid::bigint = ANY ($1)
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, marks)
	if err != nil {
		return fmt.Errorf("end the transactions of lost connections: %w", err)
	}
	return nil
}
