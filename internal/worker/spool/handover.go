package spool

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// RunnerConn lets a worker hand further spools to a runner that has finished one, which spares starting the
// program again. No job depends on the connection: if one end closes, the other only stops reusing it.
type RunnerConn struct{ conn *net.UnixConn }

const (
	// ConnVariable tells a runner, in its environment, that its second extra file is its end of a RunnerConn.
	ConnVariable = "FURROW_RUNNER_LINE"
	connFD       = inheritedFD + 1
	maxPath      = 4096
)

// NewRunnerConn returns the worker's end, and the file to start the runner with.
func NewRunnerConn() (*RunnerConn, *os.File, error) {
	// No child may be forked before both ends are marked close-on-exec.
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("make the runner's sockets: %w", err)
	}
	theirs := os.NewFile(uintptr(ends[1]), "line")
	ours, err := connOn(ends[0])
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// InheritRunnerConn returns a runner's end, or nil if it was given none. This process's own children do not get it.
func InheritRunnerConn() (*RunnerConn, error) {
	if os.Getenv(ConnVariable) == "" {
		return nil, nil
	}
	return connOn(connFD)
}

func connOn(fd int) (*RunnerConn, error) {
	f := os.NewFile(uintptr(fd), "line")
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, fmt.Errorf("open the runner's socket: %w", err)
	}
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("the connection to the worker is not a Unix socket"), conn.Close())
	}
	return &RunnerConn{unix}, nil
}

// Close tells the other end that no more will come.
func (c *RunnerConn) Close() { c.conn.Close() }

// Handover is a spool on its way to a runner.
type Handover struct {
	Dir string
	// Lock is the spool's, and is held all the way. Output takes what the runner itself prints.
	Lock, Output *os.File
}

// Hand gives a spool to a runner that is Idle. After an error, the runner does not have it.
func (c *RunnerConn) Hand(h Handover) error {
	_, _, err := c.conn.WriteMsgUnix(
		append([]byte(h.Dir), 0), syscall.UnixRights(int(h.Lock.Fd()), int(h.Output.Fd())), nil,
	)
	if err != nil {
		return fmt.Errorf("hand the job to the runner: %w", err)
	}
	return nil
}

// Idle waits until the runner has finished its job, and reports false if it will take no other.
func (c *RunnerConn) Idle() bool {
	_, err := io.ReadFull(c.conn, make([]byte, 1))
	return err == nil
}

// Next says that the runner is idle, and waits for a spool. It reports false if none will come.
func (c *RunnerConn) Next() (Handover, bool) {
	if _, err := c.conn.Write([]byte{0}); err != nil {
		return Handover{}, false
	}
	dir, control := make([]byte, maxPath), make([]byte, syscall.CmsgSpace(2*4))
	n, controlSize, _, _, err := c.conn.ReadMsgUnix(dir, control)
	if err != nil || n == 0 || dir[n-1] != 0 {
		return Handover{}, false
	}
	messages, err := syscall.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) != 1 {
		return Handover{}, false
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 2 {
		return Handover{}, false
	}
	return Handover{string(dir[:n-1]), os.NewFile(uintptr(fds[0]), "lock"), os.NewFile(uintptr(fds[1]), "output")}, true
}
