// Package plaintext undoes what editors and shells, those of Windows above all, do to a text file.
package plaintext

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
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
	if order := utf16Order(data); order != nil {
		data = fromUTF16(data, order)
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
func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	const invalid = 0xFF
	out := make([]byte, 0, len(data)/2)
	for ; len(data) >= 2; data = data[2:] {
		c := rune(order.Uint16(data))
		if len(data) >= 4 {
			if pair := utf16.DecodeRune(c, rune(order.Uint16(data[2:]))); pair != utf8.RuneError {
				c, data = pair, data[2:]
			}
		}
		if utf16.IsSurrogate(c) {
			out = append(out, invalid)
		} else {
			out = utf8.AppendRune(out, c)
		}
	}
	if len(data) > 0 {
		out = append(out, invalid)
	}
	return out
}

// utf16Order goes by the byte-order mark, or else by the zero half of a first ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// EncodeLike returns text in the encoding of a file that begins with start, to be added to its end.
func EncodeLike(start []byte, text string) []byte {
	order := utf16Order(start)
	if order == nil {
		return []byte(text)
	}
	units := utf16.Encode([]rune(text))
	out := make([]byte, 2*len(units))
	for i, unit := range units {
		order.PutUint16(out[2*i:], unit)
	}
	return out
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
