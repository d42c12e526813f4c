//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/notroot"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

const (
	serverCount, machineCount = 3, 2
	leaseTime                 = 3 * time.Second
	poolName                  = "chaos"
	startTime                 = 3 * time.Minute
)

var engines = []string{"tofu", "terraform"}

// cluster is PostgreSQL, the servers and the workers, all on a loopback address of their own.
type cluster struct {
	dir, host string
	witness   func(state []byte)

	postgres        service
	postgresAddress string
	servers         []*server
	machines        []*machine
	mounted         bool
	client          *protocol.Client
	bucket          bucket
	// runEnv is what a worker needs to run the engines.
	runEnv []string

	alive     context.Context
	end       context.CancelFunc
	running   sync.WaitGroup
	listeners []net.Listener
}

// server is a furrow server, and its link to the database.
type server struct {
	service
	address string
	network weather
}

func (c *cluster) path(name ...string) string { return filepath.Join(c.dir, filepath.Join(name...)) }

func (c *cluster) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", c.host+":0")
	if err != nil {
		return nil, fmt.Errorf("open a port: %w", err)
	}
	c.listeners = append(c.listeners, listener)
	return listener, nil
}

// serve returns the URL of a handler.
func (c *cluster) serve(handler http.Handler) (string, error) {
	listener, err := c.listen()
	if err != nil {
		return "", err
	}
	go func() { _ = http.Serve(listener, handler) }() // It ends with its listener.
	return "http://" + listener.Addr().String(), nil
}

// address is that of a service. Its port is below those that the system hands out, so it stays free while the service
// is down.
func (c *cluster) address(n int) string { return fmt.Sprintf("%s:%d", c.host, 21000+n) }

func databaseURL(address string) string {
	return "postgres://furrow@" + address + "/postgres?sslmode=disable"
}

func (c *cluster) start(ctx context.Context, o options) error {
	c.alive, c.end = context.WithCancel(context.Background())
	key := make([]byte, 32)
	rand.Read(key)
	err := errors.Join(
		os.Mkdir(c.path("logs"), 0o700), os.Mkdir(c.path("work"), 0o700),
		os.WriteFile(c.path("key"), []byte(hex.EncodeToString(key)), 0o600),
	)
	if err := errors.Join(err, c.build(ctx, o.without)); err != nil {
		return err
	}
	probe, err := testenv.BuildProbe()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTime, errors.New("the cluster did not start"))
	defer cancel()
	c.runEnv = []string{
		"FURROW_GRACE=1s", "FURROW_OFFLINE=true", "CHECKPOINT_DISABLE=1",
		"PATH=" + testenv.BinDir() + ":/usr/bin:/bin", "HOME=" + c.path("home"), "TF_CLI_CONFIG_FILE=" + probe.Config,
	}
	if err := errors.Join(c.startPostgres(ctx), c.startBucket(ctx)); err != nil {
		return err
	}
	if err := c.startServers(ctx); err != nil {
		return err
	}
	return c.startMachines(ctx, o)
}

func (c *cluster) startPostgres(ctx context.Context) error {
	program := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(testenv.BinDir(), name), append(args, "-D", c.path("postgres"))...)
		cmd.SysProcAttr = notroot.Attributes()
		return cmd
	}
	if output, err := program(
		"initdb", "--no-sync", "--auth=trust", "--username=furrow", "--encoding=UTF8", "--locale=C",
	).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w; run `make tools`\n%s", err, output)
	}
	c.postgresAddress = c.address(0)
	host, port, _ := strings.Cut(c.postgresAddress, ":")
	// Only processes die here, never the kernel, so what was written survives without fsync.
	err := c.supervise(&c.postgres, "postgres", func() *exec.Cmd {
		return program("postgres", "-h", host, "-p", port, "-k", "", "-c", "fsync=off")
	})
	return errors.Join(err, c.awaitPostgres(ctx))
}

func (c *cluster) awaitPostgres(ctx context.Context) error {
	return await(ctx, func() bool {
		conn, err := pgx.Connect(ctx, databaseURL(c.postgresAddress))
		return err == nil && conn.Close(ctx) == nil
	})
}

// startServers starts them all at once, on the empty database.
func (c *cluster) startServers(ctx context.Context) error {
	for i := range serverCount {
		s, name := &server{address: c.address(1 + i)}, fmt.Sprintf("server-%d", 1+i)
		link, err := c.listen()
		if err != nil {
			return err
		}
		go tcpLink(&s.network, link, c.postgresAddress)
		c.servers = append(c.servers, s)
		err = c.supervise(&s.service, name, func() *exec.Cmd {
			cmd := exec.Command(c.path("furrow"), "server", "--data", c.path(name), "--listen", s.address, "--workers", "0",
				"--database", databaseURL(link.Addr().String()), "--key-file", c.path("key"), "--lease-time", leaseTime.String())
			cmd.Env = []string{"HOME=" + c.dir, "FURROW_OFFLINE=true"}
			return cmd
		})
		if err != nil {
			return err
		}
	}
	for _, s := range c.servers {
		if err := s.awaitReady(ctx); err != nil {
			return err
		}
		if s.restarted() {
			return errors.New("a server failed at its first start")
		}
	}
	token, err := adminToken(c.path("server-1"))
	c.client = &protocol.Client{
		URL:   "http://" + c.servers[0].address,
		Token: token,
		HTTP:  &http.Client{Transport: anyServer(c.servers), Timeout: time.Minute},
	}
	return err
}

func adminToken(dataDir string) (string, error) {
	env, err := os.ReadFile(filepath.Join(dataDir, "env"))
	token := regexp.MustCompile(`FURROW_TOKEN=\W?(\w+)`).FindSubmatch(env)
	if token == nil {
		return "", errors.Join(err, errors.New("the server's env file has no token"))
	}
	return string(token[1]), nil
}

func (s *server) ready() bool {
	client := http.Client{Timeout: 5 * time.Second}
	resp, err := client.Get("http://" + s.address + "/readyz")
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
}

func (s *server) awaitReady(ctx context.Context) error { return await(ctx, s.ready) }

func (c *cluster) startMachines(ctx context.Context, o options) error {
	if _, err := c.client.CreatePool(ctx, protocol.PoolChange{Name: new(poolName), AllWorkspaces: new(true)}); err != nil {
		return err
	}
	token, err := c.client.CreatePoolToken(ctx, poolName, protocol.PoolTokenRequest{})
	if err != nil {
		return err
	}
	for i := range machineCount {
		m := &machine{disk: c.path(fmt.Sprintf("worker-%d", 1+i)), workRoot: c.path("work")}
		if err := os.Mkdir(m.disk, 0o700); err != nil {
			return err
		}
		m.mounted = o.mount && syscall.Mount("tmpfs", m.disk, "tmpfs", 0, diskOptions) == nil
		c.machines = append(c.machines, m)
		c.mounted = m.mounted
		var links []string
		for _, s := range c.servers {
			link, err := c.serve(httpLink(&m.network, s.address, c.witness))
			if err != nil {
				return err
			}
			links = append(links, link)
		}
		// Either machine has room for most of the work, since the other is often down.
		slots := fmt.Sprint("FURROW_WORKERS=", max(3, o.workspaces*3/4))
		env := append([]string{"FURROW_URL=" + strings.Join(links, ","), "FURROW_TOKEN=" + token.Token, slots}, c.runEnv...)
		if err := c.supervise(&m.service, m.name(), func() *exec.Cmd {
			return m.command(c.path("furrow"), env)
		}); err != nil {
			return err
		}
	}
	return await(ctx, func() bool {
		workers, _ := c.client.Workers(ctx) // It is asked again.
		return len(workers) == machineCount
	})
}

// stop ends all that was started.
func (c *cluster) stop() {
	if c.end != nil {
		c.end()
	}
	// PostgreSQL frees its shared memory only if it is asked to stop.
	<-c.postgres.halt(syscall.SIGQUIT)
	for _, m := range c.machines {
		m.halt(syscall.SIGKILL)
	}
	for _, s := range c.servers {
		s.halt(syscall.SIGKILL)
	}
	killAll(func(descendant) bool { return true })
	c.running.Wait()
	for _, listener := range c.listeners {
		listener.Close()
	}
	for _, m := range c.machines {
		if m.mounted {
			_ = syscall.Unmount(m.disk, syscall.MNT_DETACH) // It ends with this process in any case.
		}
	}
}
