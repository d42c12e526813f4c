package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// maxConnections is the size of a server's pool on PostgreSQL. Relay has one more.
	maxConnections = 16
	// connectionLifetime makes the pool follow a name that has moved, even while the old host still takes writes.
	connectionLifetime = 5 * time.Minute
	// connectTimeout is for each host, unless the URL has connect_timeout.
	connectTimeout = 5 * time.Second
)

// openPostgres opens a pool that follows the primary. While no host takes writes, it uses one that lastResort accepts.
func openPostgres(ctx context.Context, address string, lastResort pgconn.ValidateConnectFunc) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("the database URL cannot be read; write it as postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	c := &connector{config: config}
	if !strings.Contains(address, "target_session_attrs=") && os.Getenv("PGTARGETSESSIONATTRS") == "" {
		c.lastResort = lastResort
	}
	db := sql.OpenDB(c)
	// A new connection costs a process and the planning of every query, so none is closed between bursts.
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	db.SetConnMaxLifetime(connectionLifetime)
	if err := db.PingContext(ctx); err != nil {
		db.Close()
		return nil, explainConnect(config, err)
	}
	return &Store{writer: db, reader: db, postgres: true, connector: c}, nil
}

// explainConnect gives the cause once, where the driver lists every address and TLS mode that it tried.
func explainConnect(config *pgx.ConnConfig, err error) error {
	where := "PostgreSQL at " + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	network, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, pgconn.ErrStandbyConnection):
		return fmt.Errorf("%s leads only to a standby; promote it, or name the primary in FURROW_DATABASE", where)
	case refused && refusal.Code == "3D000":
		return fmt.Errorf("%s has no database %q; create it, or correct the URL in FURROW_DATABASE", where, config.Database)
	case refused && strings.HasPrefix(refusal.Code, "28"):
		return fmt.Errorf("%s refused the sign-in: %s; check the user, the password and sslmode in FURROW_DATABASE",
			where, refusal.Message)
	case refused:
		return fmt.Errorf("%s refused the connection: %s", where, refusal.Message)
	case unreachable && network.Op == "dial":
		return fmt.Errorf("%s cannot be reached: %w; start it, or correct the URL in FURROW_DATABASE", where, network.Err)
	}
	return fmt.Errorf("open the database: %w", err)
}

// keepAlive makes the database give up a server that has vanished within half a minute.
// Otherwise a server whose machine dies would keep its row locks for two hours.
const keepAlive = `SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`

// limitUnanswered does the same while an answer is on its way. It lasts only for a transaction that writes,
// since it would also end a backup that is slow to read.
const limitUnanswered = `set_config('tcp_user_timeout', '25s', TRUE)`
