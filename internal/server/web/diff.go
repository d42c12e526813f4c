package web

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/planjson"
)

const (
	// mostUnfolded is how many diffs a page opens by itself.
	mostUnfolded = 6
	// mostAttributes is how many of one resource's are shown unasked.
	mostAttributes = 200
	// maxCompared is the longest text that is compared line by line.
	maxCompared = 256 << 10
	// mostDiffLines is how many lines of such a comparison are shown unasked.
	mostDiffLines = 200
)

// diffStyle says how much of a diff is shown.
type diffStyle struct {
	// Withheld leaves every value out, and Whole leaves nothing out.
	Withheld, Whole bool
	// WholeURL is where the whole can be had.
	WholeURL string
}

func (s diffStyle) value(text string) string {
	switch {
	case s.Withheld:
		return "(hidden)"
	case s.Whole:
		return text
	}
	return clip(text, maxValue)
}

func (s diffStyle) attributes(d planjson.Diff) []planjson.Attribute {
	if s.Whole {
		return d.Attributes
	}
	return d.Attributes[:min(len(d.Attributes), mostAttributes)]
}

// split sets apart the attributes that only become unknown, if others say what the change is about.
func (s diffStyle) split(d planjson.Diff) (telling, computed []planjson.Attribute) {
	for _, a := range s.attributes(d) {
		if a.After == planjson.Unknown && !a.Forces {
			computed = append(computed, a)
		} else {
			telling = append(telling, a)
		}
	}
	if len(telling) == 0 {
		return computed, nil
	}
	return telling, computed
}

func paths(attributes []planjson.Attribute) string {
	var all []string
	for _, a := range attributes {
		all = append(all, a.Path)
	}
	return strings.Join(all, ", ")
}

// clips reports whether any of the diff is left out for its size.
func (s diffStyle) clips(d planjson.Diff) bool {
	long := func(a planjson.Attribute) bool {
		return max(len(a.Before), len(a.After)) > maxValue || strings.Count(a.Before+a.After, `\n`) > mostDiffLines
	}
	return !s.Whole && (len(d.Attributes) > mostAttributes || slices.ContainsFunc(d.Attributes, long))
}

func isPlaceholder(text string) bool {
	return text == mask.Placeholder || text == planjson.Unknown || text == "(hidden)"
}

func attributeLook(a planjson.Attribute) look {
	switch {
	case a.Before == "":
		return actionLook(run.Create)
	case a.After == "":
		return actionLook(run.Delete)
	}
	return actionLook(run.Update)
}

// diffLine is a line of a text, or of the comparison of two.
type diffLine struct {
	Tone       tone
	Sign, Text string
}

// lines compares an attribute's values line by line if they are texts of several, and otherwise returns nil.
func (s diffStyle) lines(a planjson.Attribute) (lines []diffLine) {
	var texts [2]string
	for i, value := range []string{a.Before, a.After} {
		if value != "" && json.Unmarshal([]byte(value), &texts[i]) != nil || len(value) > maxCompared || s.Withheld {
			return nil
		}
	}
	if !strings.Contains(strings.TrimSuffix(texts[0], "\n")+strings.TrimSuffix(texts[1], "\n"), "\n") {
		return nil
	}
	const context = 3
	unified, err := udiff.ToUnifiedDiff("", "", texts[0], udiff.Lines(texts[0], texts[1]), context)
	if err != nil {
		return nil
	}
	for i, hunk := range unified.Hunks {
		if i > 0 || hunk.FromLine > 1 {
			lines = append(lines, diffLine{Tone: tonePlain, Text: "…"})
		}
		for _, line := range hunk.Lines {
			shown := diffLine{Tone: tonePlain, Text: s.value(strings.TrimSuffix(line.Content, "\n"))}
			switch line.Kind {
			case udiff.Insert:
				shown.Tone, shown.Sign = toneGood, "+"
			case udiff.Delete:
				shown.Tone, shown.Sign = toneBad, "−"
			}
			lines = append(lines, shown)
		}
	}
	if !s.Whole && len(lines) > mostDiffLines {
		return append(lines[:mostDiffLines], diffLine{Tone: tonePlain, Text: "…"})
	}
	return lines
}

// asDiff returns what a plan's summary keeps of a change.
func asDiff(change run.Change) (d planjson.Diff) {
	present := func(value string) string {
		if value == "null" {
			return ""
		}
		return value
	}
	for _, a := range change.Attributes {
		d.Attributes = append(d.Attributes, planjson.Attribute{Path: a.Path, Before: present(a.Before), After: present(a.After)})
	}
	return d
}

// reasonWords explains the engines' action_reason, where the diff does not.
func reasonWords(reason string) string {
	switch reason {
	case "", "replace_because_cannot_update":
		return ""
	case "replace_because_tainted":
		return "It is tainted, because its creation failed."
	case "replace_by_request":
		return "Its replacement was asked for."
	case "replace_by_triggers":
		return "Something in its replace_triggered_by changes."
	case "delete_because_no_resource_config":
		return "It is no longer in the configuration."
	case "delete_because_no_module":
		return "Its module is no longer in the configuration."
	case "delete_because_count_index", "delete_because_each_key", "delete_because_wrong_repetition":
		return "Its key is no longer in the block's count or for_each."
	}
	return plainly(reason) + "."
}
