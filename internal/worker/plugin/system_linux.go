package plugin

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startTied starts a process, in a group of its own, that is killed when this one ends: the kernel signals
// it once a pipe, which only we can write, is closed. release follows the end of the process.
//
// Pdeathsig would need the starting thread to last. That thread is in the sandbox, so the provider could signal it.
func startTied(cmd *exec.Cmd, start func() error) (release func(), err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.ExtraFiles = []*os.File{theirs}
	if err := start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	for _, setting := range [][2]int{
		{unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETOWN, cmd.Process.Pid}, {unix.F_SETFL, unix.O_ASYNC},
	} {
		if _, err := unix.FcntlInt(theirs.Fd(), setting[0], setting[1]); err != nil {
			return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait(), ours.Close())
		}
	}
	return func() { ours.Close() }, nil
}

// changed returns when a file's inode last changed, which unlike its other times cannot be set back.
func changed(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }
