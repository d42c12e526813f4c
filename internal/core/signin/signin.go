// Package signin holds the rules of signing in: what a password must be, how often one may be
// guessed, how long each secret lasts, and what a command line may ask for.
package signin

import (
	"net/netip"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"furrow/internal/core/fault"
)

// How long each secret lasts.
const (
	// DefaultSessionLife counts from the sign-in. Use does not extend a session, so the user's groups are read
	// regularly.
	DefaultSessionLife = 12 * time.Hour
	// LinkLife is how long a sign-in link lasts that users make for themselves.
	LinkLife = 15 * time.Minute
	// InvitationLife is how long a sign-in link lasts that an admin makes for someone else.
	InvitationLife = 24 * time.Hour
	// CodeLife is how long an authorization code lasts. A command line redeems its code at once.
	CodeLife = time.Minute
	// DeviceLife is how long a browser is known after a sign-in with a password.
	DeviceLife = 180 * 24 * time.Hour
	// DefaultTokenLife is how long a token lasts that a command line gets by logging in.
	DefaultTokenLife = 30 * 24 * time.Hour
	// MaxTokenLife is the most that can be chosen for such a token.
	MaxTokenLife = 365 * 24 * time.Hour
)

// These are the paths that sign-in links lead to. An invitation's page waits for a click, because a preview in a mail
// or chat program would otherwise use the link up.
const (
	LinkPath       = "/login/link"
	InvitationPath = "/login/invitation"
)

// The length of a password, in characters.
const (
	MinPassword = 12
	MaxPassword = 256
)

// CheckPassword returns an error unless the user may choose the password. The error never quotes it.
func CheckPassword(user, password string) error {
	switch n := utf8.RuneCountInString(password); {
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return fault.New(fault.Invalid, "a password must be one line of text, with no control characters")
	case n < MinPassword:
		return fault.New(fault.Invalid, "the password is too short; use at least %d characters", MinPassword)
	case n > MaxPassword:
		return fault.New(fault.Invalid, "the password is too long; use at most %d characters", MaxPassword)
	case strings.EqualFold(password, user):
		return fault.New(fault.Invalid, "the password is the user's name; choose another")
	}
	return nil
}

// These are the numbers of failed sign-ins allowed in one window. A window begins with its first failure.
const (
	FailureWindow      = 15 * time.Minute
	FailuresPerAccount = 10
	FailuresPerAddress = 30
)

// Limit is a count of failures, and the most that it may reach.
type Limit struct {
	Key  string
	Most int
}

// AccountLimit counts the guesses at one name, whether or not a user has it.
func AccountLimit(name string) Limit {
	return Limit{"account " + strings.ToLower(name), FailuresPerAccount}
}

// DeviceLimit counts the guesses from a browser or a session that has already proved to be the user's. It replaces the
// other limits there, so that a stranger's guesses cannot lock the user out.
func DeviceLimit(id string) Limit { return Limit{"device " + id, FailuresPerAccount} }

// AddressLimit counts the guesses from one client. An IPv6 client has a whole /64 to choose from.
func AddressLimit(address netip.Addr) Limit {
	address = address.Unmap()
	if address.Is6() {
		address = netip.PrefixFrom(address.WithZone(""), 64).Masked().Addr()
	}
	return Limit{"address " + address.String(), FailuresPerAddress}
}

// NoiseLimit counts one client's invalid links and failed single sign-ons. Neither can be guessed, so this limit
// refuses no request. It only keeps such failures from flooding the audit log.
func NoiseLimit(address netip.Addr) Limit {
	return Limit{"noise " + AddressLimit(address).Key, FailuresPerAddress}
}
