package reads

import (
	"maps"
	"path"
	"slices"
	"strings"

	"furrow/internal/core/readset"
)

// engineData is the directory of the root module in which init puts what it installs.
const engineData = ".terraform"

// maxAbsent is how many paths that do not exist are kept apart. With more, any file that is added counts.
const maxAbsent = 400

// findings is a read set in the making. Its methods take places, except where they follow a path.
type findings struct {
	*disk
	// installed is the place of engineData. What is in it belongs to no commit.
	installed string

	files, subtrees map[string]bool
	listings        map[readset.Listing]bool
	everything      string
	// wasThere has what the run opened or listed, and may have deleted since.
	wasThere map[string]bool
}

func newFindings(d *disk, root string) *findings {
	return &findings{
		disk: d, installed: path.Join(root, engineData),
		files: map[string]bool{}, subtrees: map[string]bool{}, listings: map[readset.Listing]bool{},
		wasThere: map[string]bool{},
	}
}

func (f *findings) isOwn(place string) bool { return place != "" && !isWithin(place, f.installed) }

// reach follows a path, counts what is on the way, and returns the place at its end, or "".
func (f *findings) reach(from, name string) string { return f.take(f.follow(from, name)) }

func (f *findings) take(r route) string {
	for _, place := range r.via {
		f.addFile(place)
	}
	return r.place
}

func (f *findings) addFile(place string) {
	if f.isOwn(place) {
		f.files[place] = true
	}
}

// addPresence counts whether something is at a place, and not what it holds.
func (f *findings) addPresence(place string) {
	if f.isOwn(place) && place != "." {
		f.listings[readset.Listing{Dir: path.Dir(place), Pattern: quote(path.Base(place))}] = true
	}
}

// addListing counts a listing, and what the links in it lead to.
func (f *findings) addListing(l readset.Listing) {
	if !f.isOwn(l.Dir) || f.listings[l] {
		return
	}
	f.listings[l] = true
	for _, link := range f.linksIn(l.Dir) {
		if !l.Deep && !lists(l, link) {
			continue
		}
		target := f.reach(".", link)
		if lists(l, link) && !lists(l, target) {
			f.addPresence(target)
		}
		kind, exists := f.kind(target)
		if l.Deep && (!exists || kind.IsDir()) && !isWithin(target, l.Dir) {
			f.addListing(readset.Listing{Dir: target, Pattern: l.Pattern, Deep: true})
		}
	}
}

// lists reports whether a listing has a place among its names.
func lists(l readset.Listing, place string) bool {
	dir := path.Dir(place)
	inside := dir == l.Dir || l.Deep && isWithin(dir, l.Dir)
	if !inside {
		return false
	}
	matched, err := path.Match(l.Pattern, path.Base(place))
	return l.Pattern == "" || matched || err != nil
}

// addSubtree counts all that is at a place or below it, and all that the links there lead to.
func (f *findings) addSubtree(place string) {
	if !f.isOwn(place) || f.subtrees[place] {
		return
	}
	f.subtrees[place] = true
	for _, link := range f.linksIn(place) {
		f.addSubtree(f.reach(".", link))
	}
}

// addAnyNewFile counts every file that is added or removed in the tree.
func (f *findings) addAnyNewFile() { f.addListing(readset.Listing{Dir: ".", Deep: true}) }

func (f *findings) set() readset.Set {
	if f.everything != "" {
		return readset.Everything(f.everything)
	}
	f.foldAbsent()
	return readset.Merge(readset.Set{
		Files:    slices.Collect(maps.Keys(f.files)),
		Listings: slices.Collect(maps.Keys(f.listings)),
		Subtrees: slices.Collect(maps.Keys(f.subtrees)),
	})
}

// foldAbsent leaves out the paths that do not exist, where a listing would see them appear. Most are just words of a
// script, and with enough of them the set would be coarsened until edits counted too.
func (f *findings) foldAbsent() {
	var absentFiles []string
	for place := range f.files {
		if _, isLink := f.links[place]; !isLink && !f.exists(place) && !f.wasThere[place] {
			absentFiles = append(absentFiles, place)
		}
	}
	var absentDirs []readset.Listing
	for l := range f.listings {
		if !f.exists(l.Dir) && !f.wasThere[l.Dir] {
			absentDirs = append(absentDirs, l)
		}
	}
	if len(absentFiles)+len(absentDirs) > maxAbsent {
		f.addAnyNewFile()
	}
	for _, place := range absentFiles {
		if f.seesAdditionsAt(place) {
			delete(f.files, place)
		}
	}
	for _, l := range absentDirs {
		if f.seesAdditionsAt(l.Dir) {
			delete(f.listings, l)
		}
	}
}

func (f *findings) seesAdditionsAt(place string) bool {
	for dir := place; dir != "."; {
		dir = path.Dir(dir)
		if f.listings[readset.Listing{Dir: dir, Deep: true}] {
			return true
		}
	}
	return false
}

// quote returns the pattern that matches just one name.
var quote = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace
