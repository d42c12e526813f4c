package pool

import (
	"strings"
	"unicode"

	"furrow/internal/core/fault"
)

const (
	// MaxTokens is how many tokens a pool may have.
	MaxTokens = 1000
	// maxText is the most bytes in a token's description, and in a worker's name and version.
	maxText = 256
)

// CheckText refuses a token's description, or a worker's name or version, that is not one short line.
// The error names the text as what.
func CheckText(what, text string) error {
	if len(text) > maxText || strings.ContainsFunc(text, unicode.IsControl) {
		return fault.New(fault.Invalid, "%s must be one line of at most %d bytes", what, maxText)
	}
	return nil
}
