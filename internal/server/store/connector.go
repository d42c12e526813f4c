package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// readOnlyLifetime is how long a connection that cannot write is used, before the primary is sought again.
const readOnlyLifetime = time.Second

// connector opens connections to whichever of a URL's hosts is the primary.
type connector struct {
	config *pgx.ConnConfig
	// lastResort judges the hosts if none takes writes. It is nil if the URL says itself which hosts will do.
	lastResort pgconn.ValidateConnectFunc
	wires      wires

	mu sync.Mutex
	// first counts the places in the URL before the one that is tried first.
	first int
}

// anyHost accepts a standby too.
func anyHost(context.Context, *pgconn.PgConn) error { return nil }

// Connect opens a connection for the pool.
func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, w, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.ConnectTimeout)
	defer cancel()
	inner := conn.Conn().PgConn()
	results, err := inner.Exec(ctx, `SELECT pg_backend_pid(); `+keepAlive).ReadAll()
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("set up the connection: %w", err)
	}
	// A pooler makes up the ID that it announces.
	if string(results[0].Rows[0][0]) == strconv.FormatUint(uint64(inner.PID()), 10) {
		w.process.Store(inner.PID())
	}
	return &pipeline{Conn: conn, wire: w}, nil
}

// Driver is part of driver.Connector.
func (c *connector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (c *connector) open(ctx context.Context) (*stdlib.Conn, *wire, error) {
	if c.lastResort == nil {
		return c.openFirst(ctx, c.config.ValidateConnect)
	}
	conn, w, err := c.openFirst(ctx, pgconn.ValidateConnectTargetSessionAttrsReadWrite)
	if !errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return conn, w, err
	}
	// State can still be pulled from a database that is read-only, as one is whose disk has filled.
	conn, w, err = c.openFirst(ctx, c.lastResort)
	if err == nil {
		w.readOnlySince = time.Now()
	}
	return conn, w, err
}

// openFirst connects to the first host that passes. It starts at the last that did, so that a host which has
// gone silent does not cost every new connection its whole time limit.
func (c *connector) openFirst(ctx context.Context, validate pgconn.ValidateConnectFunc) (*stdlib.Conn, *wire, error) {
	config := *c.config
	places := c.places()
	first := c.firstPlace()
	ordered := slices.Concat(places[first:], places[:first])
	config.Host = ordered[0].Host
	config.Port = ordered[0].Port
	config.TLSConfig = ordered[0].TLSConfig
	config.Fallbacks = ordered[1:]
	config.ValidateConnect = validate
	hosts := map[string]string{}
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		addresses, err := c.config.LookupFunc(ctx, host)
		if err != nil {
			return nil, fmt.Errorf("look up %s: %w", host, err)
		}
		for _, address := range addresses {
			hosts[address] = host
		}
		return addresses, nil
	}
	config.DialFunc = c.wires.dial
	opened, err := stdlib.GetConnector(config).Connect(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("connect: %w", err)
	}
	conn := opened.(*stdlib.Conn)
	w := wireOf(conn.Conn())
	ip, port, _ := net.SplitHostPort(w.address) // A Unix socket has neither, and cannot go silent.
	c.startAt(slices.IndexFunc(places, func(place *pgconn.FallbackConfig) bool {
		return place.Host == hosts[ip] && strconv.Itoa(int(place.Port)) == port
	}))
	c.wires.add(w)
	return conn, w, nil
}

// places lists the URL's hosts, each once for every TLS mode that is to be tried.
func (c *connector) places() []*pgconn.FallbackConfig {
	head := &pgconn.FallbackConfig{Host: c.config.Host, Port: c.config.Port, TLSConfig: c.config.TLSConfig}
	return append([]*pgconn.FallbackConfig{head}, c.config.Fallbacks...)
}

func (c *connector) firstPlace() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first
}

func (c *connector) startAt(place int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.first = max(place, 0)
}

// tryNextHost puts the host that is tried first at the end.
func (c *connector) tryNextHost() {
	places := c.places()
	first := c.firstPlace()
	next := first
	for next < len(places) && places[next].Host == places[first].Host && places[next].Port == places[first].Port {
		next++
	}
	c.startAt(next % len(places))
}
