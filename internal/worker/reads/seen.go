package reads

import (
	"path"
	"slices"

	"furrow/internal/core/readset"
	"furrow/internal/worker/treewatch"
)

// addSeen counts what the job was seen to read.
func (s *scan) addSeen(seen treewatch.Seen) {
	// unexpected has what was reached by a way that is not known.
	var unexpected []string
	for _, place := range seen.Opened {
		s.wasThere[place] = true
		s.addFile(place)
		if s.expected[place] {
			continue
		}
		unexpected = append(unexpected, place)
		// A script that reads a file often looks for another beside it, such as one with local settings.
		if len(s.scripts) > 0 && !slices.ContainsFunc(s.computed, func(l readset.Listing) bool { return lists(l, place) }) {
			s.addListing(readset.Listing{Dir: path.Dir(place)})
		}
	}
	// A directory sorts before those in it, except for the top, which may sort after a name such as "-x".
	whole := map[string]bool{".": slices.Contains(seen.Listed, ".") && !s.isSearched(".")}
	for _, dir := range seen.Listed {
		s.wasThere[dir] = true
		// A walk that was not the engine's has also been through the engine's directories on its way.
		if s.isSearched(dir) && !whole[path.Dir(dir)] {
			continue
		}
		whole[dir] = true
		s.addListing(readset.Listing{Dir: dir})
		unexpected = append(unexpected, dir)
	}
	for _, dir := range seen.Moved {
		s.addSubtree(dir)
		unexpected = append(unexpected, dir)
	}
	s.addLinksTo(unexpected, s.linkNames)
	var inComputed []string
	for _, l := range s.computed {
		inComputed = append(inComputed, s.linksIn(l.Dir)...)
	}
	slices.Sort(inComputed)
	s.addLinksTo(seen.Opened, inComputed)
}

// isSearched reports whether a listing of a directory can be put down to the engine, which wants only some names.
func (s *scan) isSearched(dir string) bool {
	return !s.listsAnywhere && slices.ContainsFunc(s.searched, func(l readset.Listing) bool {
		return l.Dir == dir || l.Deep && l.Dir != "" && isWithin(dir, l.Dir) ||
			l.Deep && s.listings[readset.Listing{Dir: dir, Pattern: l.Pattern, Deep: true}]
	})
}

// openedIn returns the opened files that a path into a region may have led to.
func (s *scan) openedIn(l readset.Listing) []string {
	if l.Dir == "" {
		return nil
	}
	if !s.isOwn(l.Dir) {
		// What init installed is not watched.
		return s.filesIn(l, l.Dir)
	}
	var targets []string
	for _, link := range s.linksIn(l.Dir) {
		if target := s.follow(".", link).place; target != "" {
			targets = append(targets, target)
		}
	}
	return slices.DeleteFunc(slices.Clone(s.opened), func(place string) bool {
		return !lists(l, place) && !slices.ContainsFunc(targets, func(target string) bool { return isWithin(place, target) })
	})
}

// filesIn returns the files that a listing has in a directory, at any depth.
func (s *scan) filesIn(l readset.Listing, dir string) []string {
	var places []string
	for _, entry := range s.entries(dir) {
		place := path.Join(dir, entry.Name())
		if entry.IsDir() && entry.Name() != ".git" {
			places = append(places, s.filesIn(l, place)...)
		} else if !entry.IsDir() && lists(l, place) {
			places = append(places, place)
		}
	}
	return places
}

// addLinksTo counts those of the sorted links by which one of the places may have been reached: the system reports
// only where a path ended. A link may also lead to the directory of another such link.
func (s *scan) addLinksTo(places, links []string) {
	if len(places) == 0 || len(links) == 0 {
		return
	}
	reached := map[string]bool{}
	mark := func(place string) {
		for ; !reached[place]; place = path.Dir(place) {
			reached[place] = true
		}
	}
	for _, place := range places {
		mark(place)
	}
	// The links that lead on from a first one can be anywhere.
	candidates := map[string]route{}
	for _, link := range s.linkNames {
		candidates[link] = s.follow(".", link)
	}
	var leading []string
	for count := -1; count < len(leading); {
		count = len(leading)
		for link, r := range candidates {
			if reached[r.place] {
				mark(link)
				leading = append(leading, link)
				delete(candidates, link)
			}
		}
	}
	// A link of the second kind counts only if one of the given links leads to its directory.
	entered := map[string]bool{}
	for count := -1; count < len(entered); {
		count = len(entered)
		for _, link := range leading {
			_, given := slices.BinarySearch(links, link)
			if given || isBelowAny(link, entered) {
				entered[s.reach(".", link)] = true
			}
		}
	}
}

func isBelowAny(place string, dirs map[string]bool) bool {
	for place != "." {
		place = path.Dir(place)
		if dirs[place] {
			return true
		}
	}
	return false
}
