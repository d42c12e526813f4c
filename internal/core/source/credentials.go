package source

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	// secretParameter matches the query parameters of signed URLs and tokens.
	secretParameter = regexp.MustCompile(
		`(?i)token|signature|credential|secret|passw|(api|access|ssh|private)[-_]?key|^(sig|key|auth|authorization|jwt|pwd)$`,
	)
	// tokenPrefix matches the marks that GitHub, GitLab and Atlassian put on their tokens.
	tokenPrefix = regexp.MustCompile(`^(gh[pousr]_|github_pat_|gl[a-z]{1,4}t-|AT(BB|ATT|CTT))`)
	longWord    = regexp.MustCompile(`[A-Za-z0-9_]{20,}`)
	userInfo    = regexp.MustCompile(`^((?:\w+::)?https?://)([^/?]*)@`)
)

func hasCredential() error {
	return invalid("contains a credential; remove it, and name a Secret in sourceSecret, " +
		"or for a cloud store use the worker's own identity")
}

func hasSecretOption(address string) bool {
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // A malformed query is refused later.
	for name := range values {
		if secretParameter.MatchString(name) {
			return true
		}
	}
	return false
}

// checkUser allows a user's name in a URL, as in the clone URLs of Azure DevOps and Bitbucket.
// Forges also take a token in that place, so a name that looks like a token is refused.
func checkUser(u *url.URL) error {
	if _, hasPassword := u.User.Password(); hasPassword {
		return hasCredential()
	}
	name := u.User.Username()
	if strings.HasPrefix(name, "-") || !plainText(name) {
		return invalid(`has a user name that begins with "-" or holds a control character; correct it`)
	}
	namesOwner := strings.HasPrefix(u.Path, "/"+name+"/")
	if u.Scheme != "ssh" && !namesOwner && looksLikeToken(name) {
		return hasCredential()
	}
	return nil
}

func looksLikeToken(name string) bool {
	word := longWord.FindString(name)
	random := strings.ContainsAny(word, "0123456789") || word != strings.ToLower(word)
	return random || tokenPrefix.MatchString(name)
}

// Location is where a registry or a web page says that the code is.
// Unlike a source it may be signed or hold a password, so it is never stored or shown.
type Location struct {
	Address            Address
	Username, Password string
}

// ParseLocation reads a location. A server may name no file of the machine that asks, and no registry.
func ParseLocation(s string) (Location, error) {
	var l Location
	if m := userInfo.FindStringSubmatch(s); m != nil {
		u, err := url.Parse("https://" + m[2] + "@host")
		if err != nil {
			return l, invalid("has a malformed user name or password")
		}
		l.Username = u.User.Username()
		l.Password, _ = u.User.Password()
		s = m[1] + s[len(m[0]):]
	}
	if !plainText(s) {
		return l, invalid("has a control character")
	}
	a, err := parse(strings.TrimSpace(s))
	if err != nil {
		return l, err
	}
	if a.Kind == Local || a.Kind == Registry || strings.HasPrefix(a.URL, "file:") {
		return l, invalid("must be the URL of a repository or archive on a server")
	}
	l.Address = a
	return l, nil
}
