// Package ptr reads optional values, which are pointers that may be nil.
package ptr

// Deref returns what p points to, or the fallback if p is nil.
func Deref[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
