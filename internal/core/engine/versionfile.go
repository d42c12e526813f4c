package engine

import (
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/plaintext"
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
// in UTF-8 or in UTF-16 with a byte-order mark. Errors are fault.Invalid and begin with name.
func ParseVersionFile(name string, content []byte) (Request, error) {
	if len(content) > MaxVersionFile {
		return Request{}, fault.New(fault.Invalid, "%s: larger than %d bytes; it should hold one version",
			name, MaxVersionFile)
	}
	text, _ := plaintext.Decode(content) // A comment may be in any encoding.
	var request Request
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		if _, err := plaintext.Decode([]byte(line)); err != nil {
			return Request{}, fault.New(fault.Invalid, "%s:%d: %v", name, i+1, err)
		}
		if request.text != "" {
			return Request{}, fault.New(fault.Invalid, "%s:%d: a second version; keep only one", name, i+1)
		}
		var err error
		request, err = ParseRequest(line)
		if err != nil {
			return Request{}, fault.New(fault.Invalid, "%s:%d: %v", name, i+1, err)
		}
	}
	if request.text == "" {
		return Request{}, fault.New(fault.Invalid, "%s: holds no version; remove it, or %s", name, forms)
	}
	request.File = name
	return request, nil
}
