package console

import (
	"os"

	"furrow/internal/core/plaintext"
)

// ReadText reads a file as any editor may have saved it.
func ReadText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return plaintext.Decode(data)
}
