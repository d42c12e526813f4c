package source

import (
	"encoding/hex"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// archiveFormats are the engines' names for the archives that can hold a directory.
var archiveFormats = []string{"zip", "tar.gz", "tgz", "tar.bz2", "tar.tbz2", "tbz2", "tar.xz", "txz"}

// options is the query of an address.
type options struct {
	url.Values
	raw string
}

func parseOptions(query string) (options, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return options{}, invalid("has a malformed query; write it as ?name=value&name=value, percent-encoded")
	}
	return options{values, query}, nil
}

// only refuses an option that is not among known, or that is given twice. The argument what names the kind of source.
func (o options) only(what string, known ...string) error {
	for name := range o.Values {
		switch {
		case len(known) == 0:
			return invalid("has an option, but %s takes none; remove it", what)
		case !slices.Contains(known, name):
			return invalid("has an unknown option; %s takes only %s", what, strings.Join(known, ", "))
		}
	}
	return o.once(known...)
}

func (o options) once(names ...string) error {
	for _, name := range names {
		if len(o.Values[name]) > 1 {
			return invalid("has more than one %s; keep one", name)
		}
		if !plainText(o.Get(name)) {
			return invalid("has a control character in its %s; remove it", name)
		}
	}
	return nil
}

// rawWithout returns the query as it was written, less the named options.
func (o options) rawWithout(names ...string) string {
	kept := slices.DeleteFunc(strings.Split(o.raw, "&"), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		name, _ = url.QueryUnescape(name) // The whole query has been parsed.
		return slices.Contains(names, name)
	})
	return strings.Join(kept, "&")
}

// namesArchive reports whether the engines would unpack the file at path, and not take it for a directory.
func (o options) namesArchive(path string) bool {
	if format := o.Get("archive"); format != "" {
		return slices.Contains(archiveFormats, format)
	}
	return slices.ContainsFunc(archiveFormats, func(format string) bool { return strings.HasSuffix(path, "."+format) })
}

// withArchiveOptions reads archive and checksum. The format is not kept, since the content tells it.
func withArchiveOptions(a Address, o options) (Address, error) {
	if err := o.once("archive", "checksum"); err != nil {
		return Address{}, err
	}
	if format := o.Get("archive"); format != "" && !slices.Contains(archiveFormats, format) {
		if unpack, err := strconv.ParseBool(format); err != nil || unpack {
			return Address{}, invalid("has an unknown archive format; write one of %s, or false",
				strings.Join(archiveFormats, ", "))
		}
		a.Directory = true
	}
	if !o.Has("checksum") {
		return a, nil
	}
	if a.Directory {
		return Address{}, invalid("has a checksum, but names no archive; remove the checksum, or add archive=FORMAT")
	}
	var err error
	a.Checksum, err = parseChecksumOption(o.Get("checksum"))
	return a, err
}

func parseChecksumOption(value string) (string, error) {
	list, isList := strings.CutPrefix(value, "file:")
	if !isList {
		return ParseChecksum(value)
	}
	if hasSecretOption(list) {
		return "", hasCredential()
	}
	_, err := parseWebURL(list)
	return value, err
}

// ParseChecksum reads ALGORITHM:HEX, or a bare HEX whose length tells the algorithm, and returns the first form in
// lower case.
func ParseChecksum(value string) (string, error) {
	named, digits, hasName := strings.Cut(strings.ToLower(value), ":")
	if !hasName {
		digits = named
	}
	sum, err := hex.DecodeString(digits)
	algorithm := map[int]string{16: "md5", 20: "sha1", 32: "sha256", 64: "sha512"}[len(sum)]
	if err != nil || algorithm == "" || hasName && named != algorithm {
		return "", invalid("has a malformed checksum; write md5:, sha1:, sha256: or sha512: " +
			"and the whole hash in hexadecimal, or file:URL")
	}
	return algorithm + ":" + digits, nil
}
