package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"furrow/internal/core/plaintext"
)

// The limits on one file.
const (
	// MaxSize is the most bytes of a file.
	MaxSize = 8 << 20
	// MaxDepth is the deepest nesting of lists and mappings.
	MaxDepth = 100
	// MaxValues is the most values, with aliases expanded.
	MaxValues = 500_000
	// MaxExpanded is the most bytes of text, with aliases expanded.
	MaxExpanded = 32 << 20
	// MaxSeparators is the most characters in a YAML file that could separate two values. It bounds the library's
	// memory, because the library builds a whole document before its values can be counted.
	MaxSeparators = 1_000_000
)

// Read reads at most MaxSize bytes. Its error is a cause and a remedy without a file name.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, Unreadable(err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("is larger than the limit of %d MiB; split it", MaxSize>>20)
	}
	return data, nil
}

// Unreadable words a failure of the file system as a cause and a remedy.
func Unreadable(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot be read (%w); check the path and its permissions", err)
}

// DecodeText returns a file's text as UTF-8 with LF line ends and no byte-order mark.
func (r *Report) DecodeText(file string, data []byte) (string, bool) {
	text, err := plaintext.Decode(data)
	if bad, ok := errors.AsType[*plaintext.Error](err); ok {
		r.ErrorAt(Pos{file, bad.Line}, "%v", bad)
		return "", false
	}
	return text, true
}

func posOf(file, text string, offset int) Pos {
	return Pos{file, 1 + strings.Count(text[:min(offset, len(text))], "\n")}
}
