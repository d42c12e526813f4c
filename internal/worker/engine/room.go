package engine

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"furrow/internal/disk"
	"furrow/internal/terraform/enginelog"
)

const stdoutRoom = 4096

// ReserveOutput makes the record ahead of its command, with room for that much output on a disk that fills.
func (r Record) ReserveOutput(size int64) (*disk.Reservation, error) {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	reservation := &disk.Reservation{Path: r.OutputPath()}
	return reservation, reservation.Keep(size)
}

// ReserveStdout makes sure that the start of what a command with Capture prints will be kept. An engine
// exits with 0 even if it could not print. Truncated output fails to parse, but empty output would pass for no state.
func (r Record) ReserveStdout() error {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	return disk.Reserve(r.path(stdoutFile), stdoutRoom)
}

// OutputPath returns the file with the engine's unmasked output.
func (r Record) OutputPath() string { return r.path(outputFile) }

// DumpedState returns the state that an apply has printed for want of another place, or nil.
// It is read here because it may be longer than a line of the log can be.
func (r Record) DumpedState() ([]byte, error) {
	file, err := os.Open(r.OutputPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	output := bufio.NewReaderSize(file, 64<<10)
	for {
		// Other lines are passed over in pieces, since what has been freed reads as one long line of zeros.
		piece, err := nextPiece(output)
		if enginelog.IsStateDump(piece) {
			line := bytes.Clone(piece)
			if errors.Is(err, bufio.ErrBufferFull) {
				rest, _ := output.ReadBytes('\n') // A line that is cut short does not parse.
				line = append(line, rest...)
			}
			return enginelog.DumpedState(line), nil
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

// nextPiece skips zeros, and reads to the end of the line or of the buffer.
func nextPiece(output *bufio.Reader) ([]byte, error) {
	for {
		if _, err := output.Peek(1); err != nil {
			return nil, err
		}
		ahead, _ := output.Peek(output.Buffered()) // That much is there.
		zeros := len(ahead) - len(bytes.TrimLeft(ahead, "\x00"))
		if zeros == 0 {
			return output.ReadSlice('\n')
		}
		_, _ = output.Discard(zeros) // As above.
	}
}
