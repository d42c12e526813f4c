package runner

import (
	"bytes"
	"fmt"

	"github.com/dustin/go-humanize"

	"furrow/internal/core/run"
)

// lastLines keeps the end of some output, which holds any errors: run.LogTail bytes, or one longer line.
type lastLines struct {
	lines [][]byte
	// size and leftOut count line breaks too.
	size    int
	leftOut uint64
}

// add keeps a copy of a line, which has no line break.
func (l *lastLines) add(line []byte) {
	l.lines = append(l.lines, bytes.Clone(line))
	l.size = l.size + len(line) + 1
	for l.size > run.LogTail && len(l.lines) > 1 {
		dropped := len(l.lines[0]) + 1
		l.size = l.size - dropped
		l.leftOut = l.leftOut + uint64(dropped)
		l.lines[0], l.lines = nil, l.lines[1:]
	}
}

// drain hands over the lines, after a warning if earlier ones are gone.
func (l *lastLines) drain(write func(line []byte)) {
	if l.leftOut > 0 {
		write(fmt.Appendf(nil, "Warning: %s of this log are left out here.", humanize.IBytes(l.leftOut)))
	}
	for _, line := range l.lines {
		write(line)
	}
	*l = lastLines{}
}
