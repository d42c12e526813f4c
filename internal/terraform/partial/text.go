// Package partial works out, without an engine, what is known of the strings that a configuration computes.
// It errs only towards too much: the real value is always one of the texts that it gives.
package partial

import (
	"slices"
	"strings"
)

// Unknown stands in a text for any run of characters.
const Unknown = "\x00"

const (
	// maxTexts is how many alternatives are kept apart, and maxLength how long each may grow.
	maxTexts  = 128
	maxLength = 256 << 10
)

// Known reports whether a text has no unknown part.
func Known(text string) bool { return !strings.Contains(text, Unknown) }

func anything() []string { return []string{Unknown} }

// union returns the alternatives of all the lists, sorted.
func union(lists ...[]string) []string {
	texts := slices.Concat(lists...)
	slices.Sort(texts)
	texts = slices.Compact(texts)
	if len(texts) <= maxTexts {
		return texts
	}
	return []string{generalize(texts)}
}

// generalize returns one text that stands for all of the sorted texts.
func generalize(texts []string) string {
	prefix, last := texts[0], texts[len(texts)-1]
	shared := 0
	for shared < min(len(prefix), len(last)) && prefix[shared] == last[shared] {
		shared++
	}
	// The known start of a path is taken to bound it, so a step upwards must not be hidden in the rest.
	climbs := func(text string) bool { return strings.Contains(text[max(shared-1, 0):], "..") }
	if slices.ContainsFunc(texts, climbs) {
		return Unknown
	}
	return prefix[:shared] + Unknown
}

// concatenate returns each of the heads followed by each of the tails.
func concatenate(heads, tails []string) []string {
	if len(heads)*len(tails) > maxTexts {
		tails = []string{generalize(union(tails))}
	}
	var texts []string
	for _, head := range heads {
		for _, tail := range tails {
			if len(head)+len(tail) > maxLength {
				tail = Unknown
			}
			texts = append(texts, head+tail)
		}
	}
	return union(texts)
}

// transform applies a function to the known texts. Of the others, nothing is known afterwards.
func transform(texts []string, f func(string) string) []string {
	results := make([]string, len(texts))
	for i, text := range texts {
		results[i] = Unknown
		if Known(text) {
			results[i] = f(text)
		}
	}
	return union(results)
}
