package store

import (
	"errors"
	"testing"

	"furrow/internal/core/ident"
	"furrow/internal/core/pool"
	"furrow/internal/testenv"
)

func TestWorkerTokenFromBeforePoolsJoinsTheDefaultPool(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		s, err := connect(t.Context(), address)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		ctx, secret := t.Context(), ident.NewSecret("furrow_worker")
		insert := func(tx *Tx) error {
			return tx.exec(`INSERT INTO tokens (id, hash, name, role, created_at) VALUES ('at-old', $1, 'worker', 'worker', 1)`, ident.Hash(secret))
		}
		var token pool.Token
		find := func(tx *Tx) (err error) {
			token, err = tx.PoolTokenBySecret(secret)
			return err
		}
		err = errors.Join(s.migrateTo(ctx, 1), s.Update(ctx, insert), s.migrateTo(ctx, latest), s.View(ctx, find))
		if err != nil || token.ID != "at-old" || token.PoolID != pool.DefaultID {
			t.Fatalf("the token is %+v: %v", token, err)
		}
	})
}
