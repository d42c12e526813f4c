package source

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	scpLike = regexp.MustCompile(`^(?:(\w[\w.+-]*)@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\]):([^:-].*)$`)
	forge   = regexp.MustCompile(`^((?:github\.com|bitbucket\.org)/[^/]+/[^/]+?)(?:\.git)?(?:/(.*))?$`)
	// badRef matches what git check-ref-format refuses, and what git would read as an option or a refspec.
	badRef = regexp.MustCompile(`^[-+/.]|[/.]$|^@$|\.\.|//|/\.|@\{|\.lock(/|$)|[\x00-\x20\x7f~^:?*\[\\]`)
	// ancestry matches the end of a ref such as main~2 or v1^{}.
	ancestry = regexp.MustCompile(`(?:\^\{(?:commit)?\}|[~^][0-9]*)+$`)
)

// expandForge turns github.com/ORG/REPO/DIR, and the same at Bitbucket, into a clone URL and a subdirectory.
func expandForge(origin string) (expanded, subdir string, ok bool) {
	m := forge.FindStringSubmatch(origin)
	if m == nil {
		return origin, "", false
	}
	return "https://" + m[1] + ".git", m[2], true
}

// SCPToSSH rewrites git@host:path as the engines do. The path then starts at the server's root.
func SCPToSSH(origin string) string {
	m := scpLike.FindStringSubmatch(origin)
	if m == nil {
		return origin
	}
	return "ssh://" + m[1] + "@" + m[2] + "/" + strings.TrimPrefix(m[3], "/")
}

// CutAncestry splits a git ref such as main~2 into the name that a remote knows, and the way back from there.
func CutAncestry(ref string) (name, steps string) {
	steps = ancestry.FindString(ref)
	return strings.TrimSuffix(ref, steps), steps
}

func parseGit(origin string, o options) (Address, error) {
	if strings.HasPrefix(origin, "/") {
		origin = "file://" + origin
	}
	if err := checkGitURL(origin); err != nil {
		return Address{}, err
	}
	if err := o.only("a git source", "ref", "depth"); err != nil {
		return Address{}, err
	}
	// The depth changes no file, and only the commit that is needed is fetched anyway.
	if _, err := strconv.Atoi(o.Get("depth")); err != nil && o.Has("depth") {
		return Address{}, invalid("has a depth that is not a number; write depth=1, or remove it")
	}
	ref := o.Get("ref")
	if name, _ := CutAncestry(ref); ref != "" && (name == "" || badRef.MatchString(name)) {
		return Address{}, invalid(`has a ref that is not a branch, tag or commit name; correct it, writing "+" as %%2B`)
	}
	return Address{Kind: Git, URL: origin, Ref: ref}, nil
}

func parseMercurial(origin string, o options) (Address, error) {
	if strings.HasPrefix(origin, "/") {
		origin = "file://" + origin
	}
	if strings.HasPrefix(origin, "git://") {
		return Address{}, unknownTransport()
	}
	if err := checkRepositoryURL(origin); err != nil {
		return Address{}, err
	}
	return Address{Kind: Mercurial, URL: origin, Ref: o.Get("rev")}, o.only("a Mercurial source", "rev")
}

func checkGitURL(raw string) error {
	m := scpLike.FindStringSubmatch(raw)
	if m == nil || strings.Contains(raw, "://") {
		return checkRepositoryURL(raw)
	}
	// user:password@host:path would otherwise pass as a path on the host "user".
	if first, _, _ := strings.Cut(m[3], "/"); strings.Contains(first, "@") {
		return hasCredential()
	}
	return nil
}

func checkRepositoryURL(raw string) error {
	switch scheme, _, _ := strings.Cut(raw, "://"); scheme {
	case "https", "http", "git":
		_, err := parseURL(raw)
		return err
	case "ssh":
		u, err := parseURL(raw)
		if err != nil {
			return err
		}
		if len(u.Path) < 2 {
			return invalid("is not a valid ssh address; write ssh://user@host/path")
		}
		return nil
	case "file":
		if u, err := url.Parse(raw); err != nil || !strings.HasPrefix(raw, "file:///") || len(u.Path) < 2 {
			return invalid("is not a valid file address; write file:///absolute/path")
		}
		return nil
	}
	return unknownTransport()
}

func unknownTransport() error {
	return invalid("uses a transport that is not supported; use https://, ssh://, file:///, or for git user@host:path")
}
