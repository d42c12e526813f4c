//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"furrow/internal/sleep"
)

// service keeps a program running, as an init system would.
type service struct {
	// busy is held by the fault that is at work on the service.
	busy sync.Mutex

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
	stopped bool
	starts  int
}

// supervise starts the program, and again whenever it ends and is not stopped.
func (c *cluster) supervise(s *service, name string, command func() *exec.Cmd) error {
	log, err := os.OpenFile(c.path("logs", name+".log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	c.running.Go(func() {
		defer log.Close()
		for ; c.alive.Err() == nil; sleep.For(c.alive, 100*time.Millisecond) {
			cmd := command()
			cmd.Stdout = log
			cmd.Stderr = log
			if exited := s.start(c.alive, cmd); exited != nil {
				fmt.Fprintln(log, "ended:", cmd.Wait())
				close(exited)
				sleep.For(c.alive, 200*time.Millisecond)
			}
		}
	})
	return nil
}

func (s *service) start(ctx context.Context, cmd *exec.Cmd) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || ctx.Err() != nil {
		return nil
	}
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(cmd.Stderr, err)
		return nil
	}
	s.process = cmd.Process
	s.exited = make(chan struct{})
	s.starts = s.starts + 1
	return s.exited
}

// halt signals the program, which then stays down until resume. The channel is closed when it has ended.
func (s *service) halt(signal syscall.Signal) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	if s.process == nil {
		s.exited = make(chan struct{})
		close(s.exited)
	} else {
		_ = s.process.Signal(signal) // It may have ended already.
	}
	return s.exited
}

func (s *service) resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = false
}

func (s *service) restarted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.starts > 1
}

// role is what a process is to a run.
type role string

const (
	runner   role = "runner"
	engine   role = "engine"
	provider role = "provider"
)

// descendant is a process that this program started, or that one of those did.
type descendant struct {
	pid  int
	role role
	// machine is the name of the worker that it comes from, and dir its working directory.
	machine, dir string
}

// descendants is the only way in which chaos finds a process to signal, apart from starting it.
func descendants(keep func(descendant) bool) (found []descendant) {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // Any process may end while it is read.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		stat, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "stat"))
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); err == nil && len(fields) > 1 &&
			fields[0] != "Z" {
			parent, _ := strconv.Atoi(fields[1])
			children[parent] = append(children[parent], pid)
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if d := describe(queue[0]); keep(d) {
			found = append(found, d)
		}
	}
	return found
}

func describe(pid int) descendant {
	d, at := descendant{pid: pid}, "/proc/"+strconv.Itoa(pid)
	words := func(name string) []string {
		text, _ := os.ReadFile(at + "/" + name)
		return strings.Split(string(text), "\x00")
	}
	d.dir, _ = os.Readlink(at + "/cwd")
	for _, entry := range words("environ") {
		if name, ok := strings.CutPrefix(entry, machineVariable+"="); ok {
			d.machine = name
		}
	}
	switch args := words("cmdline"); {
	case strings.Contains(args[0], "terraform-provider-"):
		d.role = provider
	case slices.Contains(engines, filepath.Base(args[0])):
		d.role = engine
	case len(args) > 2 && args[1] == "runner":
		// A runner is in its job's place by way of its spool.
		d.role = runner
		d.dir = workspaceOfSpool(args[2])
	}
	return d
}

// kill ends the descendants that match, and reports whether there were any.
func kill(match func(descendant) bool) bool {
	found := descendants(match)
	for _, d := range found {
		_ = syscall.Kill(d.pid, syscall.SIGKILL) // It may have ended already.
	}
	return len(found) > 0
}

// killAll is kill, until none is left: one may have been starting another.
func killAll(match func(descendant) bool) {
	for kill(match) {
		time.Sleep(20 * time.Millisecond)
	}
}
