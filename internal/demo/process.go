//go:build unix

package demo

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// demoSettings are the FURROW_* variables that the demo's server inherits. Any other
// could point it at a real database or address.
var demoSettings = regexp.MustCompile(
	`^FURROW_(OFFLINE|WORKERS|LOG_LEVEL|TOFU_MIRROR|TERRAFORM_MIRROR|RELEASE_KEY|NO_SANDBOX|SANDBOX_ALLOW|SANDBOX_READ)=`,
)

func demoEnviron(environ []string, aws bool) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return strings.HasPrefix(entry, "FURROW_") && !demoSettings.MatchString(entry) ||
			aws && strings.HasPrefix(entry, "AWS_")
	})
}

// startServer prefers the usual port. Only the server can tell whether that is free, since another
// demo may take it at any moment.
func (d *demo) startServer(ctx context.Context) error {
	err := d.startServerAt(ctx, cli.DefaultAddress)
	if err != nil && d.server != nil && d.server.gone() {
		return d.startServerAt(ctx, "127.0.0.1:0")
	}
	return err
}

func (d *demo) startServerAt(ctx context.Context, listen string) error {
	furrow, err := os.Executable()
	if err != nil {
		return err
	}
	d.server, err = d.start(
		"server", furrow, "server", "--data", d.path("data"), "--work-root", d.path("work"), "--listen", listen,
	)
	if err != nil {
		return err
	}
	var exports map[string]string
	err = d.server.awaitReady(ctx, func() bool {
		text, _ := os.ReadFile(d.path("data", "env")) // It appears once the server listens.
		exports = console.ParseExports(string(text))
		return exports["FURROW_URL"] != "" && exports["FURROW_TOKEN"] != ""
	})
	if err != nil {
		return err
	}
	d.client = &protocol.Client{
		URL:          exports["FURROW_URL"],
		Token:        exports["FURROW_TOKEN"],
		Organization: exports["FURROW_ORGANIZATION"],
	}
	return d.writeEnvFile()
}

// freeAddress returns address, with its port chosen if that is 0, unless it is in use.
func freeAddress(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", fmt.Errorf("find a free port: %w", err)
	}
	return listener.Addr().String(), listener.Close()
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

// demoChild is a program that the demo has started.
type demoChild struct {
	name, log string
	process   *os.Process
	exited    chan struct{}
}

func (d *demo) start(name, program string, args ...string) (*demoChild, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = d.env
	return d.supervise(name, cmd)
}

// supervise starts a command as a child, with a log in the demo's directory.
func (d *demo) supervise(name string, cmd *exec.Cmd) (*demoChild, error) {
	log, err := os.Create(d.path(name + ".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a group of its own it does not get the terminal's Ctrl-C, and so is still there for the destroy.
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the %s: %w", name, err)
	}
	child := &demoChild{name: name, log: log.Name(), process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The log says more than the status would.
		close(child.exited)
	}()
	return child, nil
}

func (c *demoChild) gone() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// failure reports that the child has ended by itself, with the end of its log.
func (c *demoChild) failure() error {
	const tail = 2000
	log, _ := os.ReadFile(c.log)
	return fault.New(fault.Conflict, "the demo's %s has stopped:\n%s",
		c.name, bytes.TrimSpace(log[max(len(log)-tail, 0):]))
}

// demoChildLimit is how long a child may take to start, or to stop.
const demoChildLimit = 2 * time.Minute

func (c *demoChild) awaitReady(ctx context.Context, ready func() bool) error {
	limit := time.After(demoChildLimit)
	for !ready() {
		select {
		case <-c.exited:
			return c.failure()
		case <-limit:
			return fault.New(fault.Conflict, "the demo's %s did not start within %s",
				c.name, console.ShortDuration(demoChildLimit))
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

// stop ends the child, if it was started.
func (c *demoChild) stop() {
	if c == nil {
		return
	}
	// Both calls fail only if it has already ended.
	_ = c.process.Signal(syscall.SIGTERM)
	select {
	case <-c.exited:
	case <-time.After(demoChildLimit):
		_ = c.process.Kill()
		<-c.exited
	}
}
