//go:build !linux

package store

import "syscall"

// limitUnacknowledged leaves it to the listener to notice the silence, since only Linux has TCP_USER_TIMEOUT.
func limitUnacknowledged(string, string, syscall.RawConn) error { return nil }
