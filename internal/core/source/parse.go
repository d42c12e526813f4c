package source

import (
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"furrow/internal/core/fault"
)

// MaxLength is the most bytes that an address may have.
const MaxLength = 2048

const forms = "use git::URL, https://, s3://, gs://, azblob:// or a directory such as ./app"

var (
	scpLike    = regexp.MustCompile(`^(?:(\w[\w.+-]*)@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\]):([^:-].*)$`)
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	// The account becomes part of a host name that is sent credentials.
	azureAccount = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	// badRef matches what git check-ref-format refuses, and what git would read as an option or a refspec.
	badRef = regexp.MustCompile(`^[-+/.]|[/.]$|^@$|\.\.|//|/\.|@\{|\.lock(/|$)|[\x00-\x20\x7f~^:?*\[\\]`)
	// secretParameter matches the query parameters of signed URLs and tokens.
	secretParameter = regexp.MustCompile(`(?i)token|signature|credential|secret|passw|(api|access|ssh|private)[-_]?key|^(sig|key|auth|authorization|jwt|pwd)$`)
)

// invalid never quotes the address: a malformed one may hold a secret anywhere.
func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "source "+format, args...)
}

func hasCredential() error {
	return invalid("contains a credential; remove it, and use a Secret for git or the worker's own identity for a cloud store")
}

// Parse reads a source address:
//
//	git::URL[//subdir][?ref=REF]      over https, ssh (also user@host:path) or file
//	https://host/archive[//subdir]
//	s3://bucket/key[//subdir]
//	gs://bucket/object[//subdir]
//	azblob://account/container/blob[//subdir]
//	./dir[//subdir]                   also ., ../dir and /dir
//
// Every refusal is fault.Invalid.
func Parse(s string) (Address, error) {
	if s == "" {
		return Address{}, invalid("is empty; " + forms)
	}
	if !plainText(s) || strings.TrimSpace(s) != s {
		return Address{}, invalid("has a control character or surrounding space; remove it")
	}
	a, err := parse(s)
	if err != nil {
		return Address{}, err
	}
	if max(len(s), len(a.String())) > MaxLength {
		return Address{}, invalid("is longer than the limit of %d bytes", MaxLength)
	}
	return a, nil
}

func plainText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

func parse(s string) (Address, error) {
	if first, _, _ := strings.Cut(s, "/"); first == "" || first == "." || first == ".." {
		return parseLocal(s)
	}
	s, isGit := strings.CutPrefix(s, "git::")
	s, query, _ := strings.Cut(s, "?")
	options, err := parseQuery(query)
	if err != nil {
		return Address{}, err
	}
	var a Address
	if a.URL, a.Subdir, err = cutSubdir(s); err != nil {
		return Address{}, err
	}
	if isGit {
		a.Kind = Git
		if err := checkGitURL(a.URL); err != nil {
			return Address{}, err
		}
		a.Ref, err = parseRef(options)
		return a, err
	}
	switch scheme, _, _ := strings.Cut(a.URL, "://"); scheme {
	case a.URL:
		return a, invalid("is not an address that can be fetched; " + forms)
	case "https", "http":
		a.Kind = HTTPS
		if strings.HasSuffix(a.URL, ".git") {
			return a, invalid("looks like a git repository; put git:: before it")
		}
		if query != "" {
			a.URL += "?" + query
		}
		return a, checkWebURL(a.URL, options)
	case "s3":
		a.Kind = S3
	case "gs":
		a.Kind = GCS
	case "azblob":
		a.Kind = Azure
	default:
		return a, invalid("has an unknown scheme; " + forms)
	}
	if query != "" {
		return a, invalid("in a cloud store takes no query options; set the region or endpoint in the environment of the worker or a Profile")
	}
	return a, checkObject(a)
}

func parseLocal(s string) (Address, error) {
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

func parseQuery(query string) (url.Values, error) {
	options, err := url.ParseQuery(query)
	for name := range options {
		if secretParameter.MatchString(name) {
			return nil, hasCredential()
		}
	}
	if err != nil {
		return nil, invalid("has a malformed query; write it as ?name=value&name=value, percent-encoded")
	}
	return options, nil
}

// cutSubdir splits at the first "//" after the scheme's.
func cutSubdir(s string) (origin, subdir string, err error) {
	start := 0
	if i := strings.Index(s, "://"); i >= 0 && !strings.Contains(s[:i], "/") {
		start = i + len("://")
	}
	rest, subdir, _ := strings.Cut(s[start:], "//")
	if strings.Contains(rest, "#") || strings.TrimSpace(rest) != rest {
		return "", "", invalid("has a # or a stray space; name a directory with //subdir and a git ref with ?ref=")
	}
	subdir, err = cleanSubdir(subdir)
	return s[:start] + rest, subdir, err
}

func cleanSubdir(subdir string) (string, error) {
	if slices.Contains(strings.Split(subdir, "/"), "..") {
		return "", invalid(`has a subdirectory with ".."; name one inside the repository or archive`)
	}
	subdir = path.Clean("/" + subdir)[1:]
	if strings.TrimSpace(subdir) != subdir {
		return "", invalid("has a space around its subdirectory; remove it")
	}
	return subdir, nil
}

func checkGitURL(raw string) error {
	scheme, _, hasScheme := strings.Cut(raw, "://")
	switch {
	case !hasScheme:
		m := scpLike.FindStringSubmatch(raw)
		if m == nil {
			break
		}
		// user:password@host:path would otherwise pass as a path on the host "user".
		if first, _, _ := strings.Cut(m[3], "/"); strings.Contains(first, "@") {
			return hasCredential()
		}
		return nil
	case scheme == "https" || scheme == "http":
		return checkWebURL(raw, nil)
	case scheme == "ssh":
		u, err := parseURL(raw)
		if err != nil {
			return err
		}
		if _, has := u.User.Password(); has {
			return hasCredential()
		}
		if user := u.User.Username(); strings.HasPrefix(user, "-") || !plainText(user) || len(u.Path) < 2 {
			return invalid("is not a valid ssh address; write git::ssh://user@host/path")
		}
		return nil
	case scheme == "file":
		if u, err := url.Parse(raw); err != nil || !strings.HasPrefix(raw, "file:///") || len(u.Path) < 2 {
			return invalid("is not a valid file address; write git::file:///absolute/path")
		}
		return nil
	}
	return invalid("uses a git transport that is not supported; use https://, ssh://, user@host:path or file:///")
}

func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, invalid("is not a valid URL; check its host, port and percent-encoding, and leave out any credential")
	}
	if host := u.Hostname(); host == "" || host[0] == '-' {
		return nil, invalid(`has no host, or one that begins with "-"; correct it`)
	}
	return u, nil
}

func checkWebURL(raw string, options url.Values) error {
	u, err := parseURL(raw)
	if err != nil {
		return err
	}
	// A user name alone is refused too: forges take a token in that place.
	if u.User != nil {
		return hasCredential()
	}
	if strings.Contains(raw, "#") {
		return invalid("has a #; name a directory with //subdir")
	}
	if u.Scheme == "http" && !isLoopback(u.Hostname()) {
		return invalid("uses http://, which lets anyone on the way change the code; use https://")
	}
	// The engines act on these themselves. Sent on to the server, they would be silently ignored.
	for _, name := range []string{"checksum", "archive"} {
		if options.Has(name) {
			return invalid("has the option %q, which is not supported; remove it", name)
		}
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func parseRef(options url.Values) (string, error) {
	refs := options["ref"]
	switch {
	case len(options) == 0:
		return "", nil
	case options.Has("depth"):
		return "", invalid(`has the git option "depth"; remove it, since only the commit needed is fetched`)
	case len(options) > 1 || len(refs) == 0:
		return "", invalid("has an unknown git option; only ?ref= is supported")
	case len(refs) > 1:
		return "", invalid("has more than one ref; keep one")
	case refs[0] == "" || !plainText(refs[0]) || badRef.MatchString(refs[0]):
		return "", invalid(`has a ref that is not a branch, tag or commit name; correct it, writing "+" as %%2B`)
	}
	return refs[0], nil
}

func checkObject(a Address) error {
	bucket, key := a.Object()
	if strings.Contains(bucket, "@") {
		return hasCredential()
	}
	valid := bucketName.MatchString(bucket) && key != "" && !strings.HasSuffix(key, "/")
	form := "s3://bucket/key"
	switch a.Kind {
	case GCS:
		form = "gs://bucket/object"
	case Azure:
		form = "azblob://account/container/blob"
		container, blob, _ := strings.Cut(key, "/")
		valid = valid && azureAccount.MatchString(bucket) && container != "" && blob != ""
	}
	if !valid {
		return invalid("does not name an archive; write %s", form)
	}
	return nil
}
