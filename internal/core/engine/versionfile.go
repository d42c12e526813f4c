package engine

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"

	"furrow/internal/core/fault"
)

// MaxVersionFile is the size in bytes of the largest version file.
const MaxVersionFile = 16 << 10

// VersionFile returns the name of the file in which a module asks for a version of b.
func (b Binary) VersionFile() string {
	if b == Terraform {
		return ".terraform-version"
	}
	return ".opentofu-version"
}

// ParseVersionFile reads a file that holds one request, among any blank lines and # comments,
// in UTF-8 or UTF-16. Errors are fault.Invalid and begin with name.
func ParseVersionFile(name string, content []byte) (Request, error) {
	if len(content) > MaxVersionFile {
		return Request{}, fault.New(fault.Invalid, "%s: larger than %d bytes; it should hold one version", name, MaxVersionFile)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decodeText(content))
	var request Request
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		if request.text != "" {
			return Request{}, fault.New(fault.Invalid, "%s:%d: a second version; keep only one", name, i+1)
		}
		var err error
		if request, err = ParseRequest(line); err != nil {
			return Request{}, fault.New(fault.Invalid, "%s:%d: %v", name, i+1, err)
		}
	}
	if request.text == "" {
		return Request{}, fault.New(fault.Invalid, "%s: holds no version; remove it, or %s", name, forms)
	}
	request.File = name
	return request, nil
}

// decodeText undoes what Windows editors and shells do to a text file.
func decodeText(b []byte) string {
	if order := utf16Order(b); order != nil {
		units := make([]uint16, len(b)/2)
		for i := range units {
			units[i] = order.Uint16(b[2*i:])
		}
		b = []byte(string(utf16.Decode(units)))
	}
	return string(bytes.TrimPrefix(b, []byte("\ufeff")))
}

// utf16Order goes by the byte order mark, or else by the zero half of a first ASCII character.
func utf16Order(b []byte) binary.ByteOrder {
	switch {
	case len(b) == 0 || len(b)%2 != 0:
		return nil
	case b[0] == 0xff && b[1] == 0xfe, b[1] == 0:
		return binary.LittleEndian
	case b[0] == 0xfe && b[1] == 0xff, b[0] == 0:
		return binary.BigEndian
	}
	return nil
}
