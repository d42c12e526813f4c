package engine

import (
	"os"

	"golang.org/x/sys/unix"
)

// punchHole gives a part of a file back to the disk, after which it reads as zeros.
// On a file system that cannot, the part stays as it is.
func punchHole(path string, start, end int64) {
	if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, start, end-start)
		file.Close()
	}
}
