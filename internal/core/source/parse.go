package source

import (
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"furrow/internal/core/fault"
)

// MaxLength is the most bytes that an address may have.
const MaxLength = 2048

const forms = "write what a module block takes as its source, such as github.com/ORG/REPO, git::URL, " +
	"https://HOST/ARCHIVE or ./app"

var forcedGetter = regexp.MustCompile(`^([A-Za-z0-9]+)::`)

// invalid returns a refusal of an address. It never quotes the address, which may hold a secret anywhere if malformed.
func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "source "+format, args...)
}

// Parse reads a source address. It takes what the engines take as a module's source, unless that
// holds a credential, and also s3://, gs:// and azblob://. docs/sources.md lists the forms.
//
// Every refusal is fault.Invalid.
func Parse(s string) (Address, error) {
	if s == "" {
		return Address{}, invalid("is empty; " + forms)
	}
	if !plainText(s) || strings.TrimSpace(s) != s {
		return Address{}, invalid("has a control character or surrounding space; remove it")
	}
	if !isLocal(s) && hasSecretOption(s) {
		return Address{}, hasCredential()
	}
	a, err := parse(s)
	if err != nil {
		return Address{}, err
	}
	if max(len(s), len(a.String())) > MaxLength {
		return Address{}, invalid("is longer than the limit of %d bytes", MaxLength)
	}
	// A worker parses the printed address again, so it must come back the same. Decoding may have uncovered a character
	// that has a meaning in an address.
	for _, want := range []Address{a, a.Origin()} {
		written := want.String()
		again, err := parse(written)
		if err != nil || again != want || !plainText(written) || strings.TrimSpace(written) != written {
			return Address{}, invalid(
				`has a name with "?", "#", "//", a stray space or a control character in it; rename what it names`,
			)
		}
	}
	return a, nil
}

func plainText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

func parse(s string) (Address, error) {
	if isLocal(s) {
		return parseLocal(s)
	}
	getter := ""
	if m := forcedGetter.FindStringSubmatch(s); m != nil {
		getter = m[1]
		s = s[len(m[0]):]
	}
	s, query, _ := strings.Cut(s, "?")
	options, err := parseOptions(query)
	if err != nil {
		return Address{}, err
	}
	origin, subdir := cutSubdir(s)
	if strings.TrimSpace(origin) != origin {
		return Address{}, invalid("has a stray space; remove it")
	}
	origin, forgeSubdir, isForge := expandForge(origin)
	if isForge && getter == "" {
		getter = "git"
	}
	if getter == "" {
		getter = detect(origin)
	}
	if getter != "gcs" && strings.Contains(origin, "#") {
		return Address{}, invalid("has a #; name a directory with //subdir and a git ref with ?ref=")
	}
	a, err := parseOrigin(getter, origin, options)
	if err != nil {
		return Address{}, err
	}
	a.Subdir, err = cleanSubdir(forgeSubdir + "/" + subdir)
	return a, err
}

// detect infers the getter of an address that has no prefix such as "git::".
func detect(origin string) string {
	if scheme, _, has := strings.Cut(origin, "://"); has {
		return scheme + "://"
	}
	host, _, _ := strings.Cut(origin, "/")
	switch {
	case strings.HasPrefix(origin, "git@"):
		return "git@"
	case awsHost.MatchString(host):
		return "s3"
	case strings.HasSuffix(host, ".googleapis.com"):
		return "gcs"
	}
	return "registry"
}

func parseOrigin(getter, origin string, options options) (Address, error) {
	switch getter {
	case "git", "git://":
		return parseGit(origin, options)
	case "git@":
		return parseGit(SCPToSSH(origin), options)
	case "hg":
		return parseMercurial(origin, options)
	case "http", "https", "http://", "https://":
		return parseWeb(origin, options)
	case "s3":
		return parseS3URL(origin, options)
	case "gcs":
		return parseGCSURL(origin, options)
	case "s3://":
		return parseObject(Address{Kind: S3, URL: origin}, options)
	case "gs://":
		return parseObject(Address{Kind: GCS, URL: origin}, options)
	case "azblob://":
		return parseObject(Address{Kind: Azure, URL: origin}, options)
	case "oci://":
		return parseOCI(origin, options)
	case "file", "file://":
		return parseFileURL(origin, options)
	case "registry":
		return parseRegistry(origin, options)
	case "ssh://":
		return Address{}, invalid("looks like a git repository; put git:: before it")
	}
	return Address{}, invalid("has an unknown scheme; " + forms)
}

func isLocal(s string) bool {
	first, _, _ := strings.Cut(strings.ReplaceAll(s, `\`, "/"), "/")
	return first == "." || first == ".." || strings.HasPrefix(s, "/")
}

func parseLocal(s string) (Address, error) {
	if strings.HasPrefix(s, `.\`) || strings.HasPrefix(s, `..\`) {
		s = strings.ReplaceAll(s, `\`, "/")
	}
	dir, subdir, _ := strings.Cut(s, "//")
	if dir == "" {
		return Address{}, invalid("has no directory before //; " + forms)
	}
	if strings.TrimSpace(dir) != dir {
		return Address{}, invalid("has a space before //; remove it")
	}
	subdir, err := cleanSubdir(subdir)
	return Address{Kind: Local, URL: dir, Subdir: subdir}, err
}

func parseFileURL(origin string, options options) (Address, error) {
	name, err := url.PathUnescape(strings.TrimPrefix(origin, "file://"))
	if err != nil || !isLocal(name) {
		return Address{}, invalid("is not a valid file address; write file:///absolute/path, or ./dir")
	}
	return Address{Kind: Local, URL: name}, options.only("a local source")
}

// cutSubdir splits at the first "//" after the scheme's.
func cutSubdir(s string) (origin, subdir string) {
	start := 0
	if i := strings.Index(s, "://"); i >= 0 && !strings.Contains(s[:i], "/") {
		start = i + len("://")
	}
	rest, subdir, _ := strings.Cut(s[start:], "//")
	return s[:start] + rest, subdir
}

func cleanSubdir(subdir string) (string, error) {
	subdir = path.Clean("./" + subdir)
	switch {
	case subdir == ".":
		return "", nil
	case subdir == ".." || strings.HasPrefix(subdir, "../"):
		return "", invalid(`has a subdirectory that leads outside by ".."; name one inside the repository or archive`)
	case strings.TrimSpace(subdir) != subdir:
		return "", invalid("has a space around its subdirectory; remove it")
	}
	return subdir, nil
}

func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, invalid("is not a valid URL; check its host, port and percent-encoding, and leave out any credential")
	}
	if host := u.Hostname(); host == "" || host[0] == '-' {
		return nil, invalid(`has no host, or one that begins with "-"; correct it`)
	}
	return u, checkUser(u)
}

func parseWebURL(raw string) (*url.URL, error) {
	if !strings.HasPrefix(raw, "https://") && !strings.HasPrefix(raw, "http://") {
		return nil, invalid("needs a URL that begins with https://; correct it")
	}
	return parseURL(raw)
}

func parseWeb(origin string, options options) (Address, error) {
	if strings.HasSuffix(origin, ".git") {
		return Address{}, invalid("looks like a git repository; put git:: before it")
	}
	a := Address{Kind: HTTPS, URL: origin}
	if query := options.rawWithout("archive", "checksum"); query != "" {
		a.URL += "?" + query
	}
	if _, err := parseWebURL(a.URL); err != nil {
		return Address{}, err
	}
	if strings.Contains(a.URL, "#") {
		return Address{}, invalid("has a #; name a directory with //subdir")
	}
	return withArchiveOptions(a, options)
}
