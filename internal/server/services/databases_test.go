package services_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"furrow/internal/server/seal"
	"furrow/internal/server/store"
	"furrow/internal/testenv"
)

// Migrating a database costs more than most tests do. So each kind is migrated once, and a test gets a copy.
var migrated struct {
	sync.Mutex
	sqliteFile  []byte
	postgresURL string
}

func openStore(t *testing.T, address string) *store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), address, func(bool) (*seal.Ring, error) {
		return seal.NewRing(seal.NewKey([32]byte{1})), nil
	})
	must(t, err)
	return st
}

// migratedSQLite returns the path of a new database that has the latest schema.
func migratedSQLite(t *testing.T) string {
	t.Helper()
	migrated.Lock()
	defer migrated.Unlock()
	path := filepath.Join(t.TempDir(), "furrow.db")
	if migrated.sqliteFile != nil {
		must(t, os.WriteFile(path, migrated.sqliteFile, 0o600))
		return path
	}
	must(t, openStore(t, path).Close())
	file, err := os.ReadFile(path)
	must(t, err)
	migrated.sqliteFile = file
	return path
}

// migratedPostgres returns the URL of a new database that has the latest schema.
func migratedPostgres(t *testing.T) string {
	t.Helper()
	migrated.Lock()
	defer migrated.Unlock()
	if migrated.postgresURL == "" {
		url := testenv.Postgres(t)
		must(t, openStore(t, url).Close())
		migrated.postgresURL = url
	}
	return testenv.CopyPostgres(t, migrated.postgresURL)
}
