package engine

import (
	"bytes"
	"io"
	"os"
)

// tail reads the lines of a growing file, however long they are.
type tail struct {
	path    string
	line    func([]byte)
	file    *os.File
	pending bytes.Buffer
}

// maxRead bounds one read, so that a flood of output cannot keep a signal or a state copy waiting.
const maxRead = 1 << 20

// read passes on the lines that have been completed, and returns the number of new bytes.
func (t *tail) read() int64 {
	if t.line == nil {
		return 0
	}
	if t.file == nil {
		file, err := os.Open(t.path)
		if err != nil {
			return 0
		}
		t.file = file
	}
	searched := t.pending.Len()
	n, _ := t.pending.ReadFrom(io.LimitReader(t.file, maxRead)) // The next read tries again.
	for {
		i := bytes.IndexByte(t.pending.Bytes()[searched:], '\n')
		if i < 0 {
			return n
		}
		t.line(t.pending.Next(searched + i + 1)[:searched+i])
		searched = 0
	}
}

// finish passes on all that is left.
func (t *tail) finish() {
	for n := t.read(); n == maxRead; {
		n = t.read()
	}
	if t.pending.Len() > 0 {
		t.line(t.pending.Bytes())
	}
}

func (t *tail) close() {
	if t.file != nil {
		t.file.Close()
	}
}
