package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, offset, size int64) error {
	for {
		err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, size)
		if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
}
