package firestartr

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	forge   = regexp.MustCompile(`^(github\.com|bitbucket\.org)/([^/]+)/([^/]+?)(?:\.git)?(?:/+(.*))?$`)
	scpLike = regexp.MustCompile(`^git@[^/:]+:`)
	// s3Object matches both bucket.s3.region.amazonaws.com/key and s3-region.amazonaws.com/bucket/key.
	s3Object = regexp.MustCompile(
		`^(?:s3::(?:https://)?)?(?:([a-z0-9.-]+)\.)?s3(?:[.-][a-z0-9-]+)?\.amazonaws\.com/(.+)$`,
	)
	gcsObject   = regexp.MustCompile(`^(?:gcs::(?:https://)?)?www\.googleapis\.com/storage/v1/(.+)$`)
	archiveName = regexp.MustCompile(`\.(?:zip|tar\.gz|tgz)(?://.*)?$`)
)

// translateAddress writes a git repository or an archive in the native spelling, which is what existing
// workspaces have in their specs. A native source takes every other address as it is.
func translateAddress(module string) (string, error) {
	address, query, _ := strings.Cut(strings.TrimSpace(module), "?")
	if address == "" {
		// With no source, the workspace would wait for the stock CLI.
		return "", errors.New("the address is empty; name a git repository or an archive")
	}
	options := strings.FieldsFunc(query, func(c rune) bool { return c == '&' })
	// drop removes the options that say how to fetch and not what, and reports whether there were any.
	drop := func(match func(string) bool) bool {
		before := len(options)
		options = slices.DeleteFunc(options, match)
		return len(options) < before
	}
	namedArchive := drop(func(o string) bool { return o == "archive=zip" || o == "archive=tar.gz" || o == "archive=tgz" })

	bare, git := strings.CutPrefix(address, "git::")
	if m := forge.FindStringSubmatch(bare); m != nil {
		address = "git::https://" + m[1] + "/" + m[2] + "/" + m[3] + ".git"
		git = true
		if m[4] != "" {
			address += "//" + m[4]
		}
	} else if git || scpLike.MatchString(bare) {
		address = "git::" + bare
		git = true
	} else if !namedArchive && !archiveName.MatchString(address) {
		return strings.TrimSpace(module), nil
	} else if m := s3Object.FindStringSubmatch(address); m != nil {
		address = "s3://" + strings.TrimPrefix(m[1]+"/"+m[2], "/")
	} else if m := gcsObject.FindStringSubmatch(address); m != nil {
		address = "gs://" + m[1]
	} else if strings.Contains(address, "::") {
		return strings.TrimSpace(module), nil
	}

	if git {
		drop(func(o string) bool { return strings.HasPrefix(o, "depth=") })
	}
	if len(options) > 0 {
		address += "?" + strings.Join(options, "&")
	}
	return address, nil
}
