package signin

import (
	"slices"
	"strings"

	"furrow/internal/core/fault"
)

// Identity is what an OpenID Connect provider says of someone. Only the issuer and the subject
// identify them: a name can be changed, or given to someone else.
type Identity struct {
	Issuer, Subject string
	Name, Email     string
	// EmailVerified is whether the provider vouches that the address is theirs.
	EmailVerified bool
	Groups        []string
	// InfoError is why the provider's user info could not be read, if it was needed. GroupsUnknown then says that the
	// person's groups were to come from that user info.
	InfoError     error
	GroupsUnknown bool
}

// The limits of what a provider may say. The first is OpenID Connect's own, for a subject.
const (
	MaxClaim  = 255
	MaxGroups = 5000
)

// Check returns an error unless the identity can be stored and compared.
func (id Identity) Check() error {
	text := strings.Join(slices.Concat([]string{id.Subject, id.Email}, id.Groups), "")
	if len(id.Subject) > MaxClaim || len(id.Email) > MaxClaim || len(id.Groups) > MaxGroups ||
		strings.ContainsRune(text, 0) {
		return fault.New(fault.Invalid,
			"the identity provider's claims must have no NUL, a subject and an email address of at most %d bytes, "+
				"and at most %d groups",
			MaxClaim, MaxGroups)
	}
	return nil
}

// InAny reports whether the person is in one of the groups.
func (id Identity) InAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(id.Groups, group) })
}

// maxStem leaves room in a name for a suffix that makes it unique.
const maxStem = 40

// UserName proposes a name for the person's user.
func (id Identity) UserName() string {
	for _, claim := range []string{id.Name, id.Email} {
		local, _, _ := strings.Cut(strings.ToLower(claim), "@")
		name := strings.Map(func(r rune) rune {
			if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '.' || r == '_' {
				return r
			}
			return '-'
		}, local)
		name = strings.Trim(name, "-.")
		if name != "" {
			return name[:min(len(name), maxStem)]
		}
	}
	return "user"
}
