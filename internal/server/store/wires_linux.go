package store

import (
	"errors"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// unacknowledgedMillis is as long as the keep-alives take. By default, Linux would go on for a quarter of an hour.
const unacknowledgedMillis = 8000

func limitUnacknowledged(network, _ string, socket syscall.RawConn) error {
	if !strings.HasPrefix(network, "tcp") {
		return nil
	}
	var refusal error
	err := socket.Control(func(fd uintptr) {
		refusal = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, unacknowledgedMillis)
	})
	if errors.Is(refusal, unix.ENOPROTOOPT) {
		// An emulated kernel may lack the option. The listener still notices the silence.
		refusal = nil
	}
	return errors.Join(err, refusal)
}
