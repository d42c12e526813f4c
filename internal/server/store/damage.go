package store

import (
	"errors"
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/server/seal"
)

// DamageError means that a stored value does not match its seal. It is a fault.Damaged, and never ErrNotFound.
type DamageError struct {
	// Label is what the value is sealed under: a row's ID, or the name of a blob or a log chunk.
	Label string
	// What names the value to people, if more is known of it than its label.
	What string
}

func (e *DamageError) Error() string {
	what := e.Label
	if e.What != "" {
		what = e.What + " (" + e.Label + ")"
	}
	return "the stored record of " + what + " is damaged; " +
		"a site admin can run `furrow doctor --deep`, which says how to mend it"
}

// Unwrap lets the message be shown to users.
func (e *DamageError) Unwrap() error { return &fault.Error{Code: fault.Damaged, Message: e.Error()} }

// IsDamage reports whether err comes from a damaged value.
func IsDamage(err error) bool { return fault.Is(err, fault.Damaged) }

// open unseals a value.
func (tx *Tx) open(label string, sealed []byte) ([]byte, error) {
	data, err := tx.store.ring.Open(label, sealed)
	if err == nil {
		return data, nil
	}
	// An unknown key ID is damage only if this server holds every key that the database uses.
	if _, unknownKey := errors.AsType[*seal.MissingKeyError](err); unknownKey {
		if err := tx.requireKeys(); err != nil {
			return nil, err
		}
	}
	return nil, &DamageError{Label: label}
}

func (tx *Tx) requireKeys() error {
	use, err := tx.KeyUse()
	if err != nil {
		return fmt.Errorf("read the keys in use: %w", err)
	}
	for _, id := range use.IDs() {
		if _, err := tx.store.ring.Find(id); err != nil {
			return fmt.Errorf("the database is %w", err)
		}
	}
	return nil
}

// Damage returns why the row with the ID was read as a placeholder in this transaction, or nil if it was not.
//
// A query for one row fails if that row is damaged, and so does a query for what a run must have all of, such as
// its variables or policies. A list goes on: it holds a placeholder, made from the row's plain columns.
// A placeholder cannot be saved.
func (tx *Tx) Damage(id string) error {
	if damage := tx.placeholders[id]; damage != nil {
		return damage
	}
	return nil
}

// Replace allows the damaged row with the ID to be overwritten in this transaction.
func (tx *Tx) Replace(id string) { delete(tx.placeholders, id) }

// notePlaceholder records that a row was read as a placeholder, for Damage to report.
func (tx *Tx) notePlaceholder(id, what string) {
	if tx.placeholders == nil {
		tx.placeholders = map[string]*DamageError{}
	}
	tx.placeholders[id] = &DamageError{Label: id, What: what}
}

// listed is bodies for a list, in which each damaged row has a placeholder.
func listed[T any](tx *Tx, placeholder func(id string) (*T, error), query string, args ...any) ([]*T, error) {
	return collect(tx, func(rows *resultRows) (*T, error) {
		var id string
		var body []byte
		if err := rows.Scan(&id, &body); err != nil {
			return nil, err
		}
		value, err := unseal[T](tx, id, body)
		if IsDamage(err) {
			return placeholder(id)
		}
		return value, err
	}, query, args...)
}

// scanRow reads the one row that a query selects.
func (tx *Tx) scanRow(query, id string, targets ...any) error {
	_, err := first(collect(tx, func(rows *resultRows) (string, error) { return id, rows.Scan(targets...) }, query, id))
	if err != nil {
		// The row has just been read, so even ErrNotFound must not pass for its absence.
		return fmt.Errorf("read the plain columns of %s: %s", id, err.Error())
	}
	return nil
}
