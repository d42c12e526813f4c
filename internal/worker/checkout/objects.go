package checkout

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"furrow/internal/core/tree"
)

// batchSize bounds the objects that are asked for at once, and so the memory that a cold checkout takes.
const batchSize = 4096

// objects is one job's way to its organization's part of the cache. It notes what it misses, to fetch that in batches.
type objects struct {
	cache *cache
	code  Code
	// missing is what to fetch next, and fetched is what came last.
	missing, fetched map[tree.Digest]bool
	// release is set once something has been fetched, which the cache then keeps until it is called.
	release func()
	prefix  string
}

// fetchError is a failure of the server or of the cache, and so not one that another checkout would mend.
type fetchError struct{ error }

func (e *fetchError) Unwrap() error { return e.error }

func (o *objects) name(d tree.Digest) string {
	if o.prefix == "" {
		org := sha256.Sum256([]byte(o.code.Org))
		o.prefix = fmt.Sprintf("%x-", org[:12])
	}
	return fmt.Sprintf("%s%x", o.prefix, d[:])
}

func (o *objects) open(d tree.Digest) (*object, error) { return o.cache.open(o.name(d), d) }

func (o *objects) miss(d tree.Digest) {
	if o.missing == nil {
		o.missing = map[tree.Digest]bool{}
	}
	o.missing[d] = true
}

func (o *objects) missesEnough() bool { return len(o.missing) >= batchSize }

// cached returns a listing if the cache has it.
func (o *objects) cached(d tree.Digest) (tree.Listing, bool) {
	if d == tree.Empty {
		return nil, true
	}
	object, err := o.open(d)
	if err != nil {
		return nil, false
	}
	defer object.Close()
	var encoded bytes.Buffer
	if object.size > tree.MaxListing || object.copyTo(&encoded) != nil {
		return nil, false
	}
	listing, err := tree.DecodeListing(encoded.Bytes())
	return listing, err == nil
}

// listing is cached for a listing that is needed.
func (o *objects) listing(d tree.Digest) (tree.Listing, bool) {
	listing, ok := o.cached(d)
	if !ok {
		o.miss(d)
	}
	return listing, ok
}

// top returns the listing of the code's top directory.
func (o *objects) top(ctx context.Context) (tree.Listing, error) {
	for {
		listing, ok := o.listing(o.code.Root)
		if ok {
			return listing, nil
		}
		if err := o.fetchMissing(ctx); err != nil {
			return nil, err
		}
	}
}

func (o *objects) fetchMissing(ctx context.Context) error {
	wanted := slices.Collect(maps.Keys(o.missing))
	for _, d := range wanted {
		if o.fetched[d] {
			return &fetchError{fmt.Errorf("the object %s was fetched, and yet cannot be read from %s", d, o.cache.dir)}
		}
	}
	if o.release == nil {
		o.release = o.cache.hold()
	}
	o.fetched = o.missing
	o.missing = nil
	err := o.code.Fetch(ctx, wanted, func(d tree.Digest, content io.Reader) error {
		return o.cache.put(o.name(d), d, content)
	})
	if err != nil {
		return &fetchError{fmt.Errorf("download the code: %w", err)}
	}
	return nil
}
