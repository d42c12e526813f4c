package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"furrow/internal/disk"
	"furrow/internal/worker/spool"
)

// Record is the directory that holds the identity and the unmasked output of one engine process.
type Record string

const (
	lockFile      = "lock"
	pidFile       = "pid"
	outputFile    = "output"
	stdoutFile    = "stdout"
	interruptFile = "interrupted"
)

func (r Record) path(name string) string { return filepath.Join(string(r), name) }

// create makes the record, and returns the lock that the engine is to hold.
func (r Record) create() (*os.File, error) {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	return spool.TryLock(r.path(lockFile))
}

// Stdout returns what a command with Capture printed.
func (r Record) Stdout() ([]byte, error) {
	printed, err := os.ReadFile(r.path(stdoutFile))
	if err != nil || len(printed) > 0 {
		return printed, err
	}
	// Not every file system honours ReserveStdout.
	if err := disk.Require(string(r), stdoutRoom); err != nil {
		return nil, fmt.Errorf("the engine's output may have been lost: %w", err)
	}
	return printed, nil
}

// LastOutput returns when the engine last printed anything, or else when it started.
func (r Record) LastOutput() (time.Time, error) {
	info, err := os.Stat(r.path(outputFile))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Replay passes on each line of output of an engine that has ended.
func (r Record) Replay(line func([]byte)) {
	output := tail{path: r.path(outputFile), line: line}
	defer output.close()
	output.finish()
}

func (r Record) writePID(pid int) error {
	born, _ := inspect(pid)
	return os.WriteFile(r.path(pidFile), fmt.Appendf(nil, "%d %s\n", pid, born), 0o600)
}

// PID returns the engine's process ID, or 0 if none was recorded.
func (r Record) PID() int {
	pid, _ := r.identity()
	return pid
}

func (r Record) identity() (pid int, born string) {
	data, _ := os.ReadFile(r.path(pidFile))
	_, _ = fmt.Sscan(string(data), &pid, &born) // What is missing stays zero.
	return pid, born
}

func (r Record) interrupted() bool {
	_, err := os.Stat(r.path(interruptFile))
	return err == nil
}

// firstInterrupt is true only once, whichever process asks.
func (r Record) firstInterrupt() bool {
	f, err := os.OpenFile(r.path(interruptFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		f.Close()
	}
	return !errors.Is(err, fs.ErrExist)
}

// Alive reports whether the engine still runs. Its lock rules out a process ID that has been reused,
// and its process ID rules out a daemon that a provisioner left holding the lock.
func (r Record) Alive() bool {
	lock, err := spool.TryLock(r.path(lockFile))
	if err == nil {
		lock.Close()
	}
	if !errors.Is(err, spool.ErrLocked) {
		return false
	}
	pid, born := r.identity()
	if pid == 0 {
		return true
	}
	now, running := inspect(pid)
	return running && now == born
}

// inspect returns when a process began, where the system tells, and whether it is running.
func inspect(pid int) (born string, running bool) {
	const stateField, startField = 0, 19 // counted from after the program's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startField {
		return "", syscall.Kill(pid, 0) == nil
	}
	// In a container with no init, nobody collects an orphan that has ended.
	return fields[startField], fields[stateField] != "Z"
}

// Adopt watches an engine whose parent has died, until it ends. w is given its output from the first
// line, even if it has ended already. If ctx ends first, the engine is left running.
func (r Record) Adopt(ctx context.Context, w Watch) error {
	pid := r.PID()
	if !r.Alive() {
		pid = 0
	}
	done := make(chan struct{})
	go func() {
		for ; r.Alive(); time.Sleep(Interval) {
			if ctx.Err() != nil {
				return
			}
		}
		close(done)
	}()
	r.supervise(pid, done, ctx.Done(), w)
	return ctx.Err()
}
