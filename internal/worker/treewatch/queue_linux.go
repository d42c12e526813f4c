package treewatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// A directory is opened just to find a file in it too, so only IN_ACCESS shows that it is listed.
const watchedEvents = unix.IN_OPEN | unix.IN_ACCESS | unix.IN_MODIFY | unix.IN_CREATE | unix.IN_MOVE |
	unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW

// gatherFor is how long events may gather after a read. The usual queue holds 16,384, and a process takes about ten
// times as long to raise as many.
const gatherFor = 2 * time.Millisecond

var errOverflow = errors.New("the run opened files faster than the worker could note them " +
	"(raise the sysctl fs.inotify.max_queued_events)")

// queue is an inotify instance.
type queue struct {
	fd   int
	file *os.File
	// dirs has the path of each watched directory. A watch follows its directory through a rename.
	dirs   map[int32]string
	buffer []byte
}

// openQueue returns a queue that calls ready, from another goroutine, whenever it may have events.
func openQueue(ready func()) (*queue, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if errors.Is(err, unix.EMFILE) {
		return nil, errors.New("the worker may watch no more trees (raise the sysctl fs.inotify.max_user_instances)")
	}
	if err != nil {
		return nil, fmt.Errorf("the worker cannot use inotify: %w", err)
	}
	q := &queue{fd: fd, file: os.NewFile(uintptr(fd), "inotify"), dirs: map[int32]string{}, buffer: make([]byte, 64<<10)}
	conn, err := q.file.SyscallConn()
	if err != nil {
		q.close()
		return nil, fmt.Errorf("the worker cannot use inotify: %w", err)
	}
	go func() {
		// This returns only when the file is closed.
		_ = conn.Read(func(uintptr) bool {
			ready()
			time.Sleep(gatherFor)
			return false
		})
	}()
	return q, nil
}

func (q *queue) watch(place, dir string) error {
	id, err := unix.InotifyAddWatch(q.fd, place, watchedEvents)
	if errors.Is(err, unix.ENOSPC) {
		return errors.New("the worker may watch no more directories (raise the sysctl fs.inotify.max_user_watches)")
	}
	if err != nil {
		return fmt.Errorf("the worker cannot watch %s: %w", dir, err)
	}
	q.dirs[int32(id)] = dir
	return nil
}

// read gives note every event that is queued.
func (q *queue) read(note func(action, string)) error {
	for {
		n, err := unix.Read(q.fd, q.buffer)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN):
			return nil
		case err != nil:
			return fmt.Errorf("the worker cannot read inotify's events: %w", err)
		}
		if err := q.decode(q.buffer[:n], note); err != nil {
			return err
		}
		// A program that is left running must not keep the reader here, so a read with room to spare is the last.
		if len(q.buffer)-n > unix.SizeofInotifyEvent+unix.PathMax {
			return nil
		}
	}
}

// decode reads whole inotify_event structures: a watch, a mask, a cookie, a length, and a name of that length.
func (q *queue) decode(events []byte, note func(action, string)) error {
	for len(events) > 0 {
		dir := q.dirs[int32(binary.NativeEndian.Uint32(events))]
		mask := binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
		events = events[end:]
		if mask&unix.IN_Q_OVERFLOW != 0 {
			return errOverflow
		}
		if what, ok := actionOf(mask, len(name) == 0); ok {
			note(what, path.Join(dir, string(name)))
		}
	}
	return nil
}

// actionOf says what an event means. itself says that it concerns the watched directory, and not an entry.
func actionOf(mask uint32, itself bool) (action, bool) {
	isDir := mask&unix.IN_ISDIR != 0
	switch {
	case itself:
		return listed, mask&unix.IN_ACCESS != 0
	case mask&unix.IN_CREATE != 0:
		return created, true
	case mask&unix.IN_MOVED_TO != 0:
		return movedHere, true
	case mask&unix.IN_MOVED_FROM != 0 && isDir:
		return dirMovedAway, true
	case mask&unix.IN_MOVED_FROM != 0:
		return fileMovedAway, true
	case mask&unix.IN_MODIFY != 0:
		return modified, !isDir
	}
	return opened, mask&unix.IN_OPEN != 0 && !isDir
}

// close does not wait, since the kernel takes tens of milliseconds to let go of the watches.
func (q *queue) close() { go q.file.Close() }
