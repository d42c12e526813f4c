package engine

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"furrow/internal/core/run"
	"furrow/internal/terraform/enginelog"
)

// tail reads the lines of a growing file. While thin returns true, it punches holes where it has read
// lines that are not events. The holes read as zeros, which every later reader skips.
type tail struct {
	path string
	line func([]byte)
	thin func() bool

	file    *os.File
	pending bytes.Buffer
	// offset is where pending starts in the file. The bytes from spent to offset may be freed;
	// those before freed have been.
	offset, spent, freed int64
	// overlong says that the line being read is past the limit, and that its start has been dropped.
	overlong bool
}

// maxRead bounds one read, so that a flood of output cannot keep a signal or a state copy waiting.
const maxRead = 1 << 20

// read passes on the lines that have been completed, and reports whether more may be waiting.
func (t *tail) read() (more bool) {
	if t.line == nil {
		return false
	}
	if t.file == nil {
		file, err := os.Open(t.path)
		if err != nil {
			return false
		}
		t.file = file
	}
	searched := t.pending.Len()
	n, _ := t.pending.ReadFrom(io.LimitReader(t.file, maxRead)) // The next read tries again.
	if enginelog.IsStateDump(t.pending.Bytes()[max(searched-len(enginelog.StateDumpMark), 0):]) {
		// That line may be the only copy of the state, so it is never freed, however long it is.
		t.thin = nil
	}
	for ; ; searched = 0 {
		if searched == 0 {
			t.take(t.pending.Len() - len(bytes.TrimLeft(t.pending.Bytes(), "\x00")))
		}
		i := bytes.IndexByte(t.pending.Bytes()[searched:], '\n')
		if i < 0 {
			break
		}
		t.pass(searched + i)
	}
	if t.overlong || t.pending.Len() > run.MaxLogLine {
		t.overlong = true
		t.take(t.pending.Len())
	}
	t.free()
	return n == maxRead
}

func (t *tail) take(n int) []byte {
	taken := t.pending.Next(n)
	t.offset += int64(len(taken))
	return taken
}

// pass passes on the next line, which has that length without its line break.
func (t *tail) pass(length int) {
	if t.overlong || length > run.MaxLogLine {
		// None of it is shown, because a secret that was cut in two would not be masked.
		t.take(length)
		t.free()
		t.take(1)
		t.overlong = false
		t.spent = t.offset
		t.line(fmt.Appendf(nil, "Warning: a line longer than the limit of %d MiB is left out here.", run.MaxLogLine>>20))
		return
	}
	keep := t.thin == nil || !t.thin() || isEvent(t.pending.Bytes()[:length])
	if keep {
		t.free()
	}
	t.line(t.take(length + 1)[:length])
	if keep {
		t.spent = t.offset
	}
}

func (t *tail) free() {
	// The hole starts where the last did, because only a block that lies wholly in one is freed.
	if t.thin != nil && max(t.spent, t.freed) < t.offset {
		punchHole(t.path, t.spent, t.offset)
		t.freed = t.offset
	}
}

// isEvent reports whether a line is one of those that say what the engine has begun, finished or
// failed at. They are read again after a crash, and their number is bounded by that of the resources.
func isEvent(line []byte) bool {
	return bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"type":"`)) &&
		!bytes.HasSuffix(line, []byte(`_progress"}`))
}

// finish passes on all that is left.
func (t *tail) finish() {
	for more := true; more; {
		more = t.read()
	}
	if t.pending.Len() > 0 || t.overlong {
		t.pass(t.pending.Len())
	}
}

func (t *tail) close() {
	if t.file != nil {
		t.file.Close()
	}
}
