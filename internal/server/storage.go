package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/server/seal"
	"furrow/internal/server/services"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Storage says where a server's data is. Its methods are what an operator can do there, served or not.
type Storage struct {
	DataDir string
	// Database is a PostgreSQL URL. The default is an SQLite file in DataDir.
	Database string
	// KeyFile must exist if it is given. The default is made in DataDir for a new database.
	KeyFile string
}

// Validate refuses a database that is not PostgreSQL.
func (s Storage) Validate() error {
	if s.Database != "" && !store.IsPostgres(s.Database) {
		return fault.New(fault.Invalid, "--database must be a postgres:// URL; leave it out to use SQLite in %s", s.DataDir)
	}
	return nil
}

func (s Storage) address() string { return cmp.Or(s.Database, filepath.Join(s.DataDir, "furrow.db")) }

// KeyPath returns the key file's path.
func (s Storage) KeyPath() string { return cmp.Or(s.KeyFile, filepath.Join(s.DataDir, "key")) }

// open gives a server the directory's database, and refuses any other.
func (s Storage) open(ctx context.Context) (*store.Store, store.Identity, error) {
	if err := s.checkBinding(ctx); err != nil {
		return nil, store.Identity{}, err
	}
	st, err := s.migrate(ctx)
	if err != nil {
		return nil, store.Identity{}, err
	}
	identity, err := s.bind(ctx, st)
	if err != nil {
		return nil, identity, errors.Join(err, st.Close())
	}
	return st, identity, nil
}

// migrate creates or migrates the database.
func (s Storage) migrate(ctx context.Context) (*store.Store, error) {
	return store.Open(ctx, s.address(), func(fresh bool) (*seal.Ring, error) {
		return seal.LoadRing(s.KeyPath(), fresh && s.KeyFile == "")
	})
}

// with calls fn on the directory's database, which must exist, and changes nothing to open it.
func (s Storage) with(ctx context.Context, fn func(*store.Store) error) error {
	if err := s.Validate(); err != nil {
		return err
	}
	if err := s.checkBinding(ctx); err != nil {
		return err
	}
	st, err := store.OpenExisting(ctx, s.address(), func(bool) (*seal.Ring, error) {
		return seal.LoadRing(s.KeyPath(), false)
	})
	if err != nil {
		return err
	}
	defer st.Close()
	return fn(st)
}

// offline returns the use cases for a command that serves nothing.
func offline(st *store.Store) *services.All {
	return services.New(st, usecase.Config{Log: slog.New(slog.DiscardHandler), Now: time.Now})
}
