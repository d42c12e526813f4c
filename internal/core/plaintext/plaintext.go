// Package plaintext undoes what editors and shells, those of Windows above all, do to a text file.
package plaintext

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Error says where bytes stop being text.
type Error struct {
	// Line counts from 1.
	Line int
}

func (*Error) Error() string { return "the file is neither UTF-8 nor UTF-16; save it as UTF-8" }

// Decode returns UTF-8 or UTF-16 as UTF-8, with LF line ends and no byte-order mark. With an *Error,
// it still returns all that can be read, for files in which only some lines count.
func Decode(data []byte) (string, error) {
	if wide := utf16Of(data); wide != nil {
		data = fromUTF16(data, wide)
	}
	text := string(data)
	if strings.Contains(text, "\r") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	// A mark starts a later line when files have been concatenated.
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	for i, c := range text {
		if c == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			return text, &Error{Line: 1 + strings.Count(text[:i], "\n")}
		}
	}
	return text, nil
}

// fromUTF16 turns half a character into a byte that is not UTF-8, so that it cannot pass for text.
func fromUTF16(data []byte, wide encoding.Encoding) []byte {
	// Neither direction fails: each puts U+FFFD for what it cannot read, and so only text survives a round trip.
	text, _ := wide.NewDecoder().Bytes(data)
	again, _ := wide.NewEncoder().Bytes(text)
	if !bytes.Equal(again, data) {
		return bytes.ReplaceAll(text, []byte("\ufffd"), []byte{0xFF})
	}
	return text
}

// utf16Of goes by the byte-order mark, or else by the zero half of a first ASCII character. It returns nil for UTF-8.
func utf16Of(data []byte) encoding.Encoding {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// EncodeLike returns text in the encoding of a file that begins with start, to be added to its end.
func EncodeLike(start []byte, text string) []byte {
	wide := utf16Of(start)
	if wide == nil {
		return []byte(text)
	}
	encoded, _ := wide.NewEncoder().Bytes([]byte(text)) // UTF-16 has every character.
	return encoded
}

// ReadLine reads at most limit bytes, for Decode. It takes nothing from r beyond the end of the
// line, so that the next can be read too.
func ReadLine(r io.Reader, limit int) (line []byte, err error) {
	for next := make([]byte, 1); len(line) < limit; {
		if _, err := io.ReadFull(r, next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		line = append(line, next[0])
		if end := EncodeLike(line, "\n"); len(line)%len(end) == 0 && bytes.HasSuffix(line, end) {
			break
		}
	}
	return line, nil
}
