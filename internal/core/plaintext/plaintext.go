// Package plaintext undoes what editors and shells, those of Windows above all, do to a text file.
package plaintext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error says where bytes stop being text.
type Error struct {
	// Line counts from 1.
	Line int
}

func (*Error) Error() string {
	return "the file is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8"
}

// Decode returns data as UTF-8, with LF line ends and no byte-order mark. The mark names the encoding, and data without
// a mark is UTF-8. With an *Error, Decode still returns all that it could read, for files where only some lines count.
func Decode(data []byte) (string, error) {
	// This cannot fail. UTF-8 is copied as it is, and half a character of UTF-16 becomes U+FFFD.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	// Files that have been concatenated have further marks, each at the start of a line.
	text = strings.TrimLeft(text, "\ufeff")
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")

	// No text has a NUL, but UTF-16 without a mark is full of them. U+FFFD stands for bytes that could not be read,
	// except in valid UTF-8, where the file's author wrote it.
	notText := "\x00\ufffd"
	if utf8.Valid(data) {
		notText = "\x00"
	}
	if i := strings.IndexAny(text, notText); i >= 0 {
		return text, &Error{Line: 1 + strings.Count(text[:i], "\n")}
	}
	return text, nil
}

// The byte-order marks of UTF-16.
const (
	littleEndianMark = "\xff\xfe"
	bigEndianMark    = "\xfe\xff"
)

// EncodeLike returns text in the encoding of a file that begins with start, to be added to that file's end.
func EncodeLike(start []byte, text string) []byte {
	var wide encoding.Encoding
	switch {
	case bytes.HasPrefix(start, []byte(littleEndianMark)):
		wide = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(start, []byte(bigEndianMark)):
		wide = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return []byte(text)
	}
	encoded, _ := wide.NewEncoder().Bytes([]byte(text)) // UTF-16 has every character.
	return encoded
}

// LineReader cuts a stream into lines for Decode. It never reads beyond the end of the line that it returns.
type LineReader struct {
	Source io.Reader
	// mark is the byte-order mark of a UTF-16 stream. Each line begins with a copy, so that Decode can read it alone.
	mark []byte
}

// ReadLine returns the next line, or its first limit bytes.
func (r *LineReader) ReadLine(limit int) ([]byte, error) {
	line := bytes.Clone(r.mark)
	next := make([]byte, 1)
	for len(line) < limit {
		_, err := io.ReadFull(r.Source, next)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("read a line: %w", err)
		}
		line = append(line, next[0])
		if string(line) == littleEndianMark || string(line) == bigEndianMark {
			r.mark = bytes.Clone(line)
		}
		if end := EncodeLike(r.mark, "\n"); len(line)%len(end) == 0 && bytes.HasSuffix(line, end) {
			break
		}
	}
	return line, nil
}
