package store

import (
	"bytes"
	"fmt"
	"sync"
	"unsafe"

	"furrow/internal/core/tree"
)

// maxCachedListings is how many bytes of listings a server keeps. It is enough for about 100,000 files.
const maxCachedListings = 24 << 20

// Listing reads a directory of one of the organization's trees. A digest always names the same listing,
// so the answer may come from memory. It therefore does not show that the object is still stored.
func (tx *Tx) Listing(orgID string, d tree.Digest) (tree.Listing, error) {
	if listing, ok := tx.store.CachedListing(orgID, d); ok {
		return listing, nil
	}
	listing, err := tx.StoredListing(orgID, d)
	if err == nil {
		tx.store.listings.put(listingKey{orgID, d}, listing)
	}
	return listing, err
}

// CachedListing is Tx.Listing for a listing that is in memory, and needs no transaction.
func (s *Store) CachedListing(orgID string, d tree.Digest) (tree.Listing, bool) {
	return s.listings.get(listingKey{orgID, d})
}

// StoredListing is Listing without the cache.
func (tx *Tx) StoredListing(orgID string, d tree.Digest) (tree.Listing, error) {
	content, err := tx.ObjectContent(orgID, d)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := tx.CopyContent(&encoded, content); err != nil {
		return nil, err
	}
	listing, err := tree.DecodeListing(encoded.Bytes())
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", tx.Object(orgID, d).Label(), err)
	}
	return listing, nil
}

type listingKey struct {
	orgID  string
	digest tree.Digest
}

// listingCache keeps two generations. When the newer is full, the older is dropped, with all that nobody has used.
type listingCache struct {
	mu           sync.Mutex
	newer, older map[listingKey]tree.Listing
	newerBytes   int
}

func (c *listingCache) get(key listingKey) (tree.Listing, bool) {
	c.mu.Lock()
	listing, recent := c.newer[key]
	old, aging := c.older[key]
	c.mu.Unlock()
	if recent || !aging {
		return listing, recent
	}
	c.put(key, old)
	return old, true
}

func (c *listingCache) put(key listingKey, listing tree.Listing) {
	size := int(unsafe.Sizeof(key)+unsafe.Sizeof(listing)) + cap(listing)*int(unsafe.Sizeof(tree.Entry{}))
	for _, e := range listing {
		size += len(e.Name) + len(e.Target)
	}
	if size > maxCachedListings/2 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || c.newerBytes+size > maxCachedListings/2 {
		c.older, c.newer, c.newerBytes = c.newer, map[listingKey]tree.Listing{}, 0
	}
	c.newer[key] = listing
	c.newerBytes += size
}
