package reads

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/terraform/partial"
	"furrow/internal/terraform/tfmodule"
)

// maxTemplates bounds the templates that are searched, since each is searched again for each call.
const maxTemplates = 20000

// pathFunction matches the names of providers' functions that may take a path, such as provider::local::direxists.
var pathFunction = regexp.MustCompile(`^provider::.*::\w*(exists|file|dir|path)\w*$`)

// call counts what a function looks for. open has the templates that the call is made from.
func (s *scan) call(call partial.Call, open []string) {
	name := partial.FunctionName(call.FunctionCallExpr)
	argument := func(index int) []string {
		if call.ExpandFinal || index >= len(call.Args) {
			return []string{partial.Unknown}
		}
		return call.Scope.Texts(call.Args[index])
	}
	switch {
	case name == "fileexists", pathFunction.MatchString(name):
		for _, text := range argument(0) {
			s.lookFor(text)
		}
	case name == "fileset":
		for _, dir := range argument(0) {
			for _, pattern := range argument(1) {
				s.fileset(dir, pattern)
			}
		}
	case name == "templatefile":
		for _, place := range s.readFile(argument(0), call.Guarded) {
			s.templateFile(call, place, open)
		}
	case name == "templatestring":
		s.templateString(call, argument(0), open)
	case strings.HasPrefix(name, "file"):
		s.readFile(argument(0), call.Guarded)
	}
}

// spellings returns a path as it is and, if that differs, as the engine cleans it. After a link, the two lead apart.
func spellings(name string) []string { return slices.Compact([]string{name, path.Clean(name)}) }

// lookFor counts whether there is something at a path from the root module.
func (s *scan) lookFor(text string) {
	if !partial.Known(text) {
		s.addListing(s.listing(s.job.Root, regionOf(text)))
		return
	}
	for _, name := range spellings(text) {
		s.addPresence(s.reach(s.job.Root, name))
	}
}

func (s *scan) fileset(dir, pattern string) {
	// The engine takes the directory as a part of the pattern.
	for _, spelled := range spellOut(cmp.Or(dir, ".") + "/" + pattern) {
		l := s.listing(s.job.Root, globRegion(spelled))
		s.addListing(l)
		s.searched = append(s.searched, l)
	}
}

// readFile counts a read of one of the paths, and returns the files that it may have been. A read that succeeds is
// seen, so it only remains to count the links on the way, and a file whose absence may have mattered.
func (s *scan) readFile(texts []string, guarded bool) (places []string) {
	for _, text := range texts {
		if guarded || s.failed {
			s.lookFor(text)
		}
		if !partial.Known(text) {
			l := s.listing(s.job.Root, regionOf(text))
			s.computed = append(s.computed, l)
			places = append(places, s.openedIn(l)...)
			continue
		}
		r := s.follow(s.job.Root, path.Clean(text))
		_, wasOpened := slices.BinarySearch(s.opened, r.place)
		if wasOpened || len(texts) == 1 || !s.isOwn(r.place) {
			places = append(places, s.expect(s.job.Root, path.Clean(text)))
		}
	}
	return places
}

func (s *scan) templateFile(call partial.Call, place string, open []string) {
	if slices.Contains(open, place) {
		// A template that renders itself is searched once more, as if with any variables, and then no further.
		if slices.Contains(open, place+partial.Unknown) {
			return
		}
		call.Args = nil
		open = append(slices.Clone(open), place+partial.Unknown)
	}
	if src, ok := s.read(place, maxFile); ok {
		s.template(call, src, append(slices.Clone(open), place))
	}
}

func (s *scan) templateString(call partial.Call, texts []string, open []string) {
	for _, text := range texts {
		if !slices.Contains(open, text) {
			s.template(call, []byte(text), append(slices.Clone(open), text))
		}
	}
	if !slices.ContainsFunc(texts, func(text string) bool { return !partial.Known(text) }) {
		return
	}
	// The text most likely comes from a file.
	for _, place := range s.opened {
		if !tfmodule.IsConfiguration(place) {
			s.templateFile(call, place, open)
		}
	}
}

// template counts the calls in a template that a call renders.
func (s *scan) template(renderer partial.Call, src []byte, open []string) {
	if !bytes.Contains(src, []byte("file")) && !bytes.Contains(src, []byte("template")) {
		return
	}
	s.templates++
	if s.templates > maxTemplates {
		s.addAnyNewFile()
		return
	}
	template, ok := tfmodule.ParseTemplate(src)
	if !ok {
		return
	}
	variables := partial.Literal(partial.Unknown)
	if len(renderer.Args) == 2 {
		variables = renderer.Args[1]
	}
	for _, call := range renderer.Scope.Template(variables).CallsIn(template) {
		call.Guarded = call.Guarded || renderer.Guarded
		s.call(call, open)
	}
}
