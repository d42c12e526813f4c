package source

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"

	"furrow/internal/core/engine"
)

var (
	registryModule = regexp.MustCompile(
		`^(?:([\pL\d-]+(?:\.[\pL\d-]+)+(?::\d+)?)/)?([0-9A-Za-z][\w-]*/[0-9A-Za-z][\w-]*/[0-9a-z]+)$`,
	)
	exactVersion  = regexp.MustCompile(`^=? *v?\d+(\.\d+){0,2}(-[\w.-]+)?(\+[\w.-]+)?$`)
	ociRepository = regexp.MustCompile(`^oci://[\w.-]+(:\d+)?(/[a-z0-9][a-z0-9._-]*)+$`)
	ociTag        = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	ociDigest     = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

func parseRegistry(origin string, o options) (Address, error) {
	m := registryModule.FindStringSubmatch(origin)
	if m == nil {
		return Address{}, invalid("is not an address that can be fetched; " + forms)
	}
	a := Address{Kind: Registry, URL: m[2], Version: strings.TrimSpace(o.Get("version"))}
	if m[1] != "" {
		a.URL = strings.TrimSuffix(strings.ToLower(m[1]), ":443") + "/" + m[2]
	}
	if o.Has("ref") {
		return Address{}, invalid(
			"has a ref, but is the address of a module in a registry; write ?version=, or git::https:// before a repository",
		)
	}
	if _, err := version.NewConstraint(a.Version); err != nil && o.Has("version") {
		return Address{}, invalid(
			`has a malformed version; write a constraint as in a module block, such as "?version=~> 5.1"`,
		)
	}
	return a, o.only("a registry address", "version")
}

// Module returns the parts of a registry address. host is empty if the address leaves it to the engine.
func (a Address) Module() (host, module string) {
	if strings.Count(a.URL, "/") < 3 {
		return "", a.URL
	}
	host, module, _ = strings.Cut(a.URL, "/")
	return host, module
}

// For returns the address as an engine reads it: a registry address with no host means that engine's own registry.
func (a Address) For(binary engine.Binary) Address {
	if host, _ := a.Module(); a.Kind != Registry || host != "" {
		return a
	}
	if binary == engine.Terraform {
		a.URL = "registry.terraform.io/" + a.URL
	} else {
		a.URL = "registry.opentofu.org/" + a.URL
	}
	return a
}

// Newest returns the newest of a registry's versions that the address allows, or "" if it allows none.
// As with the engines, a pre-release is chosen only by its exact version.
func (a Address) Newest(offered []string) string {
	allowed, err := version.NewConstraint(cmp.Or(a.Version, ">= 0"))
	if err != nil {
		return ""
	}
	var newest *version.Version
	for _, text := range offered {
		v, err := version.NewVersion(text)
		if err != nil || !allowed.Check(v) || v.Prerelease() != "" && !a.Pinned() {
			continue
		}
		if newest == nil || v.GreaterThan(newest) {
			newest = v
		}
	}
	if newest == nil {
		return ""
	}
	return newest.Original()
}

func parseOCI(origin string, o options) (Address, error) {
	switch {
	case !ociRepository.MatchString(origin):
		return Address{}, invalid("is not an OCI address; write oci://HOST/REPOSITORY, with ?tag= or ?digest= after it")
	case o.Has("tag") && o.Has("digest"):
		return Address{}, invalid("has both a tag and a digest; keep one")
	case o.Has("tag") && !ociTag.MatchString(o.Get("tag")):
		return Address{}, invalid("has a malformed tag; correct it")
	case o.Has("digest") && !ociDigest.MatchString(o.Get("digest")):
		return Address{}, invalid("has a malformed digest; write sha256: and 64 hexadecimal digits")
	}
	return Address{Kind: OCI, URL: origin, Ref: o.Get("tag") + o.Get("digest")}, o.only("an OCI source", "tag", "digest")
}
