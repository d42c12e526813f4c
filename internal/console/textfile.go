package console

import (
	"errors"
	"fmt"
	"os"

	"furrow/internal/core/plaintext"
)

// ReadText reads a text file in UTF-8, or in UTF-16 with a byte-order mark.
func ReadText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := plaintext.Decode(data)
	if bad, ok := errors.AsType[*plaintext.Error](err); ok {
		return "", fmt.Errorf("%s:%d: %w", path, bad.Line, bad)
	}
	return text, err
}
