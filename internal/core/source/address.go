// Package source parses the addresses that name where a workspace's code comes from.
package source

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Kind says how a source is fetched.
type Kind string

// The kinds.
const (
	Git       Kind = "git"
	Mercurial Kind = "hg"
	// HTTPS is an archive on a web server, or a page that says where the code is. Its URL may be http too.
	HTTPS Kind = "https"
	S3    Kind = "s3"
	GCS   Kind = "gcs"
	Azure Kind = "azure"
	// Registry is a module in a registry that speaks the engines' protocol.
	Registry Kind = "registry"
	// OCI is a module package in a container registry, as OpenTofu reads them.
	OCI Kind = "oci"
	// Local is a directory or an archive on the user's machine, which the CLI uploads.
	Local Kind = "local"
)

// TakesSecret reports whether a source of this kind can be opened with a sourceSecret.
func (k Kind) TakesSecret() bool {
	return slices.Contains([]Kind{Git, Mercurial, HTTPS, Registry, OCI}, k)
}

// Address is a parsed source. It holds no credential, so it may be shown and logged.
// A stored source's ID is a hash of this JSON, so a new field must be left out when it is empty.
type Address struct {
	Kind Kind `json:"kind"`
	// URL names the whole repository, archive or directory, without "git::" or "hg::".
	// For a registry it is [HOST/]NAMESPACE/NAME/SYSTEM.
	URL string `json:"url"`
	// Subdir is the clean, slash-separated directory to run in, or a pattern for it. Empty means the top.
	Subdir string `json:"subdir,omitempty"`
	// Ref is a repository's branch, tag or commit, or an OCI tag or digest. Empty means the default.
	Ref string `json:"ref,omitempty"`
	// Version is a constraint on a registry's versions, an S3 version ID or a GCS generation. Empty means the newest.
	Version string `json:"version,omitempty"`
	// Checksum is what an archive must hash to, as ALGORITHM:HEX, or else file:URL for a list of checksums.
	Checksum string `json:"checksum,omitempty"`
	// Directory says that URL is no archive. It is then a prefix in a bucket, or a page that says where the code is.
	Directory bool `json:"directory,omitempty"`
	// Bucket says how to reach an S3 bucket.
	Bucket BucketOptions `json:"bucket,omitzero"`
}

// BucketOptions take precedence over the environment's AWS settings.
type BucketOptions struct {
	Region   string `json:"region,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	Profile  string `json:"profile,omitempty"`
	// RequesterPays agrees to be charged for the download.
	RequesterPays bool `json:"requesterPays,omitempty"`
}

// String returns the address in the form that Parse reads.
func (a Address) String() string {
	s := a.URL
	var query []string
	add := func(name, value string) {
		if value != "" {
			query = append(query, name+"="+escapeOption(value))
		}
	}
	switch a.Kind {
	case Git:
		s = "git::" + s
		add("ref", a.Ref)
	case Mercurial:
		s = "hg::" + s
		add("rev", a.Ref)
	case OCI:
		if a.Pinned() {
			add("digest", a.Ref)
		} else {
			add("tag", a.Ref)
		}
	case HTTPS:
		if base, forServer, has := strings.Cut(s, "?"); has {
			s = base
			query = []string{forServer}
		}
	}
	add("version", a.Version)
	add("region", a.Bucket.Region)
	add("endpoint", a.Bucket.Endpoint)
	add("aws_profile", a.Bucket.Profile)
	if a.Bucket.RequesterPays {
		add("requester_pays", "true")
	}
	add("checksum", a.Checksum)
	if a.Directory {
		add("archive", "false")
	}
	if a.Subdir != "" {
		s += "//" + a.Subdir
	}
	if len(query) > 0 {
		s += "?" + strings.Join(query, "&")
	}
	return s
}

// escapeOption leaves the marks of paths, URLs and constraints readable.
func escapeOption(value string) string {
	readable := strings.NewReplacer("%2F", "/", "%3A", ":", "%3C", "<", "%3D", "=", "%3E", ">", "%2C", ",", "%5E", "^")
	return readable.Replace(url.QueryEscape(value))
}

// Origin returns the address without its subdirectory:
// what is polled and fetched once, however many workspaces share it.
func (a Address) Origin() Address {
	a.Subdir = ""
	return a
}

// Pinned reports whether the address names content that cannot change, and so never needs polling.
func (a Address) Pinned() bool {
	switch a.Kind {
	case Git, Mercurial:
		return (len(a.Ref) == 40 || len(a.Ref) == 64) && strings.Trim(a.Ref, "0123456789abcdefABCDEF") == ""
	case OCI:
		return strings.Contains(a.Ref, ":")
	case Registry:
		return exactVersion.MatchString(a.Version)
	}
	return false
}

// OnWorker reports whether the address is a path on the worker that fetches it.
// Parse gives every spelling of such a path as a file URL.
func (a Address) OnWorker() bool { return strings.HasPrefix(a.URL, "file:") }

// Unencrypted reports whether the code would cross a network with nothing to protect it.
func (a Address) Unencrypted() bool {
	u, err := url.Parse(cmp.Or(a.Bucket.Endpoint, a.URL))
	if err != nil || u.Scheme != "http" && u.Scheme != "git" {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	loopback := u.Hostname() == "localhost" || err == nil && ip.IsLoopback()
	return !loopback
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
		host = strings.Trim(m[2], "[]")
		path = m[3]
	} else if u, err := url.Parse(rawURL); err == nil && (u.Host != "" || u.Scheme == "file") {
		host = u.Hostname()
		path = u.Path
	} else {
		return ""
	}
	path = strings.TrimSuffix(strings.Trim(strings.ToLower(path), "/"), ".git")
	return strings.ToLower(host) + "/" + strings.TrimRight(path, "/")
}
