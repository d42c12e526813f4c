package usecase

import (
	"bytes"
	"encoding/json"
	"maps"
)

// MergeMaps returns a new map with the entries of both. Where both have a key, over wins.
func MergeMaps(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}

// SameJSON reports whether two values have the same JSON encoding.
func SameJSON[T any](a, b T) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
