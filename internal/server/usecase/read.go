package usecase

import (
	"context"
	"errors"

	"furrow/internal/server/store"
)

// View reads a value from one snapshot.
func View[T any](ctx context.Context, env *Env, read func(*store.Tx) (T, error)) (value T, err error) {
	err = env.Store.View(ctx, func(tx *store.Tx) error {
		value, err = read(tx)
		return err
	})
	return value, err
}

// ReadCommitted reads a value from what is committed, which may change between two statements.
func ReadCommitted[T any](ctx context.Context, env *Env, read func(*store.Tx) (T, error)) (value T, err error) {
	err = env.Store.ReadCommitted(ctx, func(tx *store.Tx) error {
		value, err = read(tx)
		return err
	})
	return value, err
}

// Optional treats a missing value as the zero value.
func Optional[T any](value T, err error) (T, error) {
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return value, err
}
