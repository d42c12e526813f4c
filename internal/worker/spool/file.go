package spool

import (
	"io/fs"
	"os"

	"furrow/internal/atomicfile"
)

// WriteFile replaces a private file so that a reader sees either all of the old content or all of
// the new. If durable, that holds after a loss of power too.
func WriteFile(path string, data []byte, durable bool) error {
	if durable {
		return atomicfile.Write(path, data, 0o600)
	}
	return atomicfile.WriteUnsynced(path, data, 0o600)
}

// Sync flushes a file or directory to disk. The system call is the same for both.
func Sync(path string) error { return atomicfile.SyncDir(path) }

// Unchanged reports whether two looks at a path found the same version of a file. Times are coarse,
// so true may be wrong. Use it to skip a poll, and never to skip the final read.
func Unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() &&
		before.ModTime().Equal(now.ModTime())
}
