package workspace

import "slices"

// PlainOnly lists, by upstream, the outputs that a spec may use only while they are not sensitive.
// Whoever named them could not read sensitive ones, and could print them from a run of their own.
type PlainOnly map[string][]string

// Has reports whether the upstream's output is listed.
func (p PlainOnly) Has(upstream, output string) bool { return slices.Contains(p[upstream], output) }

// Add lists an upstream's output.
func (p PlainOnly) Add(upstream, output string) {
	if !p.Has(upstream, output) {
		p[upstream] = append(p[upstream], output)
	}
}

// Rename follows an upstream to its new name.
func (p PlainOnly) Rename(from, to string) {
	outputs, listed := p[from]
	if listed {
		delete(p, from)
		p[to] = outputs
	}
}
