package rest

import "sync/atomic"

// Remembered is an answer that does not change, such as whose a token is. A failure is not remembered.
type Remembered[T any] struct {
	value atomic.Pointer[T]
}

// Get returns the answer, and calls ask only if there is none yet.
func (r *Remembered[T]) Get(ask func() (T, error)) (T, error) {
	if known := r.value.Load(); known != nil {
		return *known, nil
	}
	value, err := ask()
	if err == nil {
		r.value.Store(&value)
	}
	return value, err
}
