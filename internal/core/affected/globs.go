package affected

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

// Limits on a spec's globs. Matching tries every combination of a glob's {a,b} groups.
const (
	MaxGlobs      = 64
	maxGlobLength = 512
	maxGlobGroups = 4
)

// CheckGlob returns an error unless the text is a glob that spec.paths may hold.
func CheckGlob(glob string) error {
	_, rest := splitGlob(glob)
	switch {
	case glob == "" || path.IsAbs(glob) || strings.ContainsRune(glob, 0):
		return fault.New(fault.Invalid, "give a glob relative to the root module, as in ../../policies/**")
	case len(glob) > maxGlobLength || strings.Count(glob, "{") > maxGlobGroups:
		return fault.New(fault.Invalid, "a glob may have %d bytes and %d {} groups; split this one",
			maxGlobLength, maxGlobGroups)
	case strings.HasPrefix(glob, "!"):
		return fault.New(fault.Invalid, "paths can only add files, since a file that a run reads always counts; "+
			"remove this glob, or begin it with ./ if the ! is part of a name")
	case strings.Contains(glob, `.\`) || strings.Contains(glob, `\*`):
		return fault.New(fault.Invalid, "put / between the parts of a path, as in ../../policies/**")
	case !doublestar.ValidatePattern(rest):
		return fault.New(fault.Invalid, `%q is not a glob: close each [ and {, or put \ before it`, glob)
	case hasParentStep(glob):
		return fault.New(fault.Invalid, "a glob may have .. only at its start")
	}
	return nil
}

// hasParentStep reports whether a glob has .. after its leading steps, or as one of a group's choices.
func hasParentStep(glob string) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune("/{,}", r) }
	return slices.Contains(strings.FieldsFunc(strings.TrimLeft(glob, "./"), isSeparator), "..")
}

// Escapes reports whether a glob leads out of a source whose root module is in subdir.
func Escapes(glob, subdir string) bool {
	up, _ := splitGlob(glob)
	return up > len(steps(subdir))
}

// splitGlob returns how many directories a glob goes up, and what it matches from there.
func splitGlob(glob string) (up int, rest string) {
	parts := steps(glob)
	for up < len(parts) && parts[up] == ".." {
		up++
	}
	return up, path.Join(parts[up:]...)
}

func cleanDir(dir string) string { return path.Clean("./" + dir) }

func steps(name string) []string {
	if cleanDir(name) == "." {
		return nil
	}
	return strings.Split(cleanDir(name), "/")
}

// matcher is a glob that knows where the root module is.
type matcher struct {
	// base are the steps from the top of the tree to the directory that pattern starts in.
	base    []string
	pattern string
}

func newMatchers(globs []string, subdir string) []matcher {
	root := steps(subdir)
	var matchers []matcher
	for _, glob := range globs {
		up, rest := splitGlob(glob)
		base := root[:max(len(root)-up, 0)]
		// A glob that matches a directory takes in all that is beneath it.
		matchers = append(matchers, matcher{base, rest}, matcher{base, path.Join(rest, "**")})
	}
	return matchers
}

func (m matcher) matches(change tree.Change) bool {
	name := strings.SplitN(change.Path, "/", len(m.base)+1)
	if len(name) <= len(m.base) {
		return false
	}
	for i, step := range m.base {
		// A source's //subdir may itself be a pattern. One that is malformed is a plain name.
		if matched, _ := path.Match(step, name[i]); !matched && step != name[i] {
			return false
		}
	}
	return doublestar.MatchUnvalidated(m.pattern, name[len(m.base)])
}
