// Package treewatch sees which files and directories of a tree are opened, by any process. It uses inotify, which
// needs no privilege, and which reports neither stat nor an open that fails.
package treewatch

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
)

// Seen is what happened in a tree. Paths lead from its top, and are those that the files had when the watch began.
type Seen struct {
	// Opened are the files that were opened, run or moved away. Those made during the watch are left out.
	Opened []string
	// Listed are the directories whose entries were read, and Moved those that were renamed.
	Listed, Moved []string
	// Links has the target of every link that the tree had. The system reports only where a link led.
	Links map[string]string
	// Lost, unless it is empty, says why more may have happened.
	Lost string
}

// Watch watches one tree. Its methods may be called from several goroutines.
type Watch struct {
	top, skipped string

	mu     sync.Mutex
	queue  *queue
	lost   string
	links  map[string]string
	active int

	opened, listed, moved map[string]bool
	// made has the files that are not the tree's own, and written those and the ones that were changed.
	made, written map[string]bool
}

// Start watches the tree at top, except for the directory skipped. It lists each directory once, and touches no file.
// Nothing is recorded until Record is called.
func Start(top, skipped string) *Watch {
	w := &Watch{
		top: top, skipped: skipped, links: map[string]string{},
		opened: map[string]bool{}, listed: map[string]bool{}, moved: map[string]bool{},
		made: map[string]bool{}, written: map[string]bool{skipped: true},
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	w.queue, err = openQueue(w.collect)
	if err == nil {
		err = w.add(".")
	}
	if err != nil {
		w.lose(err.Error())
	}
	return w
}

// add watches a directory after those in it, so that listing them raises no event.
func (w *Watch) add(dir string) error {
	place := filepath.Join(w.top, dir)
	entries, err := os.ReadDir(place)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case name == w.skipped:
		case entry.IsDir():
			err = w.add(name)
		case entry.Type() == fs.ModeSymlink:
			w.links[name], err = os.Readlink(filepath.Join(w.top, name))
		}
		if err != nil {
			return err
		}
	}
	return w.queue.watch(place, dir)
}

// Record records what is read until stop is called. The system queues each event before the call that causes it
// returns, so the period is exact.
func (w *Watch) Record() (stop func()) {
	w.countActive(1)
	return func() { w.countActive(-1) }
}

func (w *Watch) countActive(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	w.active += change
}

// Written returns the absolute paths of all that has been made or changed in the tree, of which none is inside another.
// To walk them is never taken for reading the tree. ok is false if there may be more.
func (w *Watch) Written() (paths []string, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	for name := range w.written {
		dir := path.Dir(name)
		for dir != "." && !w.written[dir] {
			dir = path.Dir(dir)
		}
		if dir == "." {
			paths = append(paths, filepath.Join(w.top, name))
		}
	}
	return paths, w.queue != nil
}

// Stop ends the watch, and returns what it saw.
func (w *Watch) Stop() Seen {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	w.close()
	return Seen{
		Opened: slices.Sorted(maps.Keys(w.opened)),
		Listed: slices.Sorted(maps.Keys(w.listed)),
		Moved:  slices.Sorted(maps.Keys(w.moved)),
		Links:  w.links,
		Lost:   w.lost,
	}
}

func (w *Watch) collect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
}

func (w *Watch) drain() {
	if w.queue == nil {
		return
	}
	if err := w.queue.read(w.note); err != nil {
		w.lose(err.Error())
	}
}

func (w *Watch) lose(reason string) {
	w.lost = reason
	w.close()
}

func (w *Watch) close() {
	if w.queue != nil {
		w.queue.close()
		w.queue = nil
	}
}

// action is what was done to a file or a directory.
type action int

const (
	opened action = iota
	listed
	created
	modified
	fileMovedAway
	dirMovedAway
	movedHere
)

// note takes in one event. A directory that is made needs no watch: what is in it was made too, or was moved there
// from a place that is watched.
func (w *Watch) note(what action, name string) {
	recording := w.active > 0
	switch what {
	case created:
		w.made[name] = true
		w.written[name] = true
	case modified:
		w.written[name] = true
	case movedHere:
		// Outside a recording, this may be a file of the tree that is being put back.
		w.made[name] = w.made[name] || recording
		w.written[name] = true
	}
	if !recording || w.made[name] {
		return
	}
	switch what {
	case opened, fileMovedAway:
		w.opened[name] = true
	case listed:
		w.listed[name] = true
	case dirMovedAway:
		w.moved[name] = true
	}
}
