package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/atomicfile"
	"furrow/internal/core/fault"
	"furrow/internal/server/backup"
	"furrow/internal/server/seal"
	"furrow/internal/server/store"
)

// Backup writes a backup.
func (s Storage) Backup(ctx context.Context, w io.Writer) error {
	return s.with(ctx, func(st *store.Store) error { return backup.Write(ctx, w, st, time.Now()) })
}

// CheckBackup reads a backup to its end without a key, and returns its header.
func CheckBackup(in io.Reader) (backup.Header, error) {
	r, err := backup.NewReader(in)
	if err != nil {
		return backup.Header{}, err
	}
	return r.Header, r.Skip()
}

// Restore fills a new database from a backup, and pauses all its workspaces. With dryRun it only checks the backup.
func (s Storage) Restore(ctx context.Context, in io.Reader, dryRun bool) (backup.Header, error) {
	if err := s.Validate(); err != nil {
		return backup.Header{}, err
	}
	r, err := backup.NewReader(in)
	if err != nil {
		return backup.Header{}, err
	}
	ring, err := seal.LoadRing(s.KeyPath(), false)
	if err != nil {
		return r.Header, fault.New(fault.Invalid,
			"%v; the backup is encrypted with key %s, so name that key's file with --key-file", err, r.Keys[0])
	}
	if err := r.CheckKeys(ring); err != nil {
		return r.Header, err
	}
	if dryRun {
		for _, err := range r.Batches(ring) {
			if err != nil {
				return r.Header, err
			}
		}
		return r.Header, nil
	}
	if err := s.load(ctx, r, ring); err != nil {
		return r.Header, err
	}
	return r.Header, s.finishRestore(ctx)
}

// finishRestore gives a database that has been loaded its identity, and pauses it.
func (s Storage) finishRestore(ctx context.Context) error {
	st, err := s.migrate(ctx)
	if err != nil {
		return err
	}
	defer st.Close()
	identity, err := st.Tick(ctx, time.Now())
	if err != nil {
		return err
	}
	// A server would otherwise do this as it starts, and that would delay its start.
	if _, err := offline(st).Operations.PauseIfRestored(ctx); err != nil {
		return err
	}
	// A restore into PostgreSQL is a move only if it took the directory's own key, and no server runs there.
	// Otherwise it may be a drill, and the directory changes over when a server starts on the new database.
	if s.Database != "" && s.KeyPath() != filepath.Join(s.DataDir, "key") {
		return nil
	}
	lock, err := s.lockDir()
	if fault.Is(err, fault.Conflict) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.writeBinding(identity)
}

// load gives an SQLite file its name only once it is whole.
func (s Storage) load(ctx context.Context, r *backup.Reader, ring *seal.Ring) error {
	if s.Database != "" {
		return store.Load(ctx, s.Database, r.Schema, r.TakenAt, r.Batches(ring))
	}
	exists := func(path string) error {
		return fault.New(fault.Conflict,
			"%s exists, and a restore never overwrites; move it away, or name a new --data directory", path)
	}
	for _, suffix := range []string{"", "-wal"} {
		if _, err := os.Lstat(s.address() + suffix); err == nil {
			return exists(s.address() + suffix)
		}
	}
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.DataDir, ".restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "furrow.db")
	if err := store.Load(ctx, file, r.Schema, r.TakenAt, r.Batches(ring)); err != nil {
		return err
	}
	if _, err := os.Stat(file + "-wal"); err == nil {
		return fmt.Errorf("SQLite could not finish writing %s; is the disk full?", file)
	}
	err = os.Link(file, s.address())
	if errors.Is(err, fs.ErrExist) {
		return exists(s.address())
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncDir(s.DataDir)
}
