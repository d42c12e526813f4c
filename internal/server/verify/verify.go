// Package verify reads everything that a store holds, and says what is damaged and how to mend it. It changes nothing.
//
// It holds one value at a time, and reads in many short transactions, so it can run beside servers.
package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// progressEvery is how many values go by between two reports, so that no proxy takes a long answer for a dead one.
const progressEvery = 1000

// All calls report with each damage that it finds, now and then with its progress, and last with the totals.
func All(ctx context.Context, st *store.Store, report func(protocol.Verification) error) error {
	var total protocol.Verification
	code := censuses{}
	err := st.EachRecord(ctx, func(tx *store.Tx, r store.Record) error {
		total.Values++
		total.Bytes += r.Size()
		flaws, err := examine(tx, r, code)
		if err != nil {
			return fmt.Errorf("examine %s: %w", r.Label, err)
		}
		for _, f := range flaws {
			line := total
			line.Damage, err = describe(tx, f)
			if err != nil {
				return fmt.Errorf("describe %s: %w", f.Label, err)
			}
			if err := report(line); err != nil {
				return err
			}
		}
		if total.Values%progressEvery == 0 {
			return report(total)
		}
		return nil
	})
	if err != nil {
		return err
	}
	total.Done = true
	return report(total)
}

// Flaw is a record that is damaged, or missing although another refers to it.
type Flaw struct {
	store.Record
	Problem string
	// Structural flaws are in plain columns or whole rows, so nothing that is left says what was right.
	Structural bool
}

// Find returns the flaw of the record with a label, or nil if it is sound. It returns store.ErrNotFound
// if there is no such record, and none is missed.
func Find(tx *store.Tx, label string) (*Flaw, error) {
	r, err := tx.Record(label)
	missing := errors.Is(err, store.ErrNotFound)
	owner, name, isPart := strings.Cut(label, "/")
	if missing && isPart && strings.HasPrefix(owner, "org-") {
		// Any workspace may miss an archive or a file of one, and mending one that none misses changes nothing.
		code := store.Blob{Owner: owner, Name: name, Kind: store.ArchiveBlob}
		if strings.HasPrefix(name, store.ObjectPrefix) {
			code.Kind = store.ObjectBlob
		}
		return &Flaw{Record: store.MissingBlob(code), Problem: missingProblem}, nil
	}
	if missing && isPart {
		r, err = referrer(tx, owner)
	}
	if err != nil {
		return nil, err
	}
	flaws, err := examine(tx, r, censuses{})
	if err != nil {
		return nil, err
	}
	for _, f := range flaws {
		if f.Label == label {
			return &f, nil
		}
	}
	if missing {
		return nil, store.ErrNotFound
	}
	return nil, nil
}

// referrer returns the record that would miss a blob of the owner.
func referrer(tx *store.Tx, owner string) (store.Record, error) {
	r, err := tx.Record(owner)
	if err == nil && r.Table == store.TableRuns {
		return tx.Record(r.Text("workspace_id"))
	}
	return r, err
}
