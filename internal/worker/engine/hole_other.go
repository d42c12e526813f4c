//go:build !linux

package engine

// punchHole leaves the file as it is: other systems free only whole blocks, which would cut lines in two.
func punchHole(string, int64, int64) {}
