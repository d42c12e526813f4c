package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const mountsVariable = "TEST_OWN_MOUNTS"

// OwnMounts reports whether a top-level test may call SmallDisk. If not, it has run the test again in a process
// with user and mount namespaces of its own, which need no privilege, and the caller should return.
func OwnMounts(t *testing.T) bool {
	t.Helper()
	if os.Getenv(mountsVariable) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), mountsVariable+"=true")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("in a user namespace, which this test needs: %v\n%s", err, output)
	}
	return false
}

// Disk is a small file system of a test's own.
type Disk struct {
	Dir  string
	t    *testing.T
	junk *os.File
}

// SmallDisk mounts a tmpfs of that many bytes.
func SmallDisk(t *testing.T, size int64) *Disk {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=0700", size))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }) // It ends with the process in any case.
	junk, err := os.OpenFile(filepath.Join(dir, "junk"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { junk.Close() })
	return &Disk{Dir: dir, t: t, junk: junk}
}

// Fill takes all the room that is left, and returns how much that was.
func (d *Disk) Fill() (taken int64) {
	block := make([]byte, 256<<10)
	for {
		n, err := d.junk.Write(block)
		taken += int64(n)
		if err == nil {
			continue
		}
		if !errors.Is(err, syscall.ENOSPC) {
			d.t.Error(err)
		}
		return taken
	}
}

// Free gives back up to that much of what Fill has taken.
func (d *Disk) Free(size int64) {
	info, err := d.junk.Stat()
	if err == nil {
		err = d.junk.Truncate(max(info.Size()-size, 0))
	}
	if err != nil {
		d.t.Error(err)
	}
}
