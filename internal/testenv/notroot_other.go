//go:build !linux

package testenv

import "syscall"

// notRoot has nothing to offer here: run the tests as an ordinary user.
func notRoot() *syscall.SysProcAttr { return nil }
