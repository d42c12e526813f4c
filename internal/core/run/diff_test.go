package run

import (
	"slices"
	"strings"
	"testing"
)

func TestAbridgeServesShortChangesToWhatExistsFirst(t *testing.T) {
	lines := func(n int) []DiffLine {
		return slices.Repeat([]DiffLine{{Op: Added, Value: strings.Repeat("x", 60)}}, n)
	}
	whole := []Change{
		{Action: Create, Diff: lines(5)}, {Action: Update, Diff: lines(1000)}, {Action: Delete, Diff: lines(3)},
	}
	var got []int
	for _, c := range Abridge(whole, 1000) {
		got = append(got, len(c.Diff), c.OmittedLines)
	}
	if want := []int{0, 5, 7, 993, 3, 0}; !slices.Equal(got, want) || len(whole[1].Diff) != 1000 {
		t.Errorf("kept and omitted %v lines, want %v", got, want)
	}
	if text := Abridge(whole, 1000)[1].Text(); !strings.Contains(text, "cut short. The run's page has 993 more lines.") {
		t.Errorf("got %s", text)
	}
}
