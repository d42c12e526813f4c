package checkout

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	directoryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_ATTRIB |
		unix.IN_DELETE_SELF
	// Each file has a watch of its own, because a write through a hard link elsewhere tells its directory nothing.
	// A write through mmap shows as IN_CLOSE_WRITE.
	fileEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF

	// callsPerRead keeps the events of the worker's own changes from filling the kernel's queue.
	callsPerRead = 256
)

// watcher learns from inotify which parts of the checkouts have changed, so that the others need no look.
// The kernel queues an event within the call that causes it, so nobody has to wait for events.
type watcher struct {
	mu sync.Mutex
	fd int
	// limit is half of the user's watches. Runs need some too, to learn what they read.
	limit int
	// touches holds, by watch, the directory to look at after an event.
	touches map[int32]*directory
	// pending holds the watches that have had events, for each checkout.
	pending map[*Checkout]map[int32]*directory
	// overflows counts the times that events were lost.
	overflows int
	calls     int
	buffer    [16 << 10]byte
}

// newWatcher returns one that has no room if the system refuses inotify.
func newWatcher() *watcher {
	w := &watcher{touches: map[int32]*directory{}, pending: map[*Checkout]map[int32]*directory{}}
	var err error
	w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err == nil {
		text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
		allowed, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		w.limit = allowed / 2
	}
	return w
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fd >= 0 {
		unix.Close(w.fd)
	}
	w.fd = -1
}

func (w *watcher) hasRoom(entries int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return entries <= int64(w.limit-len(w.touches))
}

// add returns the watch of the inode at a path, or zero if there can be none.
func (w *watcher) add(path string, isDirectory bool, touches *directory) int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count()
	var events uint32 = fileEvents
	if isDirectory {
		events = directoryEvents
	}
	if len(w.touches) > w.limit {
		return 0
	}
	watch, err := unix.InotifyAddWatch(w.fd, path, events|unix.IN_DONT_FOLLOW)
	if err != nil {
		return 0
	}
	w.touches[int32(watch)] = touches
	return int32(watch)
}

func (w *watcher) remove(watch int32) {
	if watch == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count()
	delete(w.touches, watch)
	_, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) // It has gone by itself if its file has.
}

func (w *watcher) count() {
	w.calls++
	if w.calls%callsPerRead == 0 {
		w.read()
	}
}

// collect returns a checkout's watches that have had events since the last call, and the count of overflows.
func (w *watcher) collect(c *Checkout) (map[int32]*directory, int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read()
	events := w.pending[c]
	delete(w.pending, c)
	return events, w.overflows
}

// read empties the kernel's queue.
func (w *watcher) read() {
	for w.fd >= 0 {
		n, err := unix.Read(w.fd, w.buffer[:])
		if errors.Is(err, unix.EAGAIN) {
			return
		} else if err != nil {
			w.overflows++
			return
		}
		for events := w.buffer[:n]; len(events) >= unix.SizeofInotifyEvent; {
			watch := int32(binary.NativeEndian.Uint32(events))
			mask := binary.NativeEndian.Uint32(events[4:])
			nameLength := binary.NativeEndian.Uint32(events[12:])
			events = events[unix.SizeofInotifyEvent+nameLength:]
			w.note(watch, mask)
		}
	}
}

func (w *watcher) note(watch int32, mask uint32) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		w.overflows++
	}
	dir := w.touches[watch]
	if dir == nil {
		return
	}
	if w.pending[dir.checkout] == nil {
		w.pending[dir.checkout] = map[int32]*directory{}
	}
	w.pending[dir.checkout][watch] = dir
}

// stampsShowEveryWrite is false on tmpfs, where a write through mmap can leave a file's times as they were.
func stampsShowEveryWrite(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type != unix.TMPFS_MAGIC
}
