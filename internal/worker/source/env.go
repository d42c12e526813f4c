package source

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/source"
)

// environment holds a request's variables. A fetch never changes those of the process,
// because fetches with different identities run side by side.
type environment map[string]string

func parseEnv(entries []string) environment {
	env := environment{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

// first returns the value of the first of names that has one.
func (e environment) first(names ...string) string {
	for _, name := range names {
		if e[name] != "" {
			return e[name]
		}
	}
	return ""
}

func (e environment) isTrue(name string) bool {
	return strings.EqualFold(e[name], "true") || e[name] == "1"
}

// inHome returns a path below the home directory, or "" if there is no home.
func (e environment) inHome(rel string) string {
	if e["HOME"] == "" {
		return ""
	}
	return filepath.Join(e["HOME"], rel)
}

func (e environment) list() []string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		entries = append(entries, name+"="+e[name])
	}
	return entries
}

// lookPath finds a program on this environment's PATH.
func (e environment) lookPath(name string) (string, bool) {
	for _, dir := range filepath.SplitList(e["PATH"]) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return path, true
		}
	}
	return "", false
}

var (
	secretVariable = regexp.MustCompile(`(TOKEN|SECRET|PASSWORD|_KEY|CONNECTION_STRING|CLIENT_CERTIFICATE)$|^TF_TOKEN_`)
	urlUser        = regexp.MustCompile(`(https?://)[^/\s]*@`)
	urlQuery       = regexp.MustCompile(`(https?://[^?\s]*)\?[^\s"']*`)
)

// redact removes secrets from text that a remote server, git or an SDK may have had a hand in.
func redact(text string, c source.Credentials, env environment) string {
	secrets := []string{strings.TrimSpace(c.Password)}
	for name, value := range env {
		// Masking a value as short as "test" would garble the message and protect nothing.
		if len(value) >= 8 && secretVariable.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	// Longest first, in case one contains another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "$1"), "$1")
}
