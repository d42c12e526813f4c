// Package checkouttest gives tests checkouts without a server.
package checkouttest

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"

	"furrow/internal/core/tree"
	"furrow/internal/worker/checkout"
)

// NewPool returns a pool that is closed when the test ends.
func NewPool(t testing.TB, workRoot string) *checkout.Pool {
	pool := checkout.Open(checkout.Options{
		WorkRoot: workRoot, CacheDir: t.TempDir(), Limit: checkout.DefaultLimit,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	t.Cleanup(pool.Close)
	return pool
}

// Code serves a tree as a server would.
func Code(t tree.Tree) checkout.Code {
	fetch := func(_ context.Context, wanted []tree.Digest, receive func(tree.Digest, io.Reader) error) error {
		for _, d := range wanted {
			content, err := t.Objects.Open(d)
			if err != nil {
				listing, err := t.Objects.Listing(d)
				if err != nil {
					return err
				}
				content = io.NopCloser(bytes.NewReader(listing.Encode()))
			}
			err = receive(d, content)
			content.Close()
			if err != nil {
				return err
			}
		}
		return nil
	}
	return checkout.Code{Root: t.Root, Fetch: fetch}
}

// Leftovers lists what is in a work root beside the pool's checkouts.
func Leftovers(workRoot string) (names []string) {
	entries, _ := os.ReadDir(workRoot) // A root that is missing holds nothing.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "furrow-checkout-") {
			names = append(names, entry.Name())
		}
	}
	return names
}
