package console

import (
	"errors"
	"fmt"
	"os"

	"furrow/internal/core/plaintext"
)

// ReadText reads a file as any editor may have saved it.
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
