package node

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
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
)

// Read reads at most MaxSize bytes. Its error, like that of ReadFile, is a cause and a remedy without a file name.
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

// ReadFile reads a regular file of at most MaxSize bytes.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file; name one that is")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(err)
	}
	defer f.Close()
	return Read(f)
}

// Unreadable words a failure of the file system as a cause and a remedy.
func Unreadable(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot be read (%w); check the path and its permissions", err)
}

// A byte-order mark starts a later line when files have been concatenated.
var lineStarts = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// DecodeText returns a file's text as UTF-8 with LF line ends and no byte-order mark.
func (r *Report) DecodeText(file string, data []byte) (string, bool) {
	text := string(data)
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			r.ErrorAt(Pos{file, 1}, "the file is truncated UTF-16; save it again, as UTF-8")
			return "", false
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	text = lineStarts.Replace(strings.TrimPrefix(text, "\ufeff"))
	for i, c := range text {
		if c == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			r.ErrorAt(posOf(file, text, i), "the file is neither UTF-8 nor UTF-16; save it as UTF-8")
			return "", false
		}
	}
	return text, true
}

// utf16Order goes by the byte-order mark, or else by the zero half of a first ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}) || data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func posOf(file, text string, offset int) Pos {
	return Pos{file, 1 + strings.Count(text[:min(offset, len(text))], "\n")}
}
