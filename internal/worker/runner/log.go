package runner

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"furrow/internal/core/run"
	"furrow/internal/worker/spool"
)

// jobLog writes a job's log. Past run.LogHead it only remembers the last lines, which hold any
// errors, until the job ends. No failure is reported: a full disk must not stop an apply halfway.
type jobLog struct {
	*os.File

	mu   sync.Mutex
	size int64
	last lastLines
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

func (l *jobLog) add(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size >= run.LogHead {
		l.last.add(line)
		return
	}
	l.writeLine(line)
	if l.size >= run.LogHead {
		fmt.Fprintf(l, "Warning: this log has reached the limit of %d MiB. "+
			"The work goes on, and the log's last %d MiB follow when it ends.\n", run.LogHead>>20, run.LogTail>>20)
	}
}

func (l *jobLog) writeLine(line []byte) {
	n, _ := l.Write(append(slices.Clip(line), '\n'))
	l.size += int64(n)
}

// finish writes the lines that have been held back.
func (l *jobLog) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last.drain(l.writeLine)
}
