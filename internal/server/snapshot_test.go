package server

import (
	"database/sql"
	"errors"
	"path/filepath"

	"modernc.org/sqlite"
)

// restorer is the part of the SQLite driver's connection that overwrites a database which others have open.
type restorer interface {
	NewRestore(source string) (*sqlite.Backup, error)
}

// snapshot copies the stage's database. The function that it returns undoes all that was committed since.
func (s *stage) snapshot() (rewind func()) {
	ctx, saved := s.t.Context(), filepath.Join(s.t.TempDir(), "saved.db")
	db, err := sql.Open(
		"sqlite", filepath.Join(s.dataDir, "furrow.db")+"?_pragma=synchronous(OFF)&_pragma=busy_timeout(30000)",
	)
	must(s.t, err)
	conn, err := db.Conn(ctx)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, errors.Join(conn.Close(), db.Close())) })
	_, err = conn.ExecContext(ctx, `VACUUM INTO $1`, saved)
	must(s.t, err)

	// The version changes when another connection commits.
	version := func() (n int) {
		must(s.t, conn.QueryRowContext(ctx, `PRAGMA data_version`).Scan(&n))
		return n
	}
	clean := version()
	return func() {
		if version() == clean {
			return
		}
		must(s.t, conn.Raw(func(driver any) error {
			restore, err := driver.(restorer).NewRestore(saved)
			if err != nil {
				return err
			}
			_, err = restore.Step(-1)
			return errors.Join(err, restore.Finish())
		}))
		clean = version()
	}
}
