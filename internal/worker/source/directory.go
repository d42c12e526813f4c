package source

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
)

// directory is a source that lies unpacked in a bucket, as the objects below a prefix.
type directory struct {
	req    Request
	prefix string
	// versions holds the ETag or generation of each object, by key.
	versions map[string]string
	size     int64
}

func newDirectory(req Request) *directory {
	_, key := req.Address.Object()
	return &directory{req: req, prefix: strings.TrimPrefix(key+"/", "/"), versions: map[string]string{}}
}

// add notes an object of the listing.
func (d *directory) add(key, version string, size int64) error {
	if strings.HasSuffix(key, "/") {
		return nil // A console makes such an object for a folder.
	}
	d.versions[key] = version
	d.size += size
	if limit := d.req.Limits.OrDefault().Entries; len(d.versions) > limit {
		return fault.New(fault.TooLarge, "the directory has more than the limit of %d objects; name a narrower one", limit)
	}
	return d.req.Limits.CheckPacked(d.size)
}

// download packs the listed objects, unless they are the known ones. open must fail if an object
// no longer has the listed version, so that an overwrite meanwhile cannot mislabel the content.
func (d *directory) download(open func(key, version string) (io.ReadCloser, error)) (Result, error) {
	if len(d.versions) == 0 {
		return Result{}, errors.New(
			"the bucket has no object in that directory; correct the address, or for an archive add ?archive=FORMAT",
		)
	}
	keys := slices.Sorted(maps.Keys(d.versions))
	var listing []byte
	for _, key := range keys {
		listing = fmt.Appendf(listing, "%q %q\n", key, d.versions[key])
	}
	revision := archive.Digest(listing)
	if revision == d.req.Known {
		return Result{Revision: revision}, nil
	}
	files := map[string][]byte{}
	var total int64
	for _, key := range keys {
		body, err := open(key, d.versions[key])
		if err != nil {
			return Result{}, err
		}
		content, err := archive.ReadAll(body, d.req.Limits)
		body.Close()
		if err != nil {
			return Result{}, fmt.Errorf("download %q: %w", key, err)
		}
		total += int64(len(content))
		if err := d.req.Limits.CheckPacked(total); err != nil {
			return Result{}, err
		}
		files[strings.TrimLeft(strings.TrimPrefix(key, d.prefix), "/")] = content
	}
	packed := archive.Buffer{Limits: d.req.Limits}
	if err := archive.PackFiles(&packed, files); err != nil {
		return Result{}, err
	}
	return Result{Revision: revision, Archive: packed.Bytes()}, nil
}
