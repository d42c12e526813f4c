// Package checkout gives each job its code as a plain directory, at a cost that depends on what has changed since an
// earlier job, and not on the size of the code.
//
// The worker keeps a Pool of checkouts in its work root. It brings one to the job's tree, and the job renames it into
// its work directory. When the job has ended, whatever it changed is removed or written again from a cache of objects.
// What is known of a checkout is only in the worker's memory, so no checkout is used again after a crash.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"furrow/internal/core/tree"
)

const (
	// DefaultLimit is how many bytes a worker keeps, unless it is told otherwise.
	DefaultLimit = 4 << 30
	// maxIdle bounds the idle checkouts, each of which holds a file open.
	maxIdle = 64
	// blockSize is what an entry counts for beyond its content. It bounds inodes and memory along with bytes.
	blockSize = 4096
)

// Code is a tree that a job has been given.
type Code struct {
	// Org owns the tree. Organizations share neither objects nor checkouts.
	Org  string
	Root tree.Digest
	// Uploaded code may hold files that were never committed, such as secret variables, so it is not kept on disk.
	Uploaded bool
	// Fetch passes each wanted object to receive. It may pass one more than once.
	Fetch func(ctx context.Context, wanted []tree.Digest, receive func(tree.Digest, io.Reader) error) error
}

// Options describe a Pool.
type Options struct {
	// WorkRoot holds the checkouts, which must be on the file system of the work directories.
	WorkRoot string
	// CacheDir holds the objects. Only one Pool may use it.
	CacheDir string
	// Limit is how many bytes are kept between jobs: half as objects, and half as idle checkouts.
	Limit int64
	Log   *slog.Logger
}

// Pool holds a worker's checkouts. It is safe for concurrent use.
type Pool struct {
	options Options
	cache   *cache
	uploads uploads
	watcher *watcher
	// tidying counts the restores and deletions that are under way.
	tidying sync.WaitGroup
	closed  atomic.Bool

	mu sync.Mutex
	// idle has the least recently used first.
	idle []*Checkout
}

// Open returns an empty pool. It deletes the checkouts of workers that have died.
func Open(options Options) *Pool {
	p := &Pool{options: options, cache: newCache(options.CacheDir, options.Limit/2), watcher: newWatcher()}
	// The list is made first, so that it has none of this pool's own.
	entries, _ := os.ReadDir(options.WorkRoot) // A root that is missing holds nothing.
	p.tidying.Go(func() { p.warn(errors.Join(sweep(options.WorkRoot, entries), p.cache.trim())) })
	return p
}

func sweep(workRoot string, entries []os.DirEntry) (err error) {
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), homePrefix) {
			continue
		}
		home := filepath.Join(workRoot, entry.Name())
		lock, busy := lockHome(home)
		if busy == nil {
			err = errors.Join(err, removeHome(home), lock.Close())
		}
	}
	return err
}

func (p *Pool) warn(err error) {
	if err != nil {
		p.options.Log.Warn("cannot tidy the cache of code", "error", err)
	}
}

// Close deletes the checkouts, and keeps the objects for the next worker.
func (p *Pool) Close() {
	p.closed.Store(true)
	p.keepIdle(0)
	p.tidying.Wait()
	p.watcher.close()
}

// Shed deletes all that is kept between jobs, to make room on a full disk.
func (p *Pool) Shed() {
	p.keepIdle(0)
	p.warn(p.cache.shrink(0))
}

// Take returns a checkout that holds exactly the code. The caller must call its Return.
func (p *Pool) Take(ctx context.Context, code Code) (*Checkout, error) {
	if code.Uploaded {
		return p.takeOnce(ctx, code)
	}
	source := &objects{cache: p.cache, code: code}
	defer func() {
		if source.release != nil {
			source.release()
			p.tidying.Go(func() { p.warn(p.cache.trim()) })
		}
	}()
	reused := p.takeIdle(func(c *Checkout) bool { return c.org == code.Org && c.root == code.Root })
	if reused == nil {
		top, err := source.top(ctx)
		if err != nil {
			return nil, err
		}
		wanted := shapeOf(top)
		reused = p.takeIdle(func(c *Checkout) bool { return c.org == code.Org && c.shape.resembles(wanted) })
	}
	if reused != nil {
		err := reused.prepare(ctx, source)
		if err == nil {
			return reused, nil
		}
		if _, failed := errors.AsType[*fetchError](err); failed || ctx.Err() != nil {
			reused.Return()
			return nil, err
		}
		p.warn(errors.Join(err, reused.discard()))
	}
	fresh, err := p.newCheckout(code.Org)
	if err != nil {
		return nil, fmt.Errorf("make a checkout: %w", err)
	}
	if err := fresh.prepare(ctx, source); err != nil {
		p.warn(fresh.discard())
		return nil, err
	}
	return fresh, nil
}

// takeIdle returns the most recently used checkout that suits, or nil.
func (p *Pool) takeIdle(suits func(*Checkout) bool) *Checkout {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if suits(c) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

// give makes a checkout idle at once, so that a job which follows closely waits for its restore, and makes no other.
func (p *Pool) give(c *Checkout) {
	if c.once || p.closed.Load() {
		p.warn(c.discard())
		return
	}
	limit := p.options.Limit / 2
	if c.shape.bytes() > limit {
		p.tidying.Go(func() { p.warn(c.discard()) })
		return
	}
	c.busy.Lock()
	p.tidying.Go(func() {
		defer c.busy.Unlock()
		p.warn(c.restore())
	})
	p.mu.Lock()
	p.idle = append(p.idle, c)
	p.mu.Unlock()
	p.keepIdle(limit)
}

// keepIdle deletes the least recently used checkouts, until the rest are within the limits.
func (p *Pool) keepIdle(limit int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var used int64
	for _, c := range p.idle {
		used += c.shape.bytes()
	}
	for used > limit || len(p.idle) > maxIdle {
		oldest := p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
		used -= oldest.shape.bytes()
		p.tidying.Go(func() { p.warn(oldest.discard()) })
	}
}

// shape is the outline of a tree, by which two commits of one repository are told from two repositories.
type shape struct {
	size, count int64
	// names are some of those in the top directory, in order.
	names []string
}

func shapeOf(top tree.Listing) shape {
	const mostNames = 32
	var s shape
	s.size, s.count = top.Totals()
	for _, e := range top[:min(len(top), mostNames)] {
		s.names = append(s.names, e.Name)
	}
	return s
}

func (s shape) bytes() int64 { return s.size + (s.count+1)*blockSize }

// resembles reports whether a checkout of s is worth turning into one of other. A wrong answer costs only time.
func (s shape) resembles(other shape) bool {
	shared := 0
	for _, name := range s.names {
		if slices.Contains(other.names, name) {
			shared++
		}
	}
	apart := max(s.count-other.count, other.count-s.count)
	return 2*shared >= len(s.names) && apart <= s.count/8+4
}
