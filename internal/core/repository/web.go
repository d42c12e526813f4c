package repository

import (
	"net/url"
	"regexp"
	"strings"

	"furrow/internal/core/source"
)

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// CommitURL returns the forge's page of a commit, or "" for plain git.
func (s Spec) CommitURL(commit string) string {
	forge := s.KnownForge()
	address := s.Address().URL
	if !strings.Contains(address, "://") {
		address = source.SCPToSSH(address)
	}
	clone, err := url.Parse(address)
	if err != nil || clone.Host == "" || forge == "" || !commitID.MatchString(commit) {
		return ""
	}
	path := strings.TrimSuffix(strings.TrimRight(clone.Path, "/"), ".git")
	page := url.URL{Scheme: clone.Scheme, Host: clone.Host, Path: path}
	if clone.Scheme != "http" && clone.Scheme != "https" {
		// The port of ssh says nothing of the port of the pages.
		page.Scheme, page.Host = "https", clone.Hostname()
	}
	if forge == GitLab {
		return page.JoinPath("-", "commit", commit).String()
	}
	return page.JoinPath("commit", commit).String()
}
