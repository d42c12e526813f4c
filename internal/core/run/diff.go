package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Op says what happens to the value on a line of a diff.
type Op string

// The ops, as the engines print them.
const (
	Kept    Op = ""
	Added   Op = "+"
	Removed Op = "-"
	Changed Op = "~"
)

// DiffLine is one line of a diff, and is safe to show. It reads: Op Name = Was -> Value # Note.
// A value of several lines has a line that opens it, deeper lines, and a line that ends it.
type DiffLine struct {
	Op    Op  `json:"op,omitempty"`
	Depth int `json:"depth,omitempty"`
	// Name is an attribute's name or a map's key. An element of a list has none.
	Name string `json:"name,omitempty"`
	// Was is set only where one value gives way to another on the same line.
	Was   string `json:"was,omitempty"`
	Value string `json:"value,omitempty"`
	Note  string `json:"note,omitempty"`
	// Forces says that this difference forces a replacement.
	Forces bool `json:"forces,omitempty"`
	// End marks the line that ends a value of several lines.
	End bool `json:"end,omitempty"`
	// Path is that of AttributeChange. It is set where a differing value of an update or a replacement begins.
	Path string `json:"path,omitempty"`
}

// Indent returns how many levels the line is indented by. Very deep values are not indented further.
func (l DiffLine) Indent() int {
	const deepest = 24
	return min(max(l.Depth, 0), deepest)
}

// String returns the line as plain text, indented for its depth.
func (l DiffLine) String() string {
	var words []string
	if l.Name != "" {
		words = append(words, l.Name, "=")
	}
	if l.Was != "" {
		words = append(words, l.Was, "->")
	}
	if l.Value != "" {
		words = append(words, l.Value)
	}
	if l.Note != "" {
		words = append(words, "#", l.Note)
	}
	if l.Forces {
		words = append(words, "# forces replacement")
	}
	return fmt.Sprintf("%s%1s %s", strings.Repeat("    ", l.Indent()), l.Op, strings.Join(words, " "))
}

// Lines returns the change's diff. If none is kept, it returns a line for each of the change's attributes.
func (c Change) Lines() []DiffLine {
	if len(c.Diff) > 0 {
		return c.Diff
	}
	var lines []DiffLine
	for _, a := range c.Attributes {
		lines = append(lines, DiffLine{Op: Changed, Name: a.Path, Was: a.Before, Value: a.After})
	}
	return lines
}

// Text returns the change as plain text: its action and address, its notes, and its diff. Each line ends in a newline.
func (c Change) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-7s  %s\n", c.Action.Words(), c.Address)
	for _, note := range c.Notes() {
		fmt.Fprintf(&b, "    # %s\n", note)
	}
	if warning := c.Warning(); warning != "" {
		fmt.Fprintf(&b, "    # Warning: %s\n", warning)
	}
	for _, line := range c.Lines() {
		fmt.Fprintf(&b, "  %s\n", line)
	}
	if c.OmittedLines > 0 {
		fmt.Fprintf(&b, "    # This diff is cut short. The run's page has %s.\n", c.OmittedWords())
	}
	return b.String()
}

// OmittedWords says how much of the diff is left out, as in "12 more lines".
func (c Change) OmittedWords() string {
	if c.OmittedLines == 1 {
		return "1 more line"
	}
	return figure(c.OmittedLines, "more lines")
}

// MaxDiffBytes is how much diff comes with a plan's changes, and again with its asides. The rest is kept apart.
const MaxDiffBytes = 1 << 20

// size is about what the line takes as JSON.
func (l DiffLine) size() int {
	const overhead = 40
	return overhead + len(l.Name) + len(l.Was) + len(l.Value) + len(l.Note) + len(l.Path)
}

// Abridge returns a copy of the changes whose diffs together take about limit bytes at most. Changes to what
// exists are served before creations, and short diffs before long ones, so that one huge value hides no other change.
func Abridge(changes []Change, limit int) []Change {
	changes = slices.Clone(changes)
	sizes := map[*Change]int{}
	var existing, created []*Change
	for i := range changes {
		c := &changes[i]
		for _, line := range c.Diff {
			sizes[c] += line.size()
		}
		if c.Action == Create {
			created = append(created, c)
		} else {
			existing = append(existing, c)
		}
	}
	for _, group := range [][]*Change{existing, created} {
		slices.SortStableFunc(group, func(a, b *Change) int { return cmp.Compare(sizes[a], sizes[b]) })
		for i, c := range group {
			limit -= c.cutDiff(limit / (len(group) - i))
		}
	}
	return changes
}

// cutDiff keeps the first lines that fit in limit bytes, and returns their size.
func (c *Change) cutDiff(limit int) (size int) {
	for i, line := range c.Diff {
		if size+line.size() > limit {
			c.OmittedLines += len(c.Diff) - i
			c.Diff = c.Diff[:i:i]
			break
		}
		size += line.size()
	}
	return size
}

// WithoutDiffs returns a copy of the changes that has only their summaries.
func WithoutDiffs(changes []Change) []Change {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Diff = nil
		changes[i].OmittedLines = 0
	}
	return changes
}

// FindChange returns the change to an address. A resource may both have changed outside and be changed by the plan.
func FindChange(changes []Change, address string, outside bool) (Change, bool) {
	for _, c := range changes {
		if c.Address == address && c.Action.Outside() == outside {
			return c, true
		}
	}
	return Change{}, false
}
