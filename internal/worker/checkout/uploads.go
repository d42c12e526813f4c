package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	"furrow/internal/core/tree"
)

const (
	// largestRemembered is the size of the largest uploaded object that is kept in memory.
	largestRemembered = 256 << 10
	// generationSize is half of the memory that uploaded objects may take.
	generationSize = 8 << 20
)

// takeOnce returns a checkout of uploaded code, of which nothing stays on disk once it has been returned.
// Its objects pass through the checkout's own directory, which is also deleted after a crash.
func (p *Pool) takeOnce(ctx context.Context, code Code) (*Checkout, error) {
	c, err := p.newCheckout(code.Org)
	if err != nil {
		return nil, fmt.Errorf("make a checkout: %w", err)
	}
	c.once = true
	passing := newCache(filepath.Join(c.home, "objects"), math.MaxInt32)
	err = c.prepare(ctx, &objects{cache: passing, code: p.uploads.serve(code)})
	if err = errors.Join(err, os.RemoveAll(passing.dir)); err != nil {
		p.warn(c.discard())
		return nil, err
	}
	return c, nil
}

// uploads keeps the small objects of uploaded code in memory, so that a replay need not download them again.
type uploads struct {
	mu sync.Mutex
	// newer takes all that is used. When it is full, it becomes older, and what was there is forgotten.
	newer, older map[uploadKey][]byte
	size         int
}

type uploadKey struct {
	org    string
	digest tree.Digest
}

// serve returns the code with a Fetch that asks the server only for what is not in memory.
func (u *uploads) serve(code Code) Code {
	fetch := code.Fetch
	code.Fetch = func(ctx context.Context, wanted []tree.Digest, receive func(tree.Digest, io.Reader) error) error {
		var lacking []tree.Digest
		for _, d := range wanted {
			content, ok := u.get(uploadKey{code.Org, d})
			if !ok {
				lacking = append(lacking, d)
				continue
			}
			if err := receive(d, bytes.NewReader(content)); err != nil {
				return err
			}
		}
		if len(lacking) == 0 {
			return nil
		}
		return fetch(ctx, lacking, func(d tree.Digest, content io.Reader) error {
			start, err := io.ReadAll(io.LimitReader(content, largestRemembered+1))
			if err != nil {
				return fmt.Errorf("read object %s: %w", d, err)
			}
			// Only content that receive has checked against its digest may be remembered.
			if err := receive(d, io.MultiReader(bytes.NewReader(start), content)); err != nil {
				return err
			}
			if len(start) <= largestRemembered {
				u.put(uploadKey{code.Org, d}, bytes.Clone(start))
			}
			return nil
		})
	}
	return code
}

func (u *uploads) get(key uploadKey) ([]byte, bool) {
	u.mu.Lock()
	content, isNewer := u.newer[key]
	former, isOlder := u.older[key]
	u.mu.Unlock()
	if isNewer || !isOlder {
		return content, isNewer
	}
	u.put(key, former)
	return former, true
}

func (u *uploads) put(key uploadKey, content []byte) {
	const entrySize = 128
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.newer == nil || u.size > generationSize {
		u.older = u.newer
		u.newer = map[uploadKey][]byte{}
		u.size = 0
	}
	u.newer[key] = content
	u.size += len(content) + entrySize
}
