package testenv

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Spellings returns text as editors and shells save it, by name. The name "clean" has it unchanged.
func Spellings(text string) map[string]string {
	wide := func(text string, order binary.AppendByteOrder) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"clean":        text,
		"CRLF":         crlf,
		"CR":           strings.ReplaceAll(text, "\n", "\r"),
		"BOM":          "\ufeff" + text,
		"BOM and CRLF": "\ufeff" + crlf,
		"UTF-16LE":     wide("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":     wide("\ufeff"+text, binary.BigEndian),
	}
}
