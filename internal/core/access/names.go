package access

import (
	"net/mail"
	"strings"
	"unicode"
	"unicode/utf8"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// The limits on what describes a project, a team or a token.
const (
	MaxText       = 256
	MaxOIDCGroups = 50
)

// CheckGroupName returns an error unless name can name a project or a team. Unlike other names, it may have spaces.
func CheckGroupName(name string) error {
	if name != strings.TrimSpace(name) || ident.CheckName(strings.ReplaceAll(name, " ", "_")) != nil {
		return fault.New(fault.Invalid,
			"%q is not a valid name; use up to %d letters, digits, '_', and after the first character '-', '.' and inner spaces",
			name, ident.MaxName)
	}
	return nil
}

// CheckText returns an error unless text is one short line.
func CheckText(what, text string) error {
	if len(text) > MaxText || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fault.New(fault.Invalid, "the %s must be one line of at most %d bytes", what, MaxText)
	}
	return nil
}

// CheckEmail returns an error unless address is empty or a bare email address.
func CheckEmail(address string) error {
	if parsed, err := mail.ParseAddress(address); address != "" && (err != nil || parsed.Address != address) {
		return fault.New(fault.Invalid, "%q is not an email address; write it as NAME@DOMAIN", address)
	}
	return CheckText("email address", address)
}
