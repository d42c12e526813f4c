package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"furrow/internal/core/tree"
	"furrow/internal/worker/workdir"
)

const (
	// homePrefix begins the name of the directory in which a checkout rests between jobs.
	homePrefix = "furrow-checkout-"
	// coarsestTick is the longest time for which a file system may give all changes one time.
	coarsestTick = 2 * time.Second
)

// Checkout is a real copy of a tree, which serves one job at a time.
type Checkout struct {
	pool *Pool
	org  string
	home string
	// once says that the checkout is deleted when it is returned.
	once bool
	// lock is on home, and tells other processes that this worker is alive.
	lock *os.File
	// plain is what a new directory looks like here.
	plain directoryTraits
	// root and shape are those of the tree that was last asked for.
	root  tree.Digest
	shape shape

	// busy is held while the files, or the fields below, are being worked on.
	busy sync.Mutex
	top  entry
	// newest is the latest change time in any stamp.
	newest int64
	// watched says that every entry has a watch, so that only the entries with events need a look.
	watched bool
	// overflows is the watcher's count when the checkout was last known to be right.
	overflows int
}

func (p *Pool) newCheckout(org string) (*Checkout, error) {
	// A cleaner of temporary files may have removed the root since the worker started.
	root, err := workdir.PrivateDir(p.options.WorkRoot)
	if err != nil {
		return nil, err
	}
	c := &Checkout{pool: p, org: org}
	c.home, err = os.MkdirTemp(root, homePrefix)
	if err != nil {
		return nil, err
	}
	c.lock, err = lockHome(c.home)
	if err != nil {
		return nil, errors.Join(err, os.Remove(c.home))
	}
	home, err := lstat(c.home)
	if err == nil {
		c.plain = traitsOf(c.home, home)
	}
	return c, err
}

// lockHome fails with unix.EWOULDBLOCK while the checkout's worker is alive.
func lockHome(home string) (*os.File, error) {
	dir, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		return nil, fmt.Errorf("lock %s: %w", home, err)
	}
	return dir, nil
}

// removeHome first renames the directory, so that a runner whose worker has died takes all of the files or none.
func removeHome(home string) error {
	if doomed := home + "-"; os.Rename(home, doomed) == nil {
		home = doomed
	}
	return workdir.RemoveAll(home)
}

func restingPlace(home string) string { return filepath.Join(home, workdir.Tree) }

// MoveTo puts the files at a path in the work root, where nothing may be yet.
func (c *Checkout) MoveTo(path string) error { return os.Rename(restingPlace(c.home), path) }

// MoveBack undoes MoveTo, once no program of the job is left. If it is not called, the files are all written again.
func (c *Checkout) MoveBack(path string) {
	_ = os.Rename(path, restingPlace(c.home)) // The job may have deleted its tree.
}

// Return gives the checkout back to its pool, which undoes the job's changes in the background.
func (c *Checkout) Return() { c.pool.give(c) }

// prepare brings the checkout to a job's tree, and fetches the objects that the cache lacks.
func (c *Checkout) prepare(ctx context.Context, source *objects) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	if c.root != source.code.Root {
		top, err := source.top(ctx)
		if err != nil {
			return err
		}
		c.root = source.code.Root
		c.shape = shapeOf(top)
	}
	if err := c.update(ctx, source, source.fetchMissing); err != nil {
		return err
	}
	return c.awaitNextTick()
}

// restore removes all that a job has left. It writes again what the cache has, and leaves the rest to prepare.
func (c *Checkout) restore() error {
	if _, err := os.Lstat(restingPlace(c.home)); errors.Is(err, fs.ErrNotExist) {
		return c.clear()
	}
	source := &objects{cache: c.pool.cache, code: Code{Org: c.org, Root: c.root}}
	err := c.update(context.Background(), source, nil)
	if err != nil {
		return errors.Join(err, c.clear())
	}
	return nil
}

func (c *Checkout) clear() error {
	c.forget(&c.top)
	return workdir.RemoveAll(restingPlace(c.home))
}

func (c *Checkout) discard() error {
	c.busy.Lock()
	defer c.busy.Unlock()
	c.forget(&c.top)
	c.pool.watcher.collect(c)
	return errors.Join(removeHome(c.home), c.lock.Close())
}

// awaitNextTick returns once the file system's clock has passed every stamp.
// Until then, a job could change a file and leave its change time as it was.
func (c *Checkout) awaitNextTick() error {
	for time.Since(time.Unix(0, c.newest)).Abs() < coarsestTick {
		if err := os.Chmod(c.home, 0o700); err != nil {
			return err
		}
		now, err := lstat(c.home)
		if err != nil || stampOf(now).changed > c.newest {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}
