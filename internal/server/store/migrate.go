package store

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	latest = 0
	// baseline is the schema of the first release, and the number of the first migration.
	baseline = 9
)

// refuseUnreleased refuses a schema that no migration starts from. A new database has version 0.
func refuseUnreleased(version int64) error {
	if version == 0 || version >= baseline {
		return nil
	}
	return fmt.Errorf("schema version %d is from before the first release, which has %d; "+
		"start the first release (commit 7efb23c) on the database once, then upgrade", version, baseline)
}

func (s *Store) migrateTo(ctx context.Context, version int64) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return fmt.Errorf("find the migrations: %w", err)
	}
	dialect, options := goose.DialectSQLite3, []goose.ProviderOption(nil)
	if s.postgres {
		// Several servers may start at once.
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return fmt.Errorf("make the lock for migrations: %w", err)
		}
		dialect = goose.DialectPostgres
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(dialect, s.writer, files, options...)
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	have, err := provider.GetDBVersion(ctx)
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if err := errors.Join(refuseUnreleased(have), refuseUnreleased(version)); err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	sources := provider.ListSources()
	known := sources[len(sources)-1].Version
	version = cmp.Or(version, known)
	switch {
	case max(have, version) > known:
		return fmt.Errorf(
			"the database has schema version %d, but this furrow knows only up to %d; run the newer furrow that wrote it",
			max(have, version), known,
		)
	case have > version:
		return fmt.Errorf("the database has schema version %d, and the backup needs one with none", have)
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func (tx *Tx) schemaVersion() (int64, error) {
	return first(column[int64](tx, `SELECT MAX(version_id) FROM goose_db_version`))
}

func (tx *Tx) mustBeCurrent() error {
	tables, err := tx.tableNames()
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if !slices.Contains(tables, "encryption_key") {
		return errors.New("no Furrow server has used this database; check FURROW_DATABASE or --data")
	}
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return fmt.Errorf("list the migrations: %w", err)
	}
	known, err := goose.NumericComponent(files[len(files)-1].Name())
	if err != nil {
		return fmt.Errorf("find the last migration: %w", err)
	}
	have, err := tx.schemaVersion()
	if err == nil && have != known {
		err = fmt.Errorf("the database has schema version %d, and this furrow has %d; use the furrow that the server runs",
			have, known)
	}
	return err
}
