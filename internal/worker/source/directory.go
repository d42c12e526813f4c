package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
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

// download stores the listed objects, unless they are the known ones. open must fail if an object
// no longer has the listed version, so that an overwrite meanwhile cannot mislabel the content.
func (d *directory) download(
	ctx context.Context, open func(key, version string) (io.ReadCloser, error),
) (Result, error) {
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
	files, err := newContentFile(d.req.Temp)
	if err != nil {
		return Result{}, err
	}
	defer files.close()
	builder := tree.NewBuilder(tree.Tree{})
	for _, key := range keys {
		name := strings.TrimLeft(strings.TrimPrefix(key, d.prefix), "/")
		if slices.Contains(strings.Split(name, "/"), "..") {
			return Result{}, fault.New(fault.Invalid, `the object %.300q has ".." in its name; rename it, or remove it`, key)
		}
		body, err := open(key, d.versions[key])
		if err != nil {
			return Result{}, err
		}
		before := files.size
		digest, err := files.add(io.LimitReader(body, d.req.Limits.OrDefault().Packed+1))
		body.Close()
		if err != nil {
			return Result{}, fmt.Errorf("download %q: %w", key, err)
		}
		if err := d.req.Limits.CheckPacked(files.size); err != nil {
			return Result{}, err
		}
		e := tree.Entry{Kind: tree.File, Size: files.size - before, Digest: digest}
		if err := addEntry(builder, name, e); err != nil {
			return Result{}, err
		}
	}
	t, err := builder.Finish(files)
	if err != nil {
		return Result{}, err
	}
	return d.req.store(ctx, Result{Revision: revision}, t)
}
