package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// preferIndexes is for the plans that a connection keeps. The queue is nearly empty whenever it is analysed,
// so they would read all of it, with every row that has died since, and so too when it is long.
// Before PostgreSQL 18, a query that has no index to use would then seem worth compiling.
// A count of the whole fleet gets one core, so that it delays no other query.
const preferIndexes = `SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0`

// maxConnections is the size of a server's pool on PostgreSQL. Relay has one more.
const maxConnections = 16

func openPostgres(ctx context.Context, address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("the database URL cannot be read; write it as postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	noticeDeaths(config)
	onConnect := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, keepAlive+`;`+preferIndexes)
		return err
	})
	db := sql.OpenDB(pipelineConnector{stdlib.GetConnector(*config, onConnect)})
	// A new connection costs a process and the planning of every query, so none is closed between bursts.
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := db.PingContext(ctx); err != nil {
		db.Close()
		return nil, explainConnect(config, err)
	}
	return &Store{writer: db, reader: db, postgres: true, config: config}, nil
}

// explainConnect gives the cause once, where the driver lists every address and TLS mode that it tried.
func explainConnect(config *pgx.ConnConfig, err error) error {
	where := "PostgreSQL at " + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	network, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case refused && refusal.Code == "3D000":
		return fmt.Errorf("%s has no database %q; create it, or correct the URL in FURROW_DATABASE", where, config.Database)
	case refused && strings.HasPrefix(refusal.Code, "28"):
		return fmt.Errorf("%s refused the sign-in: %s; check the user, the password and sslmode in FURROW_DATABASE", where, refusal.Message)
	case refused:
		return fmt.Errorf("%s refused the connection: %s", where, refusal.Message)
	case unreachable && network.Op == "dial":
		return fmt.Errorf("%s cannot be reached: %w; start it, or correct the URL in FURROW_DATABASE", where, network.Err)
	}
	return fmt.Errorf("open the database: %w", err)
}

// noticeDeaths makes both ends of each connection give up a peer that has vanished within half a
// minute. Otherwise a server whose machine dies would keep its row locks for two hours.
func noticeDeaths(config *pgx.ConnConfig) {
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}}
	config.DialFunc = dialer.DialContext
}

// keepAlive is the database's half of noticeDeaths.
const keepAlive = `SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`
