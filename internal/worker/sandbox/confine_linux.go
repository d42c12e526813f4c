package sandbox

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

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
func Guard() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// enter confines one thread, and calls f on it. A child inherits from the thread that starts it, so no
// wrapper program is needed. While that thread lasts, Landlock lets the child trace it; Guard does not.
func (b *Box) enter(spawning bool, f func() error) error {
	return onSpareThread(func() error {
		if err := b.confineThread(spawning); err != nil {
			return fmt.Errorf("enter the sandbox: %w", err)
		}
		return f()
	})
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
		// The main thread never ends, and stands for the process. Holding it sends f to another.
		defer runtime.UnlockOSThread()
		done <- onSpareThread(f)
	}()
	return <-done
}

func (b *Box) confineThread(spawning bool) error {
	private := existing(b.policy.Private)
	rules, err := b.ruleset(Detect(), private)
	if err != nil {
		return err
	}
	defer unix.Close(rules)
	if spawning {
		freeze(slices.Concat(private, existing(b.policy.Shared), b.lent), slices.Concat(b.own, b.policy.Write))
	}
	return cmp.Or(Guard(), dropCapabilities(), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), landlock.LandlockRestrictSelf(rules, 0))
}

// dropCapabilities leaves root only its say over the files that it can reach, which tar and others expect.
// With more it could read any process's environment. Under no_new_privs, exec does not bring them back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	kept := held[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	held = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &held[0])
}

// freeze mounts paths read-only for this thread, unless they hold one that is to be written. That guards
// their modes, owners and times, which Landlock does not. Only a worker with CAP_SYS_ADMIN can do it.
func freeze(paths, writable []string) {
	if unix.Unshare(unix.CLONE_NEWNS) != nil || unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") != nil {
		return
	}
	var frozen []string
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !withinAny(path, frozen) && !holdsAny(path, writable) && unix.Mount(path, path, "", unix.MS_BIND|unix.MS_REC, "") == nil &&
			unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}) == nil {
			frozen = append(frozen, path)
		}
	}
}
