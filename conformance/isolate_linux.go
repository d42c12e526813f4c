package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "FURROW_CONFORMANCE_ISOLATED"

// isolate starts this program again, with more flags, in a network namespace that has only loopback.
// It reports done once that copy has run; in the copy it does not.
func isolate(ctx context.Context, flags ...string) (done bool, err error) {
	if os.Getenv(isolatedVariable) != "" {
		return false, raiseLoopback()
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", append(flags, os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		return false, fmt.Errorf(
			"the tests run only in a network namespace; allow unprivileged user namespaces, or run as root: %w", err,
		)
	}
	if err := cmd.Wait(); err != nil {
		return true, fmt.Errorf("run the tests in their namespace: %w", err)
	}
	return true, nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return fmt.Errorf("open a socket: %w", err)
	}
	defer unix.Close(socket) //nolint:errcheck // Nothing was written.
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return fmt.Errorf("name the loopback interface: %w", err)
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return fmt.Errorf("bring up the loopback interface: %w", err)
	}
	return nil
}
