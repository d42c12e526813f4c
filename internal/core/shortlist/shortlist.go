// Package shortlist names the first few of some things, and counts the rest.
package shortlist

import (
	"fmt"
	"slices"
	"strings"
)

// Join returns at most so many names, as in "a, b and 3 more".
func Join(names []string, most int) string { return JoinOf(names, len(names), most) }

// JoinOf is Join for names that may be only the first of total.
func JoinOf(names []string, total, most int) string {
	shown := names[:min(most, len(names))]
	text := strings.Join(shown, ", ")
	if total > len(shown) {
		text += " " + More(total-len(shown))
	}
	return text
}

// Items returns at most so many items, and then one that counts the rest. It leaves its argument as it is.
func Items(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(slices.Clone(items[:most]), More(len(items)-most))
}

// More counts what a list leaves out.
func More(n int) string { return fmt.Sprintf("and %d more", n) }
