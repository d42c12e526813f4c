package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Detect returns what this system offers.
func Detect() Support {
	version, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// Without this fix, a confined thread cannot signal the others of its process, as the Go runtime must.
	const threadSignals = 1 << 1
	if fixed, err := landlock.LandlockGetErrata(); err != nil || fixed&threadSignals == 0 {
		return min(Support(version), withSignals-1)
	}
	return Support(version)
}

// Guard keeps other processes of this user out of this one's memory and environment, on Linux.
func Guard() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("make the process undumpable: %w", err)
	}
	return nil
}

// DetectMounts tries to mount a /tmp, in the way that starting a run's program would.
func DetectMounts() Mounts {
	dir, err := os.MkdirTemp(systemTemp, "furrow-probe-")
	if err != nil {
		// A read-only /tmp can be covered all the same.
		dir = systemTemp
	} else {
		defer os.Remove(dir)
	}
	trial := layout{Temp: dir}
	if dir != systemTemp {
		trial.Links = map[string]string{filepath.Join(systemTemp, "shell", "link"): "target"}
		defer os.Remove(filepath.Join(dir, "shell"))
	}
	err = onSpareThread(trial.arrange)
	switch {
	case err == nil:
		return Mounts{Privileged: true}
	case os.Geteuid() == 0:
		// In a user namespace, root would lose its access to other users' files.
		return Mounts{Obstacle: fmt.Sprintf("the worker is root without CAP_SYS_ADMIN (%v)", err)}
	}
	cmd := &exec.Cmd{}
	if _, err := launch(cmd, trial, nil, nil); err != nil {
		return Mounts{Obstacle: fmt.Sprintf("the worker may not mount in a user namespace (%v)", err)}
	}
	_ = cmd.Wait() // It has reported already.
	return Mounts{UserNamespace: true}
}

// do confines one thread, and calls f on it.
func (b *Box) do(f func() error) error {
	rules, err := b.ruleset(Detect())
	if err != nil {
		return fmt.Errorf("enter the sandbox: %w", err)
	}
	defer rules.file.Close()
	return onSpareThread(func() error {
		if err := restrict(rules.fd); err != nil {
			return fmt.Errorf("enter the sandbox: %w", err)
		}
		return f()
	})
}

// start starts a confined program, and a witness if announce is set. A child inherits from the thread that
// starts it, so most need no launcher.
// Landlock would let the child ptrace that thread while it lasts, but Guard forbids it.
func (b *Box) start(cmd *exec.Cmd, announce func(pid int) string) (witness int, err error) {
	rules, err := b.ruleset(Detect())
	if err != nil {
		return 0, fmt.Errorf("enter the sandbox: %w", err)
	}
	defer rules.file.Close()
	l := b.layout(rules, cmd.Env)
	if l.Temp != "" && b.policy.Mounts.UserNamespace {
		return launch(cmd, l, rules.file, announce)
	}
	err = onSpareThread(func() (err error) {
		if err = l.arrange(); err == nil {
			err = restrict(rules.fd)
		}
		if err != nil {
			return fmt.Errorf("enter the sandbox: %w", err)
		}
		if announce != nil {
			witness, err = startWitness(cmd.Path, 0)
			if err != nil {
				return err
			}
			cmd.Env = append(slices.Clip(cmd.Env), announce(witness))
		}
		return cmd.Start()
	})
	return witness, err
}

// startWitness starts a process and kills it at once. It stays a zombie until its parent collects it or dies.
func startWitness(program string, cloneFlags uintptr) (pid int, err error) {
	pid, err = syscall.ForkExec(
		program, []string{program, "-help"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: cloneFlags}},
	)
	if err != nil {
		return 0, &os.PathError{Op: "fork/exec", Path: program, Err: err}
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return pid, fmt.Errorf("kill the witness: %w", err)
	}
	return pid, nil
}

// onSpareThread calls f on a thread that ends with it.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- f()
			return
		}
		// The main thread never exits, so it must not be confined. While it is locked here, f runs on another thread.
		defer runtime.UnlockOSThread()
		done <- onSpareThread(f)
	}()
	return <-done
}

// restrict confines this thread by a ruleset.
func restrict(rules int) error {
	if err := Guard(); err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid new privileges: %w", err)
	}
	if err := landlock.LandlockRestrictSelf(rules, 0); err != nil {
		return fmt.Errorf("enforce the Landlock rules: %w", err)
	}
	return nil
}

// dropCapabilities leaves root only the capabilities over files, which tar and other tools expect.
// With more, it could read any process's environment. Under no_new_privs, exec does not bring them back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return fmt.Errorf("read capabilities: %w", err)
	}
	kept := held[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	held = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if err := unix.Capset(&header, &held[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}
