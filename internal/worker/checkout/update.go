package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
	"furrow/internal/lfs"
	"furrow/internal/worker/workdir"
)

const topPerm = 0o755

// update is one bringing of a checkout to its tree. No job is using the checkout, so paths can be trusted once each
// directory on the way has been looked at.
type update struct {
	*Checkout
	ctx    context.Context
	source *objects
	// written holds the watches that have had events.
	written map[int32]bool
}

// update goes over the checkout until it is whole. Between passes, fetch gets the objects that were missed.
// Without fetch there is one pass, which leaves out whatever the cache lacks.
func (c *Checkout) update(ctx context.Context, source *objects, fetch func(context.Context) error) error {
	u := &update{Checkout: c, ctx: ctx, source: source}
	if err := u.suspect(); err != nil {
		return err
	}
	// The events from here on are of this update's own making.
	defer func() { _, c.overflows = c.pool.watcher.collect(c) }()
	for {
		err := u.directory(restingPlace(c.home), &c.top, nil, c.root, topPerm)
		if err != nil {
			return fmt.Errorf("check out the code: %w", err)
		}
		if c.top.dir.whole || fetch == nil {
			return nil
		}
		if err := fetch(ctx); err != nil {
			return err
		}
	}
}

// suspect marks the directories in which something may have changed since the last update.
func (u *update) suspect() error {
	watcher := u.pool.watcher
	events, overflows := watcher.collect(u.Checkout)
	u.written = map[int32]bool{}
	switch {
	case u.top.dir == nil:
	case u.watched && overflows == u.overflows:
		for watch, dir := range events {
			u.written[watch] = true
			dir.touch()
		}
		// The top has no parent whose watch would tell that it was replaced.
		u.top.dir.touchedBelow = true
		return nil
	case !stampsShowEveryWrite(u.home):
		if err := u.clear(); err != nil {
			return err
		}
	default:
		u.top.dir.touchAll()
	}
	u.watched = u.watched || watcher.hasRoom(u.shape.count+1)
	return nil
}

// directory makes path a directory with the wanted listing. at is what is known of it, which may be nothing.
func (u *update) directory(path string, at *entry, parent *directory, wanted tree.Digest, perm uint16) error {
	d := at.dir
	if d != nil && d.whole && d.digest == wanted && at.perm == perm && !d.touched && !d.touchedBelow {
		return nil
	}
	if err := context.Cause(u.ctx); err != nil {
		return fmt.Errorf("stopped: %w", err)
	}
	if d == nil || at.perm != perm || !u.intact(path, at) {
		if err := u.makeDirectory(path, at, parent, perm); err != nil {
			return err
		}
		d = at.dir
	}
	if d.touched {
		if err := u.prune(path, at); err != nil {
			return err
		}
	}
	var err error
	if d.whole && d.digest == wanted {
		err = u.descend(path, d)
	} else {
		err = u.fill(path, d, wanted)
	}
	if err != nil {
		return err
	}
	d.touched = false
	d.touchedBelow = false
	return u.record(path, at, d)
}

// intact reports whether a file or link is as it was left, or whether a directory is, but for its entries.
func (u *update) intact(path string, e *entry) bool {
	stat, err := lstat(path)
	switch {
	case err != nil:
		return false
	case e.dir == nil:
		return stampOf(stat) == e.stamp && !u.written[e.watch]
	case !isDirectory(stat) || stat.Ino != e.inode || !hasPerm(stat, e.perm):
		return false
	}
	return stampOf(stat) == e.stamp || traitsOf(path, stat) == u.plain
}

func (u *update) makeDirectory(path string, at *entry, parent *directory, perm uint16) error {
	if err := u.remove(path, at); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	at.kind = tree.Directory
	at.perm = perm
	at.dir = &directory{checkout: u.Checkout, parent: parent}
	return os.Chmod(path, fs.FileMode(perm))
}

func (u *update) remove(path string, e *entry) error {
	u.forget(e)
	return workdir.RemoveAll(path)
}

// prune deletes from a directory all that the worker did not put there, and all that has changed since it did.
func (u *update) prune(path string, at *entry) error {
	d := at.dir
	names, err := namesIn(path)
	if err != nil {
		return err
	}
	kept := d.entries[:0]
	for _, e := range d.entries {
		// On a file system that ignores case, lstat also finds an entry that now has another name.
		_, listed := slices.BinarySearch(names, e.name)
		if !listed || !u.intact(path+"/"+e.name, &e) {
			u.forget(&e)
			d.whole = false
			continue
		}
		if e.dir == nil && e.watch == 0 {
			u.watch(path+"/"+e.name, &e, d)
		}
		kept = append(kept, e)
	}
	d.entries = kept
	for _, name := range names {
		if len(kept) > 0 && kept[0].name == name {
			kept = kept[1:]
		} else if err := workdir.RemoveAll(path + "/" + name); err != nil {
			return err
		}
	}
	stat, err := lstat(path)
	if err != nil || stampOf(stat) == at.stamp {
		return err
	}
	// The job may have set the directory's times.
	now := time.Now()
	return os.Chtimes(path, now, now)
}

// descend goes on below a directory whose own entries are right.
func (u *update) descend(path string, d *directory) error {
	for i := range d.entries {
		e := &d.entries[i]
		if e.dir == nil || !e.dir.touched && !e.dir.touchedBelow {
			continue
		}
		err := u.directory(path+"/"+e.name, e, d, e.dir.digest, e.perm)
		d.whole = d.whole && err == nil && e.dir.whole
		if err != nil {
			return err
		}
	}
	return nil
}

// fill gives a directory the entries of a listing, as far as their objects are at hand.
func (u *update) fill(path string, d *directory, wanted tree.Digest) error {
	listing, ok := u.source.listing(wanted)
	if !ok {
		// What the last job left further down must go now, and not only once the listing has come.
		err := u.descend(path, d)
		d.whole = false
		return err
	}
	if err := u.align(path, d, listing, wanted); err != nil {
		return err
	}
	whole := true
	defer func() {
		d.entries = slices.DeleteFunc(d.entries, func(e entry) bool { return e.kind == 0 })
	}()
	for i, want := range listing {
		e := &d.entries[i]
		var err error
		switch {
		case e.kind == 0 && u.source.missesEnough():
		case want.Kind == tree.Directory:
			err = u.directory(path+"/"+want.Name, e, d, want.Digest, uint16(want.Perm()))
		case e.kind == 0:
			err = u.write(path+"/"+want.Name, e, d, want)
		}
		if err != nil {
			return err
		}
		whole = whole && e.kind != 0 && (e.dir == nil || e.dir.whole)
	}
	d.whole = whole
	return nil
}

// align gives a directory one entry for each of the listing's: the one that it has if that can stay, or else a blank
// one. The others are deleted first, since a new name may differ from an old one only in its case.
func (u *update) align(path string, d *directory, listing tree.Listing, digest tree.Digest) error {
	d.whole = false
	before := listing
	if d.digest != digest && len(d.entries) > 0 {
		// Without the earlier listing, every file here is written again.
		before, _ = u.source.cached(d.digest)
	}
	aligned := make([]entry, len(listing))
	for i, want := range listing {
		aligned[i].name = want.Name
	}
	next := 0
	for i := range d.entries {
		e := &d.entries[i]
		for next < len(listing) && listing[next].Name < e.name {
			next++
		}
		if next < len(listing) && listing[next].Name == e.name {
			was, _ := before.Find(e.name)
			if e.dir != nil && listing[next].Kind == tree.Directory || e.dir == nil && was == listing[next] {
				aligned[next] = *e
				continue
			}
		}
		if err := u.remove(path+"/"+e.name, e); err != nil {
			return err
		}
	}
	d.entries = aligned
	d.digest = digest
	return nil
}

// write makes a file or a link. If the file's content is not at hand, the entry stays blank.
func (u *update) write(path string, e *entry, parent *directory, want tree.Entry) (err error) {
	if want.Kind == tree.Link {
		err = os.Symlink(want.Target, path)
	} else {
		e.pointer, err = u.writeFile(path, want)
	}
	switch {
	case errors.Is(err, errNotCached):
		u.source.miss(want.Digest)
		return nil
	case errors.Is(err, fs.ErrExist):
		return fault.New(fault.Invalid, "the code has two files whose names this worker's file system cannot tell "+
			"apart, one of them %q; rename one, or use a worker on Linux", want.Name)
	case err != nil:
		return err
	}
	e.kind = want.Kind
	e.perm = uint16(want.Perm())
	return u.record(path, e, parent)
}

func (u *update) writeFile(path string, want tree.Entry) (pointer bool, err error) {
	object, err := u.source.open(want.Digest)
	if err != nil {
		return false, err
	}
	defer object.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false, err
	}
	var into io.Writer = file
	var content bytes.Buffer
	if lfs.CouldBePointer(want.Size) && object.size == want.Size {
		into = io.MultiWriter(file, &content)
	}
	err = errors.Join(object.copyTo(into), file.Chmod(want.Perm()), file.Close())
	if err != nil {
		if removal := os.Remove(path); removal != nil {
			return false, removal
		}
		return false, err
	}
	return lfs.IsPointer(content.Bytes()), nil
}

// record notes how an entry has been left. Its events will touch the given directory.
func (u *update) record(path string, e *entry, touches *directory) error {
	u.watch(path, e, touches)
	stat, err := lstat(path)
	if err != nil {
		return err
	}
	e.stamp = stampOf(stat)
	u.newest = max(u.newest, e.changed)
	return nil
}

func (u *update) watch(path string, e *entry, touches *directory) {
	if !u.watched {
		return
	}
	watch := u.pool.watcher.add(path, e.dir != nil, touches)
	if watch != e.watch {
		// The directory was deleted, and another was given its inode.
		u.pool.watcher.remove(e.watch)
	}
	e.watch = watch
	u.watched = watch != 0
}
