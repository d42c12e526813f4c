package checkout

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestLostEventsHideNoChange(t *testing.T) {
	r, code := newRig(t, DefaultLimit), files("a/x", "1", "a/y", "2", "b/x", "3")
	queue := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile("/proc/sys/fs/inotify/max_queued_events"))))))
	r.job(code, func(b Borrowed) {
		// The kernel merges an event only with the one before it.
		for i := range queue {
			must(0, os.Chtimes(fmt.Sprintf("%s/a/%c", b.Dir, "xy"[i%2]), time.Now(), time.Now()))
		}
		must(0, os.WriteFile(b.Dir+"/b/x", []byte("4"), 0o644))
	})
	r.job(code, func(b Borrowed) { r.holds(b.Dir, code) })
	if r.watcher.overflows == 0 {
		t.Error("no event was lost")
	}
	r.Shed()
	r.tidying.Wait()
	if left := len(r.watcher.touches); left > 0 {
		t.Errorf("%d watches are left", left)
	}
}

func TestAWriteThroughMmapOnTmpfsIsUndone(t *testing.T) {
	for _, watched := range []bool{true, false} {
		r, code := newRig(t, DefaultLimit), files("x", "1")
		inMemory := must(os.MkdirTemp("/dev/shm", "furrow-test"))
		t.Cleanup(func() { must(0, os.RemoveAll(inMemory)) })
		r.options.WorkRoot = filepath.Join(inMemory, "work")
		if !watched {
			r.blind()
		}
		r.job(code, func(b Borrowed) {
			file := must(os.OpenFile(b.Dir+"/x", os.O_RDWR, 0))
			mapped := must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
			if mapped[0] == '1' {
				mapped[0] = '2'
			}
			must(0, errors.Join(unix.Munmap(mapped), file.Close()))
		})
		r.job(code, func(b Borrowed) { r.holds(b.Dir, code) })
	}
}
