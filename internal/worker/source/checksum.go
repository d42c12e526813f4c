package source

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"io"
	"path"
	"regexp"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
)

var (
	bsdChecksum = regexp.MustCompile(`^\w+ \((.+)\) = (\w+)$`)
	gnuChecksum = regexp.MustCompile(`^(\w+)(?:\s+[*?]?(.+))?$`)
)

// verify refuses data that does not have the checksum. An empty checksum allows any.
func verify(data io.Reader, checksum string) error {
	if checksum == "" {
		return nil
	}
	algorithm, _, _ := strings.Cut(checksum, ":")
	sum := map[string]func() hash.Hash{
		"md5":    md5.New,
		"sha1":   sha1.New,
		"sha256": sha256.New,
		"sha512": sha512.New,
	}[algorithm]()
	if _, err := io.Copy(sum, data); err != nil {
		return fmt.Errorf("read the download: %w", err)
	}
	if got := fmt.Sprintf("%s:%x", algorithm, sum.Sum(nil)); got != checksum {
		return fault.New(fault.Invalid,
			"the archive's checksum is %s, not %s; find out why it changed, and then correct the checksum", got, checksum)
	}
	return nil
}

// checksum returns the source's checksum as ALGORITHM:HEX, looking it up if the address names a list.
func (c webClient) checksum(ctx context.Context) (string, error) {
	address, isList := strings.CutPrefix(c.req.Address.Checksum, "file:")
	if !isList {
		return c.req.Address.Checksum, nil
	}
	get, err := c.newRequest(ctx, address)
	if err != nil {
		return "", err
	}
	list, err := ask(c.Client, get)
	if err != nil {
		return "", fmt.Errorf("read the list of checksums: %w", err)
	}
	file, _, _ := strings.Cut(c.req.Address.URL, "?")
	if checksum, ok := findChecksum(string(list.body), file); ok {
		return checksum, nil
	}
	return "", fmt.Errorf("the list of checksums has no line for %s; add one", path.Base(file))
}

// findChecksum reads the output of sha256sum and its like, in GNU or BSD style. A line with no name is for any file.
func findChecksum(list, file string) (string, bool) {
	for line := range strings.Lines(list) {
		var name, digits string
		if m := bsdChecksum.FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			name = m[1]
			digits = m[2]
		} else if m := gnuChecksum.FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			name = m[2]
			digits = m[1]
		}
		checksum, err := source.ParseChecksum(digits)
		if err == nil && (name == "" || strings.HasSuffix(file, path.Clean("/"+name))) {
			return checksum, true
		}
	}
	return "", false
}
