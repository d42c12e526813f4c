package console

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"
)

var colorSequence = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Printable returns text with nothing in it that a terminal would obey, but for newlines and tabs.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return unicode.ReplacementChar
		}
		return r
	}, colorSequence.ReplaceAllString(text, ""))
}

// OneLine returns printable text with no newlines or tabs either.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(Printable(text), func(r rune) bool { return r == '\n' || r == '\t' }), " ")
}

// Clip returns OneLine(text), cut to a width in terminal columns.
func Clip(text string, width int) string { return runewidth.Truncate(OneLine(text), width, "…") }

// MaxCell is the width of a cell of free text. The whole text is in `get` and in JSON.
const MaxCell = 100

// Align returns each row as a line, with the cells in columns.
func Align(rows [][]string) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], runewidth.StringWidth(OneLine(cell)))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				line.WriteString(runewidth.FillRight(OneLine(cell), widths[i]+2))
			}
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// PrintRows prints rows with their cells in columns.
func PrintRows(w io.Writer, indent string, rows [][]string) {
	for _, line := range Align(rows) {
		fmt.Fprintln(w, indent+line)
	}
}

// PrintTable prints a row for each item, under a header of space-separated titles.
func PrintTable[T any](w io.Writer, header string, items []T, row func(T) []string) {
	rows := [][]string{strings.Fields(header)}
	for _, item := range items {
		cells := row(item)
		for i := range len(cells) - 1 {
			// An empty cell would shift the fields that awk sees.
			if cells[i] == "" {
				cells[i] = "-"
			}
		}
		rows = append(rows, cells)
	}
	PrintRows(w, "", rows)
}

// PrintSection prints rows under a title, or nothing if there are none.
func PrintSection(w io.Writer, title string, rows [][]string) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s:\n", OneLine(title))
		PrintRows(w, "  ", rows)
	}
}

// ShortDuration gives d in its largest unit, and in the next too where that matters.
func ShortDuration(d time.Duration) string {
	seconds := max(int64(d/time.Second), 0)
	switch {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 600 && seconds%60 != 0:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case seconds < 2*3600:
		return fmt.Sprintf("%dm", seconds/60)
	case seconds < 48*3600:
		return fmt.Sprintf("%dh", seconds/3600)
	}
	return fmt.Sprintf("%dd", seconds/(24*3600))
}

// AgeOf gives how long ago t was, or nothing for the zero time.
func AgeOf(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return ShortDuration(now.Sub(t))
}

// Moment gives t exactly, and as seen from now.
func Moment(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return fmt.Sprintf("%s (in %s)", t.UTC().Format(time.RFC3339), ShortDuration(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", t.UTC().Format(time.RFC3339), ShortDuration(now.Sub(t)))
}

// CountOf gives a number with its noun, such as "2 runs".
func CountOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// JoinSet joins the parts that are not empty.
func JoinSet(separator string, parts ...string) string {
	var set []string
	for _, part := range parts {
		if part != "" {
			set = append(set, part)
		}
	}
	return strings.Join(set, separator)
}

// TextIf returns text if the condition holds, and otherwise nothing.
func TextIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
