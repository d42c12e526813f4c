package engine

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/hashicorp/go-version"

	"furrow/internal/core/fault"
)

// The requests that are words.
const (
	Latest        = "latest"
	LatestAllowed = "latest-allowed"
	MinRequired   = "min-required"
)

const (
	maxRequest = 256
	forms      = `use an exact version such as "1.9.8", a constraint such as "~> 1.9.0", latest, latest:REGEX, ` +
		`latest-allowed or min-required`
)

var (
	// An exact version becomes part of paths and URLs, so this is stricter than go-version.
	exactVersion = regexp.MustCompile(
		`^(0|[1-9]\d{0,8})\.(0|[1-9]\d{0,8})\.(0|[1-9]\d{0,8})(-[0-9A-Za-z]+([.-][0-9A-Za-z]+)*)?$`,
	)
	shortVersion = regexp.MustCompile(`^\d+(\.\d+)?$`)
	regexEscape  = regexp.MustCompile(`\\.|\[:[a-z]+:\]`)
	// tfenv's patterns are POSIX basic ones, whose operators are escaped. No version holds these characters,
	// so both spellings can mean the operator.
	basicOperators = strings.NewReplacer(
		`\\`, `\\`, `\(`, `(`, `\)`, `)`, `\{`, `{`, `\}`, `}`, `\|`, `|`, `\+`, `+`, `\?`, `?`,
	)
)

// IsExact reports whether s is a whole version with no leading v, such as 1.9.8 or 1.10.0-rc1.
func IsExact(s string) bool { return len(s) <= maxRequest && exactVersion.MatchString(s) }

// Validate returns a fault.Invalid if c names no engine or no kind of version. Empty fields are valid.
func (c Choice) Validate() error {
	if c.Binary != "" && c.Binary != Tofu && c.Binary != Terraform {
		return fault.New(fault.Invalid, "engine binary %.64q is unknown; use %q or %q", c.Binary, Tofu, Terraform)
	}
	_, err := ParseRequest(c.Version)
	return err
}

// Request is a parsed Choice.Version.
type Request struct {
	// File is the version file that the request came from, if any. Errors name it.
	File string

	text        string
	exact       bool
	pattern     *regexp.Regexp
	constraints version.Constraints
}

// ParseRequest reads the forms that Choice.Version lists. The empty string means latest-allowed.
// REGEX is unanchored, in Go's or POSIX basic syntax. Errors are fault.Invalid.
func ParseRequest(s string) (Request, error) {
	if len(s) > maxRequest {
		return Request{}, fault.New(fault.Invalid, "engine version is longer than %d bytes; %s", maxRequest, forms)
	}
	s = strings.TrimSpace(s)
	bare := strings.TrimPrefix(s, "v")
	switch {
	case s == "":
		return Request{text: LatestAllowed}, nil
	case s == Latest || s == LatestAllowed || s == MinRequired:
		return Request{text: s}, nil
	case strings.HasPrefix(s, Latest+":"):
		return parsePattern(s)
	case IsExact(bare):
		return Request{text: bare, exact: true}, nil
	case shortVersion.MatchString(bare):
		// The engines would read 1.7 as 1.7.0, and most people as the newest 1.7.x. Neither is safe to guess.
		return Request{}, fault.New(fault.Invalid,
			`engine version %q is incomplete, and is not taken as a prefix; `+
				`use "~> %s.0" for the newest %[2]s.x, or give all three numbers`,
			s, bare)
	}
	constraints, err := version.NewConstraint(s)
	if err != nil || !strings.ContainsAny(s, "<>=,") {
		return Request{}, fault.New(fault.Invalid, "engine version %q is not understood; %s", s, forms)
	}
	return Request{text: s, constraints: constraints}, nil
}

func parsePattern(s string) (Request, error) {
	expr := strings.TrimPrefix(s, Latest+":")
	if expr == "" {
		return Request{}, fault.New(fault.Invalid,
			`engine version %q has no regular expression; use "latest" or, for example, "latest:^1.9"`, s)
	}
	pattern, err := regexp.Compile(basicOperators.Replace(expr))
	if err != nil {
		return Request{}, fault.New(fault.Invalid, "engine version %q: %v", s, err)
	}
	return Request{text: s, pattern: pattern}, nil
}

// Exact returns the version that r names, if it is an exact version.
func (r Request) Exact() (string, bool) {
	if !r.exact {
		return "", false
	}
	return r.text, true
}

// String returns r as ParseRequest reads it.
func (r Request) String() string { return r.text }

// namesPrerelease reports whether r asks for the pre-release v in particular.
func (r Request) namesPrerelease(v *version.Version) bool {
	if r.pattern != nil {
		// Any letter in the pattern asks for a pre-release, except the letter of an escape such as \d.
		return strings.ContainsFunc(regexEscape.ReplaceAllString(r.pattern.String(), ""), unicode.IsLetter)
	}
	return r.exact || pins(r.constraints, v)
}

// pins reports whether one of the constraints is "= v".
func pins(constraints version.Constraints, v *version.Version) bool {
	for _, c := range constraints {
		if strings.TrimLeft(strings.TrimSpace(c.String()), "=v \t") == v.Original() {
			return true
		}
	}
	return false
}
