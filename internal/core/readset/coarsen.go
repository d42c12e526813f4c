package readset

import "strings"

// MaxSize is about the most bytes that a set takes to store. In a larger one, whole directories take the place of
// their entries.
const MaxSize = 64 << 10

func (s Set) size() int {
	total := 0
	for _, size := range s.paths() {
		total += size
	}
	return total
}

// crowded returns the deepest directory whose entries take a good share of MaxSize. To count all of that directory
// costs the fewest needless runs for the room that it saves.
func (s Set) crowded() string {
	const share = MaxSize / 8
	sizes, counts := map[string]int{}, map[string]int{}
	for name, size := range s.paths() {
		for dir := range above(name) {
			sizes[dir] += size
			counts[dir]++
		}
	}
	best, bestDepth := ".", 0
	for dir, size := range sizes {
		// To replace a single entry might save nothing.
		if dir == "." || size < share || counts[dir] < 2 {
			continue
		}
		depth := strings.Count(dir, "/") + 1
		if depth > bestDepth || depth == bestDepth && dir < best {
			best, bestDepth = dir, depth
		}
	}
	return best
}
