package applyset

import (
	"regexp"
	"strings"
)

var (
	remoteURL = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://(?:.*@)?(\[[^\]]*\]|[^/:?#]+)(?::[0-9]*)?/+([^?#]*)`)
	remoteSCP = regexp.MustCompile(`^(?:[^/]*@)?([^/:]+):/?([^/].*)$`)
)

// RepositoryName reduces a remote to HOST/PATH, which is the same over https and ssh and holds
// no credentials. A remote on this machine has no such name.
func RepositoryName(remote string) string {
	pattern := remoteSCP
	if strings.Contains(remote, "://") {
		pattern = remoteURL
	}
	match := pattern.FindStringSubmatch(remote)
	if match == nil {
		return ""
	}
	return strings.ToLower(match[1]) + "/" + strings.TrimSuffix(strings.TrimRight(match[2], "/"), ".git")
}
