package server

import (
	"cmp"
	"context"

	"furrow/internal/core/fault"
	"furrow/internal/server/seal"
	"furrow/internal/server/store"
)

// Rotation is the outcome of a key rotation.
type Rotation struct {
	From, To string
	store.Resealing
}

// RotateKey seals the database with the newest key of the key file, or finishes doing so.
// If that key is in use already, it makes one, unless other servers may have to be given it first.
func (s Storage) RotateKey(ctx context.Context) (r Rotation, err error) {
	err = s.with(ctx, func(st *store.Store) error {
		var use store.KeyUse
		err := st.View(ctx, func(tx *store.Tx) (err error) {
			use, err = tx.KeyUse()
			return err
		})
		if err != nil {
			return err
		}
		key := st.Keys().Newest()
		switch {
		case use.Former != "":
			key, err = st.Keys().Find(use.Current)
		case key.ID() == use.Current && s.Database != "":
			err = fault.New(fault.Conflict,
				"the database already uses %s, the last key in %s. Run `furrow key add`, give every server the new file, "+
					"then rotate",
				use.Current, s.KeyPath())
		case key.ID() == use.Current:
			key, err = st.Keys().Add()
		}
		if err != nil {
			return err
		}
		r.From = cmp.Or(use.Former, use.Current)
		r.To = key.ID()
		r.Resealing, err = st.Rotate(ctx, key)
		return err
	})
	return r, err
}

// AddKey appends a new key to the key file, and returns its ID. Nothing is sealed with it yet.
func (s Storage) AddKey() (string, error) {
	ring, err := seal.LoadRing(s.KeyPath(), false)
	if err != nil {
		return "", err
	}
	key, err := ring.Add()
	if err != nil {
		return "", err
	}
	return key.ID(), nil
}
