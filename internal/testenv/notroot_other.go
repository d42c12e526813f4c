//go:build !linux

package testenv

import "syscall"

// NotRoot starts a program as it is: only Linux can give it another user ID without privilege.
func NotRoot() *syscall.SysProcAttr { return nil }
