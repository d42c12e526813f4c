package reads

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	// maxLinks is how many links the kernel follows in one path.
	maxLinks = 40
	// maxFile is the size of the largest file that is searched for paths.
	maxFile = 16 << 20
)

// disk is a job's tree. A place is a clean path from its top, with no link on the way.
// The runner is outside the sandbox, so all reading goes through an os.Root.
type disk struct {
	top *os.Root
	// links are those that the tree had before the run, and linkNames their sorted places.
	links     map[string]string
	linkNames []string
	listings  map[string][]fs.DirEntry
}

func newDisk(top *os.Root, links map[string]string) *disk {
	return &disk{
		top: top, links: links, linkNames: slices.Sorted(maps.Keys(links)), listings: map[string][]fs.DirEntry{},
	}
}

// route is where a path leads.
type route struct {
	// place is "" if the path ends outside the tree.
	place string
	// via has what else decides where the path leads: its links, and the directories that it leaves by "..".
	via []string
}

// follow resolves a path from the directory at a place, as the kernel would. What it names need not exist.
func (d *disk) follow(from, name string) route {
	var r route
	top := d.top.Name()
	at := path.Join(top, from)
	steps := strings.Split(name, "/")
	if path.IsAbs(name) {
		at = "/"
	}
	for followed := 0; len(steps) > 0; {
		step := steps[0]
		steps = steps[1:]
		// Every run has the directories above its start, so only one that the path itself entered can be missing.
		if left := placeOf(top, at); step == ".." && left != "" && !isWithin(from, left) {
			r.via = append(r.via, left)
		}
		at = path.Join(at, step)
		place := placeOf(top, at)
		target, isLink := d.links[place]
		if !isLink {
			continue
		}
		r.via = append(r.via, place)
		followed++
		if followed > maxLinks {
			return r
		}
		at = path.Dir(at)
		from = path.Dir(place)
		if path.IsAbs(target) {
			at = "/"
		}
		steps = append(strings.Split(target, "/"), steps...)
	}
	r.place = placeOf(top, at)
	return r
}

func placeOf(top, absolute string) string {
	if absolute == top {
		return "."
	}
	place, inside := strings.CutPrefix(absolute, top+"/")
	if !inside {
		return ""
	}
	return place
}

// isWithin reports whether a place is the directory, or is in it at any depth.
func isWithin(place, dir string) bool {
	return dir == "." || place == dir || strings.HasPrefix(place, dir+"/")
}

// entries returns a directory's sorted entries, or none if it cannot be read.
func (d *disk) entries(dir string) []fs.DirEntry {
	entries, ok := d.listings[dir]
	if !ok && d.isDir(dir) {
		entries, _ = fs.ReadDir(d.top.FS(), dir)
		d.listings[dir] = entries
	}
	return entries
}

// kind returns the type of what is at a place.
func (d *disk) kind(place string) (fs.FileMode, bool) {
	if place == "" || place == "." {
		return fs.ModeDir, place == "."
	}
	entries := d.entries(path.Dir(place))
	i, found := slices.BinarySearchFunc(entries, path.Base(place), func(e fs.DirEntry, name string) int {
		return strings.Compare(e.Name(), name)
	})
	if !found {
		return 0, false
	}
	if entries[i].Type() != fs.ModeSymlink {
		return entries[i].Type(), true
	}
	// The run made this link, or it came with a downloaded module.
	info, err := d.top.Stat(place)
	if err != nil {
		return 0, false
	}
	return info.Mode().Type(), true
}

func (d *disk) exists(place string) bool {
	_, ok := d.kind(place)
	return ok
}

func (d *disk) isDir(place string) bool {
	kind, ok := d.kind(place)
	return ok && kind.IsDir()
}

// read returns a regular file's content, unless it is larger than the limit.
func (d *disk) read(place string, limit int64) ([]byte, bool) {
	if place == "" {
		return nil, false
	}
	info, err := d.top.Stat(place)
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, false
	}
	content, err := d.top.ReadFile(place)
	return content, err == nil
}

// linksIn returns the links that are in a directory, at any depth.
func (d *disk) linksIn(dir string) []string {
	if dir == "." {
		return d.linkNames
	}
	// In byte order, "0" comes straight after "/".
	first, _ := slices.BinarySearch(d.linkNames, dir+"/")
	end, _ := slices.BinarySearch(d.linkNames, dir+"0")
	return d.linkNames[first:end]
}
