// Package store keeps everything that the server knows, in SQLite or PostgreSQL, with one set of queries.
//
// A row is the few columns that queries need, and a sealed JSON body. A transaction that changes
// anything of a workspace first locks the workspace's row, so its runs, jobs and state versions
// change one at a time.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	_ "modernc.org/sqlite" // The driver.

	"furrow/internal/server/seal"
	"furrow/internal/sleep"
)

// Store is an open database.
type Store struct {
	// SQLite has one writer, so its transactions queue for a pool of one connection.
	writer, reader *sql.DB
	// statements is empty on PostgreSQL.
	statements   map[*sql.DB]*statements
	postgres     bool
	ring         *seal.Ring
	key          atomic.Pointer[seal.Key]
	fingerprints seal.DigestKey
	hub          hub
	listings     listingCache
	// connector and outgoing are for Relay.
	connector *connector
	outgoing  outgoing
}

// IsPostgres reports whether a database address is a PostgreSQL URL rather than a file's path.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Open opens a PostgreSQL URL or an SQLite file, and brings its schema up to date.
func Open(ctx context.Context, address string, loadKeys KeyLoader) (*Store, error) {
	s, err := connect(ctx, address)
	if err != nil {
		return nil, err
	}
	err = s.migrateTo(ctx, latest)
	if err == nil {
		err = s.adoptKeys(ctx, loadKeys)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// OpenExisting is Open for a database that a server of this version has set up. It creates and migrates nothing.
func OpenExisting(ctx context.Context, address string, loadKeys KeyLoader) (*Store, error) {
	if _, err := os.Stat(address); err != nil && !IsPostgres(address) {
		return nil, fmt.Errorf(
			"%w; name the server's data directory with --data, and its PostgreSQL URL, if any, with FURROW_DATABASE",
			err,
		)
	}
	// A backup may be taken from a standby.
	s, err := connectOr(ctx, address, anyHost)
	if err != nil {
		return nil, err
	}
	err = s.View(ctx, (*Tx).mustBeCurrent)
	if err == nil {
		err = s.adoptKeys(ctx, loadKeys)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// connect never uses a standby, which may lag by any time, and would pass off an old state as the current one.
func connect(ctx context.Context, address string) (*Store, error) {
	return connectOr(ctx, address, pgconn.ValidateConnectTargetSessionAttrsPrimary)
}

func connectOr(ctx context.Context, address string, lastResort pgconn.ValidateConnectFunc) (*Store, error) {
	if IsPostgres(address) {
		return openPostgres(ctx, address, lastResort)
	}
	return openSQLite(address)
}

func openSQLite(path string) (*Store, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	file.Close()
	// synchronous=FULL: a state version that was acknowledged must survive a power cut.
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() +
		"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=foreign_keys(ON)&_pragma=journal_size_limit(67108864)"
	s := &Store{}
	s.writer, err = sql.Open("sqlite", dsn+"&_txlock=immediate")
	if err != nil {
		return nil, fmt.Errorf("open the database for writing: %w", err)
	}
	s.reader, err = sql.Open("sqlite", dsn+"&_pragma=query_only(ON)")
	if err != nil {
		return nil, fmt.Errorf("open the database for reading: %w", err)
	}
	s.statements = map[*sql.DB]*statements{s.writer: newStatements(s.writer), s.reader: newStatements(s.reader)}
	s.writer.SetMaxOpenConns(1)
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)
	s.reader.SetConnMaxIdleTime(time.Minute)
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// ErrCommitUnknown means that the connection was lost during a commit, which may or may not have been made.
var ErrCommitUnknown = errors.New("the database was lost during a commit")

// Update runs fn in a transaction, and commits unless it fails. If another transaction gets in
// its way, fn is run again, so it must have no other effects. It is never run again after ErrCommitUnknown.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) error {
	const attempts = 20
	backoff := sleep.Backoff{First: 20 * time.Millisecond, Max: time.Second}
	for attempt := 1; ; attempt++ {
		err := s.transact(ctx, s.writer, beginWriting, fn)
		if attempt == attempts || !collided(err) {
			return err
		}
		// Changes spread both up and down the graph, so no order of locks avoids deadlocks.
		// Trying again at once would meet the same one.
		backoff.Wait(ctx)
	}
}

// View runs fn on one snapshot of the database.
func (s *Store) View(ctx context.Context, fn func(*Tx) error) error {
	return s.transact(ctx, s.reader, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`, fn)
}

// ReadCommitted is a cheaper View, for reads that need not be of one moment.
func (s *Store) ReadCommitted(ctx context.Context, fn func(*Tx) error) error {
	return s.transact(ctx, s.reader, "", fn)
}

func (s *Store) snapshotOptions() *sql.TxOptions {
	if s.postgres {
		return &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	return nil
}

// transact is told how to begin on PostgreSQL. On SQLite, the pool decides that.
func (s *Store) transact(ctx context.Context, db *sql.DB, begin string, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Transactions are short. Interrupting one would cost its connection, and gain nothing.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	inner, err := db.BeginTx(context.WithValue(ctx, pipelineKey{}, begin), nil)
	if err != nil {
		return failed("BEGIN", err)
	}
	defer func() { _ = inner.Rollback() }() // Harmless after a commit.
	// The transaction has the time limit. SQLite's driver starts a goroutine for each statement that has one.
	tx := &Tx{ctx: context.WithoutCancel(ctx), tx: inner, store: s, statements: s.statements[db]}
	if err := fn(tx); err != nil {
		return err
	}
	if err := inner.Commit(); err != nil {
		return failed("COMMIT", err)
	}
	for _, fn := range tx.after {
		fn()
	}
	s.hub.publish(tx.topics)
	s.outgoing.add(tx.topics)
	tx.statements.prepare(ctx, tx.unprepared)
	return nil
}
