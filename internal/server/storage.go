package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/atomicfile"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/backup"
	"furrow/internal/server/seal"
	"furrow/internal/server/store"
	"furrow/internal/server/verify"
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

// Restore fills a new database from a backup, and pauses all that it holds. With dryRun it only checks the backup.
func (s Storage) Restore(ctx context.Context, in io.Reader, dryRun bool) (backup.Header, error) {
	r, err := backup.NewReader(in)
	if err = cmp.Or(s.Validate(), err); err != nil {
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
	// A server would do this as it starts; here it delays no start.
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
	if err = os.Link(file, s.address()); errors.Is(err, fs.ErrExist) {
		return exists(s.address())
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncDir(s.DataDir)
}

// Rotation is the outcome of a key rotation.
type Rotation struct {
	From, To string
	store.Resealing
}

// RotateKey seals the database with the newest key of the key file, or finishes doing so.
// If that key is in use already, it makes one, unless other servers may have to be given it first.
func (s Storage) RotateKey(ctx context.Context) (r Rotation, err error) {
	err = s.with(ctx, func(st *store.Store) error {
		var use store.KeyUse
		err := st.View(ctx, func(tx *store.Tx) (err error) {
			use, err = tx.KeyUse()
			return err
		})
		if err != nil {
			return err
		}
		key := st.Keys().Newest()
		switch {
		case use.Former != "":
			key, err = st.Keys().Find(use.Current)
		case key.ID() == use.Current && s.Database != "":
			err = fault.New(fault.Conflict,
				"the database already uses %s, the last key in %s. Run `furrow key add`, give every server the new file, "+
					"then rotate",
				use.Current, s.KeyPath())
		case key.ID() == use.Current:
			key, err = st.Keys().Add()
		}
		if err != nil {
			return err
		}
		r.From = cmp.Or(use.Former, use.Current)
		r.To = key.ID()
		r.Resealing, err = st.Rotate(ctx, key)
		return err
	})
	return r, err
}

// AddKey appends a new key to the key file, and returns its ID. Nothing is sealed with it yet.
func (s Storage) AddKey() (string, error) {
	ring, err := seal.LoadRing(s.KeyPath(), false)
	if err != nil {
		return "", err
	}
	key, err := ring.Add()
	if err != nil {
		return "", err
	}
	return key.ID(), nil
}

// Verify reads everything stored, and reports what is damaged.
func (s Storage) Verify(ctx context.Context, report func(protocol.Verification) error) error {
	return s.with(ctx, func(st *store.Store) error { return verify.All(ctx, st, report) })
}

// Mend mends a damaged record. Whoever can read the key and the database is a site admin in all but name.
func (s Storage) Mend(ctx context.Context, req protocol.MendRequest) (mended protocol.Mended, err error) {
	operator := access.Caller{Kind: access.KindUser, Name: "furrow doctor", SiteAdmin: true}
	err = s.with(ctx, func(st *store.Store) error {
		mended, err = offline(st).Mend.Mend(ctx, operator, req)
		return err
	})
	return mended, err
}

// Inspection is what a look at a database finds.
type Inspection struct {
	store.KeyUse
	// Spare are the keys in the file that the database does not need.
	Spare []string
	// WriteError is why the database takes no writes, if it does not.
	WriteError error
}

// Inspect opens the database.
func (s Storage) Inspect(ctx context.Context) (found Inspection, err error) {
	err = s.with(ctx, func(st *store.Store) error {
		err := st.View(ctx, func(tx *store.Tx) (err error) {
			found.KeyUse, err = tx.KeyUse()
			return err
		})
		for _, key := range st.Keys().Keys() {
			if id := key.ID(); id != found.Current && id != found.Former {
				found.Spare = append(found.Spare, id)
			}
		}
		found.WriteError = st.ProbeWrite(ctx, time.Now())
		return err
	})
	return found, err
}
