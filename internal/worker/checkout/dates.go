package checkout

import (
	"fmt"
	"os"
	"time"

	"furrow/internal/core/tree"
)

// DateFrom gives the time to each file and directory that is older. It comes before Lend.
// A reused checkout's files are as old as the first job that needed them, which may have been another workspace's.
func (c *Checkout) DateFrom(earliest time.Time) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	err := c.date(restingPlace(c.home), &c.top, earliest)
	// These events are of its own making.
	_, c.overflows = c.pool.watcher.collect(c)
	if err != nil {
		c.top.dir.touchAll()
		return fmt.Errorf("set the times of the code: %w", err)
	}
	return c.awaitNextTick()
}

func (c *Checkout) date(path string, e *entry, earliest time.Time) error {
	if e.kind == tree.Link {
		return nil
	}
	if e.dir != nil {
		for i := range e.dir.entries {
			below := &e.dir.entries[i]
			if err := c.date(path+"/"+below.name, below, earliest); err != nil {
				return err
			}
		}
	}
	stat, err := lstat(path)
	if err != nil || stat.Mtim.Nano() >= earliest.UnixNano() {
		return err
	}
	if err := os.Chtimes(path, time.Time{}, earliest); err != nil {
		return err
	}
	stat, err = lstat(path)
	if err != nil {
		return err
	}
	e.stamp = stampOf(stat)
	c.newest = max(c.newest, e.changed)
	return nil
}
