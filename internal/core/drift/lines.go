package drift

import (
	"slices"

	"furrow/internal/core/run"
)

// dropLines returns a diff without the values whose paths are covered, and without those that differ only in such
// values.
func dropLines(lines []run.DiffLine, covered func(path string) bool) []run.DiffLine {
	var kept []run.DiffLine
	for len(lines) > 0 {
		first := lines[0]
		end := 1
		for end < len(lines) && lines[end].Depth > first.Depth {
			end++
		}
		inner := lines[1:end]
		if end < len(lines) && lines[end].End {
			end++
		}
		last := lines[1+len(inner) : end]
		lines = lines[end:]

		if first.Path != "" && covered(first.Path) {
			continue
		}
		left := dropLines(inner, covered)
		if differs(inner) && !differs(left) && first.Op == run.Changed {
			continue
		}
		kept = append(kept, first)
		kept = append(kept, left...)
		kept = append(kept, last...)
	}
	return kept
}

func differs(lines []run.DiffLine) bool {
	return slices.ContainsFunc(lines, func(l run.DiffLine) bool { return l.Op != run.Kept })
}
