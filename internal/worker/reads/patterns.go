package reads

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/readset"
	"furrow/internal/terraform/partial"
)

// region is where a path with unknown parts may lead: somewhere below its known start.
type region struct {
	// start is the path of that directory, or "" if not even the path's beginning is known.
	start string
	// name is the pattern of the last step, or "".
	name string
	deep bool
}

// regionOf returns the region of a text that has an unknown part.
func regionOf(text string) region {
	known, rest, _ := strings.Cut(text, partial.Unknown)
	r := region{deep: true, name: namePattern(text)}
	if known == "" {
		return r
	}
	r.start = known[:strings.LastIndex(known, "/")+1] + "."
	// An unknown part may be empty, so each ".." after it may climb above the start.
	for step := range strings.SplitSeq(rest, "/") {
		if step == ".." {
			r.start += "/.."
		}
	}
	return r
}

// namePattern returns the pattern of a text's last step. An unknown part may hold a slash, so what is before it is not
// known to be part of that step.
func namePattern(text string) string {
	tail := text[strings.LastIndex(text, partial.Unknown)+1:]
	_, name := path.Split(tail)
	switch {
	case name == "" || name == "." || name == "..":
		return ""
	case name != tail:
		return quote(name)
	}
	return "*" + quote(name)
}

// braces matches alternatives with no others inside them.
var braces = regexp.MustCompile(`\{[^{}]*\}`)

// spellOut returns the patterns that a pattern's braces stand for.
func spellOut(pattern string) []string {
	const maxSpellings = 64
	patterns := []string{pattern}
	for i := 0; i < len(patterns); {
		at := braces.FindStringIndex(patterns[i])
		if at == nil {
			i++
			continue
		}
		var spellings []string
		for choice := range strings.SplitSeq(patterns[i][at[0]+1:at[1]-1], ",") {
			spellings = append(spellings, patterns[i][:at[0]]+choice+patterns[i][at[1]:])
		}
		patterns = slices.Replace(patterns, i, i+1, spellings...)
		if len(patterns) > maxSpellings {
			return []string{partial.Unknown}
		}
	}
	return patterns
}

// globRegion returns the region of one of fileset's patterns, which has no braces. The engine cleans the pattern first.
func globRegion(pattern string) region {
	if !partial.Known(pattern) || strings.Contains(pattern, `\`) {
		return regionOf(wildcards.ReplaceAllString(pattern, partial.Unknown))
	}
	pattern = path.Clean(pattern)
	dir, name := path.Split(pattern)
	r := region{start: dir + ".", name: name, deep: strings.Contains(name, "**")}
	if first := strings.IndexAny(dir, "*?["); first >= 0 {
		r.start = dir[:strings.LastIndex(dir[:first], "/")+1] + "."
		r.deep = true
	}
	// The engine's classes of characters are not quite those of path.Match.
	if strings.ContainsAny(name, "[]") || strings.Contains(name, "**") {
		r.name = ""
	}
	return r
}

var wildcards = regexp.MustCompile(`\[[^\]]*\]|[*?\\\[]+`)

// listing returns what a region is from a directory, and counts the way there. Its Dir is "" if it starts outside the
// tree.
func (f *findings) listing(from string, r region) readset.Listing {
	l := readset.Listing{Dir: ".", Pattern: r.name, Deep: r.deep}
	if r.start != "" {
		l.Dir = f.reach(from, r.start)
	}
	return l
}
