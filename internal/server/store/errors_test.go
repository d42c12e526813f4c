package store

import (
	"errors"
	"strings"
	"testing"
)

func TestAnErrorNamesTheStatementThatFailed(t *testing.T) {
	eachStore(t, func(f fixture) {
		for want, query := range map[string]string{
			"INSERT blobs: ":   `INSERT INTO blobs (owner_id, name, data) VALUES ($1, 'n', NULL)`,
			"UPDATE nowhere: ": `UPDATE nowhere SET name = $1`,
		} {
			// On PostgreSQL, the write's error arrives with the next query, or else with the commit.
			for _, next := range []func(*Tx) error{
				func(*Tx) error { return nil },
				func(tx *Tx) error {
					_, err := tx.CountJobs()
					return err
				},
			} {
				err := f.Update(f.t.Context(), func(tx *Tx) error {
					return errors.Join(tx.exec(query, "an-argument"), tx.DeleteJob("none"), next(tx))
				})
				if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "an-argument") {
					f.t.Errorf("%s failed with: %v", query, err)
				}
			}
		}
	})
}
