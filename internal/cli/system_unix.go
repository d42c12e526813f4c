//go:build unix

package cli

import "syscall"

const errConnectionRefused = syscall.ECONNREFUSED

// enableEscapes reports whether a terminal takes escape sequences.
func enableEscapes(int) bool { return true }
