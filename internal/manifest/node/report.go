package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/shortlist"
)

// maxListed is how many errors are spelt out.
const maxListed = 200

// Report collects errors and warnings, so that a user sees them all at once.
type Report struct {
	errors, warnings []remark
	faulty           map[*Node]bool
}

type remark struct {
	Pos
	text string
}

func about(n *Node, format string, args []any) remark {
	text := fmt.Sprintf(format, args...)
	if path := n.Path(); path != "" {
		text = path + ": " + text
	}
	return remark{n.Pos, text}
}

// ErrorAt records an error at a line.
func (r *Report) ErrorAt(pos Pos, format string, args ...any) {
	r.errors = append(r.errors, remark{pos, fmt.Sprintf(format, args...)})
}

// Errorf records an error in a value.
func (r *Report) Errorf(n *Node, format string, args ...any) {
	r.errors = append(r.errors, about(n, format, args))
	r.blame(n)
}

// Warnf records something in a value that is accepted but may not be meant.
func (r *Report) Warnf(n *Node, format string, args ...any) {
	r.warnings = append(r.warnings, about(n, format, args))
}

func (r *Report) blame(n *Node) {
	if r.faulty == nil {
		r.faulty = map[*Node]bool{}
	}
	r.faulty[n] = true
}

// Faulty reports whether n has an error or a misspelt field already. Further errors in n may only follow from that.
func (r *Report) Faulty(n *Node) bool { return r.faulty[n] }

// Require records an error for each of the fields that the mapping n lacks, and reports whether it has them all.
func (r *Report) Require(n *Node, fields ...string) bool {
	echo, complete := r.Faulty(n), true
	for _, name := range fields {
		if field := n.Get(name); field.Absent() || field.Kind == String && field.Text == "" {
			complete = false
			if !echo {
				r.Errorf(n, "%s is required; add it", name)
			}
		}
	}
	return complete
}

// Absorb adds the errors and warnings of another report.
func (r *Report) Absorb(other *Report) {
	r.errors = append(r.errors, other.errors...)
	r.warnings = append(r.warnings, other.warnings...)
}

// Warnings returns the warnings, each as FILE:LINE: text.
func (r *Report) Warnings() []string { return lines(r.warnings) }

// Err returns a fault.Invalid with a FILE:LINE: cause line for each error, or nil if there are none.
func (r *Report) Err() error {
	all := lines(r.errors)
	if len(all) == 0 {
		return nil
	}
	if more := len(all) - maxListed; more > 0 {
		all = append(all[:maxListed], shortlist.More(more)+" errors")
	}
	return fault.New(fault.Invalid, "%s", strings.Join(all, "\n"))
}

func lines(remarks []remark) (out []string) {
	slices.SortFunc(remarks, func(a, b remark) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.text, b.text))
	})
	for _, m := range remarks {
		out = append(out, m.String()+": "+strings.ReplaceAll(m.text, "\n", `\n`))
	}
	return slices.Compact(out)
}
