//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"furrow/internal/sleep"
	"furrow/internal/worker/spool"
)

const (
	// machineVariable names a process's machine. Runs inherit the variables that begin with LC_.
	// It must not be the disk's path: sandboxes would take in the ballast, whose room is then not freed while one of
	// them lasts.
	machineVariable = "LC_CHAOS_MACHINE"
	enterCommand    = "enter-machine"
	diskOptions     = "size=128m,mode=0700"
)

// machine is a worker with its disk, and its links to the servers.
type machine struct {
	service
	disk, workRoot string
	// mounted says that disk is a tmpfs, and holds a work root of the machine's own.
	mounted bool
	network weather
}

func (m *machine) name() string { return filepath.Base(m.disk) }

func (m *machine) owns(d descendant) bool { return d.machine == m.name() }

// command starts the worker. Every machine has its work root at the same path, as real ones do.
func (m *machine) command(furrow string, env []string) *exec.Cmd {
	cmd := exec.Command(
		furrow, "worker", "--data", filepath.Join(m.disk, "data"), "--work-root", m.workRoot, "--worker-name",
		m.name(),
	)
	if m.mounted {
		cmd = exec.Command("/proc/self/exe", append([]string{enterCommand, m.disk, m.workRoot}, cmd.Args...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	}
	cmd.Env = append([]string{machineVariable + "=" + m.name()}, env...)
	return cmd
}

// enterMachine puts the disk's own work root in place, and becomes the worker.
func enterMachine(disk, workRoot string, argv []string) error {
	own := filepath.Join(disk, "work")
	if err := errors.Join(os.MkdirAll(own, 0o700), syscall.Mount(own, workRoot, "", syscall.MS_BIND, "")); err != nil {
		return err
	}
	err := syscall.Exec(argv[0], argv, os.Environ()) // Exec returns only if it fails.
	return fmt.Errorf("execute %s: %w", argv[0], err)
}

// spools returns the jobs on the machine's disk.
func (m *machine) spools() []string {
	dirs, _ := filepath.Glob(filepath.Join(m.disk, "data", "spool", "*")) // The pattern is sound.
	return dirs
}

func workspaceOfSpool(dir string) string {
	if s, err := spool.Open(dir); err == nil && s.Job.Run != nil {
		return s.Job.Run.WorkspaceID
	}
	return ""
}

// powerOff kills all that runs on the machine.
func (m *machine) powerOff() {
	exited := m.halt(syscall.SIGKILL)
	killAll(m.owns)
	<-exited
}

// wipe empties the disk of a machine that is off.
func (m *machine) wipe() error {
	doomed := []string{filepath.Join(m.disk, "data"), filepath.Join(m.disk, "work")}
	// Without mounts the machines share a work root, where each directory's lock names its spool.
	locks, err := filepath.Glob(filepath.Join(m.workRoot, "*.lock"))
	for _, lock := range locks {
		if owner, _ := os.ReadFile(lock); strings.HasPrefix(string(owner), m.disk+"/") {
			doomed = append(doomed, strings.TrimSuffix(lock, ".lock"), lock)
		}
	}
	for _, path := range doomed {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// fill makes every write on the machine fail, until the returned function has kept that up for a time.
func (m *machine) fill() (keep func(context.Context, time.Duration) error, err error) {
	if !m.mounted {
		m.limitFiles(0)
		return func(ctx context.Context, d time.Duration) error {
			sleep.For(ctx, d)
			for m.limitFiles(unix.RLIM_INFINITY) {
				continue // A child may have been born with the old limit.
			}
			return nil
		}, nil
	}
	ballast, err := os.Create(filepath.Join(m.disk, "ballast"))
	if err != nil {
		return nil, err
	}
	topUp := func() {
		for block := make([]byte, 1<<20); err == nil; {
			_, err = ballast.Write(block)
		}
		if errors.Is(err, syscall.ENOSPC) {
			err = nil
		}
	}
	topUp()
	return func(ctx context.Context, d time.Duration) error {
		// What a run frees is taken again, but not at once.
		for end := time.Now().Add(d); time.Now().Before(end) && sleep.For(ctx, 50*time.Millisecond); {
			topUp()
		}
		return errors.Join(err, ballast.Close(), os.Remove(ballast.Name()))
	}, err
}

// limitFiles sets how large the machine's processes may make a file, and reports whether that changed anything.
func (m *machine) limitFiles(size uint64) (changed bool) {
	for _, d := range descendants(m.owns) {
		var old unix.Rlimit
		if unix.Prlimit(d.pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, &old) == nil &&
			old.Cur != size {
			changed = true
		}
	}
	return changed
}
