package planjson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

const (
	// contextLines is how many unchanged lines of a text are shown on each side of a change.
	contextLines = 3
	// contextRunes is how many unchanged characters of a long value are shown on each side of a change.
	contextRunes = 60
)

// text draws a string: by its structure if it holds JSON, by line if it has several, and otherwise whole.
func (d *drawer) text(at spot, op run.Op, before, after slot) {
	var texts []string
	for _, s := range []slot{before, after} {
		if text, ok := s.value.(string); ok {
			texts = append(texts, text)
		}
	}
	all := func(holds func(string) bool) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !holds(text) })
	}
	switch {
	case d.withhold || d.rotated[sidedPlace{at.place, op}]:
		d.scalar(at, op, before, after)
	case all(isDocument) && all(d.secretsStayInStrings):
		d.document(at, op, before, after)
	case slices.ContainsFunc(texts, isMultiline) && all(d.secretsStayInLines):
		d.heredoc(at, op, before, after)
	default:
		d.scalar(at, op, before, after)
	}
}

// isDocument reports whether text is a JSON object or array.
func isDocument(text string) bool {
	trimmed := strings.TrimSpace(text)
	return (strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[")) && json.Valid([]byte(text))
}

func isMultiline(text string) bool { return strings.Contains(strings.TrimSuffix(text, "\n"), "\n") }

// secretsStayInStrings reports whether each secret in a JSON document lies within one of its strings.
// A secret that is itself JSON could not be recognised once the document is taken apart.
func (d *drawer) secretsStayInStrings(document string) bool {
	masked := d.masked(document)
	return masked == document || json.Valid([]byte(masked)) && strings.Count(masked, `"`) == strings.Count(document, `"`)
}

// secretsStayInLines reports whether each secret in a text lies within one of its lines.
func (d *drawer) secretsStayInLines(text string) bool {
	return strings.Count(d.masked(text), "\n") == strings.Count(text, "\n")
}

func (d *drawer) document(at spot, op run.Op, before, after slot) {
	parse := func(s slot) slot {
		if text, ok := s.value.(string); ok {
			s.side = side{}
			_ = decode([]byte(text), &s.value) // It is known to be valid.
		}
		return s
	}
	before = parse(before)
	after = parse(after)
	if op == run.Changed && reflect.DeepEqual(before.value, after.value) {
		line := at.line(op, "jsonencode(…)")
		line.Note = "the same JSON, written differently"
		d.add(line)
		return
	}
	inner := *d
	inner.schemaless = false
	inner.lines = nil
	inner.value(spot{depth: at.depth, name: at.name, inString: true, place: at.place, shape: &shape{}}, before, after)

	// An object that gives way to an array makes two values, so each line at this depth is wrapped by itself.
	for i, line := range inner.lines {
		if line.Depth == at.depth {
			if !line.End {
				line.Value = "jsonencode(" + line.Value
				line.Path = at.line(line.Op, "").Path
			}
			if line.Was != "" {
				line.Was = "jsonencode(" + line.Was + ")"
			}
			if i+1 == len(inner.lines) || inner.lines[i+1].Depth == at.depth {
				line.Value += ")"
			}
		}
		d.add(line)
	}
}

func (d *drawer) heredoc(at spot, op run.Op, before, after slot) {
	olds, news := linesOf(before), linesOf(after)
	// A final newline is shown, as an empty last line, only if it comes or goes.
	endsLine := func(lines []string) bool { return lines == nil || lines[len(lines)-1] == "" }
	if endsLine(olds) && endsLine(news) {
		olds = olds[:max(len(olds)-1, 0)]
		news = news[:max(len(news)-1, 0)]
	}
	var lines []run.DiffLine
	for _, p := range align(olds, news, func(lcs.Diff) bool { return false }) {
		line := run.DiffLine{Depth: at.depth + 1}
		switch {
		case p.after < 0:
			line.Op = run.Removed
			line.Value = olds[p.before]
		case p.before < 0:
			line.Op = run.Added
			line.Value = news[p.after]
		default:
			line.Value = news[p.after]
		}
		lines = append(lines, line)
	}
	d.hideSecretLines(lines)

	d.add(at.line(op, "<<-EOT"))
	unchanged := 0
	for i, line := range lines {
		near := lines[max(i-contextLines, 0):min(i+contextLines+1, len(lines))]
		if op == run.Changed && !d.whole && !slices.ContainsFunc(near, func(l run.DiffLine) bool {
			return l.Op != run.Kept
		}) {
			unchanged++
			continue
		}
		d.folded(at.depth+1, unchanged, "line")
		unchanged = 0
		line.Value = visible(line.Value)
		d.add(line)
	}
	d.folded(at.depth+1, unchanged, "line")
	d.end(at, "EOT")
}

// hideSecretLines hides the lines that hold a secret, and those whose place they take, which probably hold its
// predecessor.
func (d *drawer) hideSecretLines(lines []run.DiffLine) {
	for len(lines) > 0 {
		// A group is one unchanged line, or the differing lines between two unchanged ones.
		end := 1
		for end < len(lines) && lines[0].Op != run.Kept && lines[end].Op != run.Kept {
			end++
		}
		group := lines[:end]
		lines = lines[end:]

		rotated := map[run.Op]bool{}
		for i, line := range group {
			if d.secretIn(line.Value) {
				group[i].Value = mask.Placeholder
				rotated[d.counterpart(line.Op)] = true
			}
		}
		for i, line := range group {
			if rotated[line.Op] {
				group[i].Value = mask.Placeholder
			}
		}
	}
}

func linesOf(s slot) []string {
	if text, ok := s.value.(string); ok {
		return strings.Split(text, "\n")
	}
	return nil
}

// visible spells out the characters that could not be seen, or that would change how the rest is shown.
func visible(line string) string {
	var b strings.Builder
	for _, r := range line {
		if r == '\t' || strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// foldShared shortens the beginning and the end that two long values share. All that differs stays.
func foldShared(before, after string) (string, string) {
	olds, news := []rune(before), []rune(after)
	shortest := min(len(olds), len(news))
	head, tail := 0, 0
	for head < shortest && olds[head] == news[head] {
		head++
	}
	for head+tail < shortest && olds[len(olds)-1-tail] == news[len(news)-1-tail] {
		tail++
	}
	fold := func(shared []rune) string {
		if len(shared) <= 3*contextRunes {
			return string(shared)
		}
		rest := len(shared) - contextRunes
		return fmt.Sprintf("%s…(%d unchanged characters)…%s",
			string(shared[:contextRunes]), rest-contextRunes, string(shared[rest:]))
	}
	start, end := fold(olds[:head]), fold(olds[len(olds)-tail:])
	return start + string(olds[head:len(olds)-tail]) + end, start + string(news[head:len(news)-tail]) + end
}
