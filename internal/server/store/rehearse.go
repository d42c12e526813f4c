package store

import "context"

type rehearsalKey struct{}

// Rehearse returns a context in which every transaction is rolled back, although it reports success.
func Rehearse(ctx context.Context) context.Context {
	return context.WithValue(ctx, rehearsalKey{}, true)
}

func rehearsing(ctx context.Context) bool { return ctx.Value(rehearsalKey{}) != nil }
