// Package source parses the addresses that name where a workspace's code comes from.
package source

import (
	"net/url"
	"strings"
)

// Kind says how a source is fetched.
type Kind string

// The kinds.
const (
	Git   Kind = "git"
	HTTPS Kind = "https"
	S3    Kind = "s3"
	GCS   Kind = "gcs"
	Azure Kind = "azure"
	// Local is a directory on the user's machine, which the CLI uploads.
	Local Kind = "local"
)

// Address is a parsed source. It holds no credential, so it may be shown and logged.
type Address struct {
	Kind Kind `json:"kind"`
	// URL names the whole repository, archive or directory, without "git::".
	URL string `json:"url"`
	// Subdir is the clean, slash-separated directory to run in. Empty means the top.
	Subdir string `json:"subdir,omitempty"`
	// Ref is a git branch, tag or commit. Empty means the default branch.
	Ref string `json:"ref,omitempty"`
}

// String returns the address in the form that Parse reads.
func (a Address) String() string {
	s, query := a.URL, ""
	switch a.Kind {
	case Git:
		s = "git::" + s
		if a.Ref != "" {
			query = "ref=" + strings.ReplaceAll(url.QueryEscape(a.Ref), "%2F", "/")
		}
	case HTTPS:
		s, query, _ = strings.Cut(s, "?")
	}
	if a.Subdir != "" {
		s += "//" + a.Subdir
	}
	if query != "" {
		s += "?" + query
	}
	return s
}

// Origin returns the address without its subdirectory:
// what is polled and fetched once, however many workspaces share it.
func (a Address) Origin() Address {
	a.Subdir = ""
	return a
}

// Pinned reports whether the address names a full git commit ID, and so never needs polling.
func (a Address) Pinned() bool {
	return a.Kind == Git && (len(a.Ref) == 40 || len(a.Ref) == 64) && strings.Trim(a.Ref, "0123456789abcdefABCDEF") == ""
}

// Object returns the bucket and key of an S3 or GCS address. For Azure,
// bucket is the storage account and key is CONTAINER/BLOB. Keys are literal, not percent-encoded.
func (a Address) Object() (bucket, key string) {
	_, rest, _ := strings.Cut(a.URL, "://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key
}

// Repository reduces the https, ssh and scp-like URLs of one git repository to the same
// lower-case "host/path", so that a push can be matched with sources. It returns "" for anything else.
func Repository(rawURL string) string {
	var host, path string
	if m := scpLike.FindStringSubmatch(rawURL); m != nil && !strings.Contains(rawURL, "://") {
		host, path = strings.Trim(m[2], "[]"), m[3]
	} else if u, err := url.Parse(rawURL); err == nil && (u.Host != "" || u.Scheme == "file") {
		host, path = u.Hostname(), u.Path
	} else {
		return ""
	}
	path = strings.TrimSuffix(strings.Trim(strings.ToLower(path), "/"), ".git")
	return strings.ToLower(host) + "/" + strings.TrimRight(path, "/")
}
