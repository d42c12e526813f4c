package store

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/server/seal"
)

// KeyLoader is told whether the database is new, and so may be given a new key.
type KeyLoader func(fresh bool) (*seal.Ring, error)

// KeyUse says which keys a database needs.
type KeyUse struct {
	// Current seals. Former is set while a rotation is unfinished.
	Current, Former string
	fingerprintKey  []byte
}

// IDs lists the keys.
func (u KeyUse) IDs() []string {
	if u.Former == "" {
		return []string{u.Current}
	}
	return []string{u.Current, u.Former}
}

const fingerprintLabel = "fingerprint key"

// KeyUse reads which keys the database needs.
func (tx *Tx) KeyUse() (KeyUse, error) {
	return first(collect(tx, func(rows *resultRows) (u KeyUse, err error) {
		err = rows.Scan(&u.Current, &u.Former, &u.fingerprintKey)
		return u, err
	}, `SELECT key_id, former_id, fingerprint_key FROM encryption_key`))
}

// adoptKeys refuses a ring that lacks a key which the database needs.
func (s *Store) adoptKeys(ctx context.Context, load KeyLoader) error {
	return s.Update(ctx, func(tx *Tx) error {
		use, err := tx.KeyUse()
		fresh := errors.Is(err, ErrNotFound)
		if err != nil && !fresh {
			return err
		}
		s.ring, err = load(fresh)
		if err != nil {
			if !fresh {
				return fmt.Errorf("%w; the database is encrypted with key %s, so name that key's file with --key-file",
					err, use.Current)
			}
			return err
		}
		if fresh {
			use.Current = s.ring.Newest().ID()
			if err := tx.exec(`INSERT INTO encryption_key (singleton, key_id) VALUES (1, $1)`, use.Current); err != nil {
				return err
			}
		}
		for _, id := range use.IDs() {
			if _, err := s.ring.Find(id); err != nil {
				return fmt.Errorf("the database is %w", err)
			}
		}
		key, err := tx.sealingKey()
		if err != nil {
			return err
		}
		s.fingerprints = key.DigestKey()
		if use.fingerprintKey != nil {
			s.fingerprints, err = s.ring.Open(fingerprintLabel, use.fingerprintKey)
		}
		if err != nil {
			return fmt.Errorf("%w; no workspace can do without it, so restore a backup with `furrow restore`", err)
		}
		return nil
	})
}

// sealingKey asks the database which key seals. On PostgreSQL that takes a lock on the table,
// which a rotation waits for: so nothing is sealed with a key after it has been replaced.
func (tx *Tx) sealingKey() (*seal.Key, error) {
	if tx.key != nil {
		return tx.key, nil
	}
	id, err := first(column[string](tx, `SELECT key_id FROM encryption_key`))
	if err != nil {
		return nil, err
	}
	tx.key, err = tx.store.ring.Find(id)
	if err != nil {
		return nil, fmt.Errorf("the database is %w", err)
	}
	tx.store.key.Store(tx.key)
	return tx.key, nil
}

func (tx *Tx) seal(label string, data []byte) ([]byte, error) {
	key, err := tx.sealingKey()
	if err != nil {
		return nil, err
	}
	return key.Seal(label, data), nil
}

// Key returns the key that signs, as last seen. What it signs is checked with Keys.
func (s *Store) Key() *seal.Key { return s.key.Load() }

// Keys returns all the keys that the server holds.
func (s *Store) Keys() *seal.Ring { return s.ring }

// Fingerprint returns a keyed hash that stays the same through rotations. It may be stored,
// and must not serve as a signature.
func (s *Store) Fingerprint(purpose string, data []byte) string {
	return s.fingerprints.Digest(purpose, data)
}

// Ping returns an error unless the database answers, and the server holds its key.
func (s *Store) Ping(ctx context.Context) error {
	return s.View(ctx, func(tx *Tx) error {
		_, err := tx.sealingKey()
		return err
	})
}
