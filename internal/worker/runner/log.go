package runner

import (
	"fmt"
	"os"
	"sync"

	"github.com/dustin/go-humanize"

	"furrow/internal/core/run"
	"furrow/internal/worker/spool"
)

// jobLog writes a job's log. Past run.LogHead it only remembers the last lines, which hold any
// errors, until the job ends. No failure is reported: a full disk must not stop an apply halfway.
type jobLog struct {
	*os.File

	mu   sync.Mutex
	size int64

	last     [][]byte
	lastSize int
	leftOut  uint64
}

func openLog(s *spool.Spool) (*jobLog, error) {
	file, err := s.OpenLog()
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &jobLog{File: file, size: info.Size()}, nil
}

func (l *jobLog) full() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size >= run.LogHead
}

func (l *jobLog) add(text []byte) {
	line := append(text[:len(text):len(text)], '\n')
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size < run.LogHead {
		n, _ := l.Write(line)
		if l.size += int64(n); l.size >= run.LogHead {
			fmt.Fprintf(l, "Warning: this log has reached the limit of %d MiB. The work goes on, and the log's last %d MiB follow when it ends.\n", run.LogHead>>20, run.LogTail>>20)
		}
		return
	}
	l.last, l.lastSize = append(l.last, line), l.lastSize+len(line)
	for l.lastSize > run.LogTail && len(l.last) > 1 {
		l.lastSize -= len(l.last[0])
		l.leftOut += uint64(len(l.last[0]))
		l.last[0], l.last = nil, l.last[1:]
	}
}

// finish writes the lines that have been held back.
func (l *jobLog) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leftOut > 0 {
		fmt.Fprintf(l, "Warning: %s of this log are left out here.\n", humanize.IBytes(l.leftOut))
	}
	for _, line := range l.last {
		_, _ = l.Write(line)
	}
	l.last, l.lastSize, l.leftOut = nil, 0, 0
}
