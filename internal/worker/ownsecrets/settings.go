package ownsecrets

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Tools name their settings alike, in variables and in files. These match a name without its '_' and '-'.
var (
	secretWord   = regexp.MustCompile(`(?i)secret|token|passw|passphrase`)
	secretEnding = regexp.MustCompile(`(?i)^auth$|(.key|keydata|keycontent|keyfilejson|secretid|credentials?|` +
		`connectionstring|identityheader|clientcertificate|sas|jwt|pass)$`)
	// aboutSecret matches a setting that only says where a secret is, or what it is for.
	aboutSecret = regexp.MustCompile(`(?i)(public|host|signing|kms.*)key$|(file|filename|path|dir|url|uri|endpoint|` +
		`host|id|name|type|ttl|time|region|method|source|helper|command|provider|arn|audience|scopes?|version|mount|` +
		`authentication)$|expir`)
	separators = strings.NewReplacer("_", "", "-", "")
)

func namesSecret(name string) bool {
	name = separators.Replace(name)
	if strings.HasSuffix(strings.ToLower(name), "secretid") {
		return true
	}
	return (secretWord.MatchString(name) || secretEnding.MatchString(name)) && !aboutSecret.MatchString(name)
}

// commonValue matches what is too short, or too like a word, to be masked without ruining logs.
var commonValue = regexp.MustCompile(`^(?s:.{0,5}|[A-Za-z]{0,8})$`)

// isOrdinary reports whether a value is no secret, whatever its setting is called.
func isOrdinary(value string) bool {
	if commonValue.MatchString(value) {
		return true
	}
	// A key in base64 may begin with a slash too, so only a file that exists counts.
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}

// InValue returns the secrets in the value of one variable. It reads no file.
func InValue(name, value string) []string {
	value = strings.TrimSpace(value)
	secrets := inText(value)
	if strings.HasSuffix(strings.ToLower(name), "_proxy") && !strings.Contains(value, "://") {
		secrets = append(secrets, inText("http://"+value)...)
	}
	return slices.DeleteFunc(append(secrets, whole(name, value)...), isOrdinary)
}

// whole returns the value, if its name says that it is a secret. Of a document, a key in PEM or an address,
// only some parts are, and inText finds those.
func whole(name, value string) []string {
	hasParts := strings.HasPrefix(value, "{") && json.Valid([]byte(value)) ||
		strings.Contains(value, "-----BEGIN") || strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://")
	if hasParts || !namesSecret(name) {
		return nil
	}
	secrets := []string{value}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return secrets
	}
	// Docker keeps USER:PASSWORD in base64, and a kubeconfig its key.
	if _, password, ok := strings.Cut(string(decoded), ":"); ok && name == "auth" {
		secrets = append(secrets, password)
	}
	return append(secrets, keyLines(string(decoded))...)
}

var (
	// jsonField is matched wherever it stands, since gcloud keeps JSON inside a database.
	jsonField = regexp.MustCompile(`"([\w-]+)"\s*:\s*("(?:[^"\\\n]|\\.)*")`)
	// lineField is a setting of INI or YAML, or a part of a connection string.
	lineField = regexp.MustCompile(`(?m)(?:^|[;{,])[ \t-]*([\w-]+)[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\r\n]*))`)
	// listedVariable is how a kubeconfig gives a variable to the program that signs in.
	listedVariable = regexp.MustCompile(`name: *(\w+)\s+value: *["']?([^"'\s]+)`)
	// marked matches a secret that is known by what stands before it: in .netrc, a header, a signed URL
	// or a connection string. Google's access tokens are known by their own start.
	marked = regexp.MustCompile(`(?i)\bpassword\s+([^\s=:]\S*)|\b(?:bearer|basic) +([\w.~+/=-]{12,})|` +
		`(?:[?&;]sig|\b(?:access_|private_)?token|\baccountkey|\bpassword)=([^&;\s"']+)|(ya29\.[\w.-]+)`)
	userInfo   = regexp.MustCompile(`://([^/\s"]+)@`)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)-----END`)
)

// inText returns the secrets in settings of any of the usual formats.
func inText(text string) []string {
	secrets := keyLines(text)
	for _, field := range jsonField.FindAllStringSubmatch(text, -1) {
		var value string
		if json.Unmarshal([]byte(field[2]), &value) == nil {
			secrets = append(secrets, whole(field[1], value)...)
			secrets = append(secrets, keyLines(value)...)
		}
	}
	for _, field := range lineField.FindAllStringSubmatch(text, -1) {
		bare, _, _ := strings.Cut(field[4], " #")
		secrets = append(secrets, whole(field[1], field[2]+field[3]+strings.TrimSpace(bare))...)
	}
	for _, field := range listedVariable.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, whole(field[1], field[2])...)
	}
	for _, match := range marked.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, strings.Join(match[1:], ""))
	}
	for _, match := range userInfo.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, inUserInfo(match[1])...)
	}
	return secrets
}

// shortestToken tells a token that stands alone before a URL's host from a user's name.
const shortestToken = 20

// inUserInfo returns the secrets in what stands before the '@' of a URL.
func inUserInfo(info string) []string {
	user, password, _ := strings.Cut(info, ":")
	var secrets []string
	if len(user) >= shortestToken && (password == "" || password == "x-oauth-basic") {
		secrets = append(secrets, user)
	}
	if password == "" || password == "x-oauth-basic" {
		return secrets
	}
	// The pair is masked too, for a password that is too like a word to be masked by itself.
	secrets = append(secrets, password)
	if isOrdinary(password) {
		secrets = append(secrets, info)
	}
	if plain, err := url.PathUnescape(password); err == nil {
		secrets = append(secrets, plain, base64.StdEncoding.EncodeToString([]byte(user+":"+plain)))
	}
	return secrets
}

// keyLines returns the lines of private keys in PEM, without those that all keys have.
func keyLines(text string) []string {
	var lines []string
	for _, key := range privateKey.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(key[1]) {
			line = strings.TrimSpace(line)
			if !strings.ContainsAny(line, `:\`) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
