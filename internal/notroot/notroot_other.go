//go:build !linux

package notroot

import "syscall"

// Attributes starts a program as it is: only Linux can give it another user ID without privilege.
func Attributes() *syscall.SysProcAttr { return nil }
