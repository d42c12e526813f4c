package enginelog

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

// detailWidth is where the CLIs wrap a diagnostic's detail when they have no terminal.
const detailWidth = 77

// Text returns what a person should read for one log line, with its final newline, or "" for nothing.
// A text line stays as it is. A -json line reads as it would without -json, except that
// a planned change takes one line.
func Text(line []byte) string {
	e, ok := Parse(line)
	if !ok {
		return strings.TrimSuffix(string(line), "\n") + "\n"
	}
	switch e.Type {
	case TypeVersion, TypeApplyErrored, TypeProvisionComplete, TypeProvisionErrored, TypeRefreshComplete:
		return ""
	case TypeOutputs:
		return outputsText(e.Outputs)
	case TypeChangeSummary:
		return "\n" + e.Message + "\n"
	}
	if e.Diagnostic != nil {
		return e.Diagnostic.text()
	}
	return e.Message + "\n"
}

func (d *Diagnostic) text() string {
	var b strings.Builder
	label := "Error"
	if d.Severity == "warning" {
		label = "Warning"
	}
	fmt.Fprintf(&b, "\n%s: %s\n\n", label, d.Summary)
	if d.Address != "" {
		fmt.Fprintf(&b, "  with %s,\n", d.Address)
	}
	if d.Range != nil {
		fmt.Fprintf(&b, "  on %s line %d%s\n", d.Range.Filename, d.Range.Start.Line, d.Snippet.text())
	}
	for line := range strings.Lines(d.Detail) {
		line = strings.TrimSuffix(line, "\n")
		if !strings.HasPrefix(line, " ") {
			line = wordwrap.WrapString(line, detailWidth)
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}

// text continues the line that names the file.
func (s *Snippet) text() string {
	if s == nil {
		return ":\n  (source code not available)\n"
	}
	var b strings.Builder
	if s.Context != "" {
		b.WriteString(", in " + s.Context)
	}
	b.WriteString(":\n")
	for i, line := range strings.Split(s.Code, "\n") {
		fmt.Fprintf(&b, "%4d: %s\n", s.StartLine+i, line)
	}
	if len(s.Values) > 0 {
		b.WriteString("    ├────────────────\n")
	}
	for _, v := range s.Values {
		fmt.Fprintf(&b, "    │ %s %s\n", v.Traversal, v.Statement)
	}
	return b.String()
}
