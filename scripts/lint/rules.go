//go:build ruleguard

// Package lint holds the rules of style that golangci-lint checks through ruleguard.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

func orOverErrors(m dsl.Matcher) {
	m.Match(`cmp.Or($x, $*_)`).
		Where(m["x"].Type.Is(`error`)).
		Report(`cmp.Or runs every argument, even after one has failed; check each error in a step of its own`)
}

func orOverPointers(m dsl.Matcher) {
	m.Match(`cmp.Or($x, $*_)`).
		Where(m["x"].Type.Is(`*$_`)).
		Report(`use ptr.Deref, or compare with nil`)
}

// An if header may define what its branches use, and may set err. Any other assignment is a step of its own.
func assignmentInHeader(m dsl.Matcher) {
	m.Match(
		`if $*x = $*_; $_ { $*_ }`,
		`if $*x = $*_; $_ { $*_ } else { $*_ }`,
		`if $*x = $*_; $_ { $*_ } else if $*_ { $*_ }`,
	).
		Where(!m["x"].Text.Matches(`^(_, )*(err|_)(, _)*$`)).
		Report(`put this assignment on its own line, before the if`)
}
