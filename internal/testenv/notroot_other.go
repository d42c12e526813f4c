//go:build !linux

package testenv

import "syscall"

// notRoot has nothing to offer here: run the tests as an ordinary user.
// NotRoot starts a program as it is: only Linux can give it another user ID without privilege.
func NotRoot() *syscall.SysProcAttr { return nil }
