// Package ident makes IDs and secret tokens, and checks the names that users choose.
package ident

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"furrow/internal/core/fault"
)

// New returns a random ID such as "run-x7k2m4q6s3t5v7w2". IDs are lower case, so they are safe
// as file names on every file system.
func New(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:16]) }

// NewSecret returns a random bearer secret.
func NewSecret(prefix string) string { return prefix + "_" + rand.Text() + rand.Text() }

// Hash returns the form in which a secret from NewSecret is stored and looked up.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// MaxName is the longest name, as in HCP Terraform.
const MaxName = 90

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*$`)

// CheckName returns an error unless name can name a workspace or another document.
func CheckName(name string) error {
	switch {
	case name == "":
		return fault.New(fault.Invalid, "a name is required")
	case len(name) > MaxName:
		return fault.New(fault.Invalid, "the name has %d characters; the limit is %d", len(name), MaxName)
	case !namePattern.MatchString(name):
		return fault.New(fault.Invalid,
			"%q is not a valid name; use letters, digits, '_', and after the first character '-' and '.'", name)
	}
	return nil
}
