package store

import (
	"errors"
	"testing"
)

func TestAWriteThatFailsLateCommitsNothing(t *testing.T) {
	eachStore(t, func(f fixture) {
		for _, last := range []func(*Tx) error{
			func(tx *Tx) error {
				return tx.exec(`INSERT INTO blobs (owner_id, name, data) VALUES ($1, $2, NULL)`, "o", "bad")
			},
			func(tx *Tx) error { return tx.exec(`DELETE FROM blobs WHERE name = $1`, make(chan int)) },
			func(tx *Tx) error {
				_, err := column[string](tx, `SELECT name FROM blobs WHERE name = $1`, make(chan int))
				return err
			},
			func(tx *Tx) error {
				err := tx.exec(`INSERT INTO blobs (owner_id, name, data) VALUES ($1, $2, NULL)`, "o", "bad")
				_, readErr := tx.HasBlob(Blob{Owner: "o", Name: "bad"})
				return errors.Join(err, readErr)
			},
			func(*Tx) error { return errors.New("refused") },
		} {
			err := f.Update(t.Context(), func(tx *Tx) error {
				return errors.Join(
					tx.PutBlob(Blob{Owner: "o", Name: "sent"}, nil), tx.exec(`SELECT 1`),
					tx.PutBlob(Blob{Owner: "o", Name: "held"}, nil),
					last(tx),
				)
			})
			f.want("whether it failed", err != nil, true)
			f.want("the blobs", get(f, func(tx *Tx) ([]string, error) {
				return column[string](tx, `SELECT name FROM blobs`)
			}), "[]")
		}
	})
}

func TestWhatWasReadAheadDoesNotHideAWrite(t *testing.T) {
	eachStore(t, func(f fixture) {
		b := Blob{Owner: "o", Name: "n"}
		f.do(func(tx *Tx) error { return tx.PutBlob(b, []byte("old")) })
		for _, want := range []string{"old", "new"} {
			got := get(f, func(tx *Tx) ([]byte, error) {
				tx.ExpectReplay(b, b)
				if want == "new" {
					if err := tx.PutBlob(b, []byte(want)); err != nil {
						return nil, err
					}
				}
				return tx.Blob(b)
			})
			f.want("the blob", string(got), want)
		}
	})
}

func TestOnlyAnExpendableTransactionSkipsTheDisk(t *testing.T) {
	eachStore(t, func(f fixture) {
		if !f.postgres {
			f.do((*Tx).AsyncCommit)
			return
		}
		f.writer.SetMaxOpenConns(1)
		setting := func(tx *Tx) (string, error) { return first(column[string](tx, `SHOW synchronous_commit`)) }
		f.do(func(tx *Tx) error {
			err := tx.AsyncCommit()
			within, readErr := setting(tx)
			f.want("within", within, "off")
			return errors.Join(err, readErr)
		})
		f.want("afterwards", get(f, setting), "on")
	})
}

func TestWhatWasReadAheadDoesNotOutliveALock(t *testing.T) {
	eachStore(t, func(f fixture) {
		if !f.postgres {
			return
		}
		b := Blob{Owner: "o", Name: "n"}
		for how, lock := range map[string]func(*Tx){
			"taken":      func(tx *Tx) { _, _ = tx.LockJob("none") },
			"read ahead": func(tx *Tx) { _, _, _ = tx.LockJobAndWorkspace("none") },
		} {
			f.do(func(tx *Tx) error { return tx.PutBlob(b, []byte("old")) })
			got := get(f, func(tx *Tx) ([]byte, error) {
				tx.ExpectReplay(b, b)
				lock(tx)
				f.do(func(other *Tx) error { return other.PutBlob(b, []byte("new")) })
				return tx.Blob(b)
			})
			f.want("the blob after a lock that was "+how, string(got), "new")
		}
	})
}
