// Package engine drives one process of tofu or terraform.
//
// The process writes to files and leads its own process group, so it finishes its work even if
// whoever started it dies. Its Record lets another process take over.
package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"furrow/internal/worker/limit"
	"furrow/internal/worker/sandbox"
)

// Command is one call of an engine.
type Command struct {
	Path string
	Args []string
	Dir  string
	Env  []string
	// Capture keeps standard output apart, for Record.Stdout. Otherwise it is watched with standard error.
	Capture bool
	// Sandbox, if set, confines the engine.
	Sandbox *sandbox.Box
	// Group, if set, gets the engine and all that it starts.
	Group *limit.Group
	// Reattach, if set, returns the variable that points the engine at running providers. The engine
	// takes them for dead unless it can signal pid.
	Reattach func(pid int) string
}

// Watch says what to do while an engine runs. Any field may be left out.
type Watch struct {
	// Line is given each line of output in order, without its line break. It must not keep the slice.
	Line func(line []byte)
	// Thin reports whether the next line may be deleted from the output file once Line has had it.
	// The lines that isEvent accepts are always kept.
	Thin func() bool
	// Tick is called every Interval.
	Tick func()
	// Leisurely says that nobody is following the output, which is then read less often unless there is a Tick.
	Leisurely bool
	// Closing Interrupt sends one SIGINT. Closing Kill ends the whole process group.
	Interrupt, Kill <-chan struct{}
	// Grace is how long an interrupted engine has before it is killed. Zero means for ever.
	Grace time.Duration
}

// Interval is how often a running engine is looked at.
const Interval = 10 * time.Millisecond

// Exit is how an engine ended.
type Exit struct {
	// Code is -1 if Signal ended the process.
	Code   int
	Signal syscall.Signal
}

// Orderly reports whether the engine ended by its own decision, and so has saved what it could.
// A panic exits with 11, or with 2, which only `plan -detailed-exitcode` uses otherwise.
func (e Exit) Orderly() bool { return e.Code == 0 || e.Code == 1 }

func (e Exit) String() string {
	if e.Code < 0 {
		return fmt.Sprintf("was ended by signal %d (%s)", int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("exited with status %d", e.Code)
}

// Run runs the command to its end. An error means that it did not start.
func (r Record) Run(c Command, w Watch) (Exit, error) {
	cmd, release, err := r.start(c)
	if err != nil {
		return Exit{}, fmt.Errorf("start %s: %w", c.Path, err)
	}
	defer release()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // ProcessState has all that there is to know.
	}()
	pid := cmd.Process.Pid
	r.supervise(pid, done, nil, w)

	exit := Exit{Code: cmd.ProcessState.ExitCode()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Signal = status.Signal()
	}
	switch {
	case exit.Code < 0 || exit.Code > 2:
		// Providers and provisioners must not go on making changes that nobody records.
		signal(-pid, syscall.SIGKILL)
	case r.interrupted():
		// A terminal's Ctrl-C would have reached the provisioners' children too.
		signal(-pid, syscall.SIGINT)
	}
	return exit, nil
}

// start starts the engine. release follows its end.
func (r Record) start(c Command) (cmd *exec.Cmd, release func(), err error) {
	lock, err := r.create()
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	output, err := appendTo(r.path(outputFile))
	if err != nil {
		return nil, nil, err
	}
	defer output.Close()
	cmd = exec.Command(c.Path, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if c.Capture {
		stdout, err := appendTo(r.path(stdoutFile))
		if err != nil {
			return nil, nil, err
		}
		defer stdout.Close()
		cmd.Stdout = stdout
	}
	err = c.Group.StartEngine(cmd, func(cmd *exec.Cmd) (err error) {
		release, err = c.Sandbox.StartWatching(cmd, c.Reattach)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if err := r.writePID(cmd.Process.Pid); err != nil {
		// Without its recorded ID no other process could find the engine, so it is killed while it is still starting.
		signal(-cmd.Process.Pid, syscall.SIGKILL)
		release()
		return nil, nil, errors.Join(err, cmd.Wait())
	}
	return cmd, release, nil
}

func appendTo(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// supervise watches a process until done is closed, or until quit is, which leaves it running.
func (r Record) supervise(pid int, done, quit <-chan struct{}, w Watch) {
	output := tail{path: r.path(outputFile), line: w.Line, thin: w.Thin}
	defer output.close()
	interval := Interval
	if w.Leisurely && w.Tick == nil {
		interval *= 10
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var graceOver <-chan time.Time
	// behind is ready while output is waiting, so that a flood does not pile up on the disk.
	var behind <-chan time.Time
	read := func() {
		behind = nil
		if output.read() {
			behind = time.After(0)
		}
	}
	for {
		select {
		case <-behind:
			read()
		case <-done:
			output.finish()
			return
		case <-quit:
			return
		case <-ticker.C:
			if w.Tick != nil {
				w.Tick()
			}
			read()
		case <-w.Interrupt:
			w.Interrupt = nil
			// A second SIGINT makes the engine give up its state and its lock.
			if r.firstInterrupt() {
				signal(pid, syscall.SIGINT)
			}
			if w.Grace > 0 {
				graceOver = time.After(w.Grace)
			}
		case <-graceOver:
			signal(-pid, syscall.SIGKILL)
		case <-w.Kill:
			w.Kill = nil
			signal(-pid, syscall.SIGKILL)
		}
	}
}

// signal sends to a process, or with a negative pid to its group. Zero stands for an unknown process.
func signal(pid int, sig syscall.Signal) {
	if pid > 1 || pid < -1 {
		_ = syscall.Kill(pid, sig) // It may have ended already.
	}
}
