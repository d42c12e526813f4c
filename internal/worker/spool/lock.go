package spool

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrLocked means that another process, or another open file, holds the lock.
var ErrLocked = errors.New("locked")

// TryLock creates and locks a file. The lock lasts until every copy of the descriptor is closed,
// so a child that is given the file holds it with no gap.
func TryLock(path string) (*os.File, error) { return lock(path, syscall.LOCK_EX|syscall.LOCK_NB) }

func lock(path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(f.Fd()), how)
	}
	if err == nil {
		return f, nil
	}
	f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}

// Lock takes the spool's lock, waiting for as long as a runner holds it.
func (s *Spool) Lock() (*os.File, error) { return lock(s.Path("lock"), syscall.LOCK_EX) }

// inheritedFD is where the first of exec.Cmd.ExtraFiles arrives.
const inheritedFD = 3

// InheritLock takes the spool's lock from the parent process, or takes it afresh if none was passed.
// This process's own children do not get it.
func (s *Spool) InheritLock() (*os.File, error) {
	path := s.Path("lock")
	var passed, want syscall.Stat_t
	if syscall.Fstat(inheritedFD, &passed) != nil || syscall.Stat(path, &want) != nil || passed.Dev != want.Dev ||
		passed.Ino != want.Ino {
		return TryLock(path)
	}
	syscall.CloseOnExec(inheritedFD)
	return os.NewFile(inheritedFD, path), nil
}
