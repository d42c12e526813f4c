package plugin

import (
	"errors"
	"os/exec"
	"strconv"
	"syscall"
)

// startTied starts a process, in a group of its own, that is killed when this one ends: a shell
// waits on a pipe that only we hold. release follows the end of the process.
func startTied(cmd *exec.Cmd, start func() error) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := start(); err != nil {
		return nil, err
	}
	watcher := exec.Command("/bin/sh", "-c", `read line; kill -9 "$0"`, strconv.Itoa(cmd.Process.Pid))
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = watcher.StdinPipe(); err == nil {
		err = watcher.Start()
	}
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
	}, nil
}

// changed returns when a file's inode last changed, which unlike its other times cannot be set back.
func changed(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }
