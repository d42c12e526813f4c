package store

import (
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/server/seal"
	"furrow/internal/testenv"
)

// unpackRelease returns a copy of the SQLite database that a release wrote, and its key.
func unpackRelease(dir, to string) (*seal.Ring, error) {
	var release struct{ Key string }
	described, err := os.ReadFile(filepath.Join(dir, "release.json"))
	if err = errors.Join(err, json.Unmarshal(described, &release)); err != nil {
		return nil, err
	}
	secret, err := hex.DecodeString(release.Key[len(release.Key)-64:])
	if err != nil {
		return nil, err
	}
	packed, err := os.Open(filepath.Join(dir, "furrow.db.gz"))
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	database, err := io.ReadAll(unpacked)
	return seal.NewRing(seal.NewKey([32]byte(secret))), errors.Join(err, os.WriteFile(to, database, 0o600))
}

// copyUnmigrated gives PostgreSQL the schema and rows that an SQLite file has.
func copyUnmigrated(t *testing.T, file, url string) error {
	from, err := connect(t.Context(), file)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := connect(t.Context(), url)
	if err != nil {
		return err
	}
	defer to.Close()
	return from.View(t.Context(), func(source *Tx) error {
		version, err := source.schemaVersion()
		if err = errors.Join(err, to.migrateTo(t.Context(), version)); err != nil {
			return err
		}
		return to.Update(t.Context(), func(target *Tx) error {
			tables, err := target.tables()
			if err == nil {
				err = target.empty(tables)
			}
			for _, table := range tables {
				err = errors.Join(err, source.dump(table, target.insert))
			}
			return err
		})
	})
}

// The end-to-end tests use each release's data on SQLite. Here PostgreSQL must migrate it to the same.
func TestEveryReleaseMigratesAlikeOnPostgreSQL(t *testing.T) {
	dirs, _ := filepath.Glob("testdata/releases/*") // The pattern is valid.
	if len(dirs) == 0 {
		t.Fatal("no release is kept")
	}
	for _, dir := range dirs {
		file, url := filepath.Join(t.TempDir(), "furrow.db"), testenv.Postgres(t)
		ring, err := unpackRelease(dir, file)
		if err == nil {
			err = copyUnmigrated(t, file, url)
		}
		if err != nil {
			t.Fatalf("%s: %v", dir, err)
		}
		var counts [2]map[string]int
		for i, address := range []string{file, url} {
			s, err := Open(t.Context(), address, func(bool) (*seal.Ring, error) { return ring, nil })
			if err != nil {
				t.Fatalf("%s: %v", dir, err)
			}
			counts[i] = map[string]int{}
			err = s.Dump(t.Context(), func(Snapshot) error { return nil }, func(b Batch) error {
				counts[i][b.Table] += len(b.Rows)
				return nil
			})
			values, damage, verifyErr := s.verify(t.Context())
			if err = errors.Join(append(damage, err, verifyErr, s.Close())...); err != nil || values == 0 {
				t.Fatalf("%s: %d values: %v", dir, values, err)
			}
		}
		fixture{t: t}.want(dir+"'s rows on PostgreSQL", counts[1], counts[0])
	}
}
