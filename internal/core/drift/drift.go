// Package drift decides which of a check's planned changes count as drift.
package drift

import (
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
)

// Pattern selects differences to ignore. In it, * stands for any text. An address also covers its
// instances and, for a module, all within; an attribute also covers all within it.
type Pattern struct {
	Address    string   `json:"address,omitempty" doc:"Such as aws_instance.web or module.dns. Default: every address"`
	Attributes []string `json:"attributes,omitempty" doc:"Such as tags.LastSeen. Default: every change to the address"`
}

// Validate returns an error unless the pattern selects something short of everything.
func (p Pattern) Validate() error {
	if p.Address == "" && len(p.Attributes) == 0 || slices.Contains(p.Attributes, "") {
		return fault.New(fault.Invalid, "give an address, attributes, or both, and leave none empty")
	}
	return nil
}

var bracketKey = regexp.MustCompile(`\["?([^\]"]*)"?\]`)

func compile(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `($|[.\[])`)
}

// Filter returns the changes that no pattern covers. A change whose attributes are all covered
// is covered whole. Covered attributes are left out of the others, and of their diffs.
func Filter(changes []run.Change, patterns []Pattern) []run.Change {
	for _, p := range patterns {
		changes = p.filter(changes)
	}
	return changes
}

func (p Pattern) filter(changes []run.Change) []run.Change {
	address := compile("*")
	if p.Address != "" {
		address = compile(p.Address)
	}
	attributes := make([]*regexp.Regexp, len(p.Attributes))
	for i, a := range p.Attributes {
		attributes[i] = compile(bracketKey.ReplaceAllString(a, ".$1"))
	}
	covered := func(path string) bool {
		return slices.ContainsFunc(attributes, func(re *regexp.Regexp) bool { return re.MatchString(path) })
	}
	var kept []run.Change
	for _, c := range changes {
		if address.MatchString(c.Address) {
			if len(attributes) == 0 {
				continue
			}
			had := len(c.Attributes)
			c.Attributes = slices.DeleteFunc(slices.Clone(c.Attributes), func(a run.AttributeChange) bool {
				return covered(a.Path)
			})
			if had > 0 && len(c.Attributes) == 0 {
				continue
			}
			c.Diff = dropLines(c.Diff, covered)
		}
		kept = append(kept, c)
	}
	return kept
}
