package plugin

import (
	"os/exec"
	"syscall"
)

// startTied starts a process, in a group of its own, that is killed when the calling thread ends.
// release follows the end of the process.
func startTied(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return func() {}, cmd.Start()
}

// changed returns when a file's inode last changed, which unlike its other times cannot be set back.
func changed(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }
