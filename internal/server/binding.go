package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/atomicfile"
	"furrow/internal/core/fault"
	"furrow/internal/server/services"
	"furrow/internal/server/store"
)

// binding is a data directory's record of its database, as a server last saw it.
// Serving any other database would lose what was applied since, and create it again.
type binding struct {
	store.Identity
	Postgres bool `json:"postgres"`
	// Location is only for messages: a database keeps its identity under a new host name or password.
	Location string `json:"location"`
}

// tickEvery is how much older than the database a copy must be to be noticed, after a server was killed.
const tickEvery = 10 * time.Second

func (s Storage) bindingPath() string { return filepath.Join(s.DataDir, "database.json") }

// readBinding returns nil if the directory has none.
func (s Storage) readBinding() (*binding, error) {
	data, err := os.ReadFile(s.bindingPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var bound binding
	if json.Unmarshal(data, &bound) != nil || bound.ID == "" {
		return nil, fault.New(fault.Invalid, "%s is damaged, so the directory's database is not known. %s",
			s.bindingPath(), s.acceptHint())
	}
	return &bound, nil
}

// bind records that the open database is the directory's. The database's count is raised first,
// so that the directory's is never the higher.
func (s Storage) bind(ctx context.Context, st *store.Store) (store.Identity, error) {
	identity, err := st.Tick(ctx, time.Now())
	if err != nil {
		return identity, fmt.Errorf("write to the database: %w", err)
	}
	return identity, s.writeBinding(identity)
}

func (s Storage) writeBinding(identity store.Identity) error {
	bound := binding{Identity: identity, Postgres: s.Database != "", Location: store.Location(s.address())}
	data, err := json.MarshalIndent(bound, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the record of the database: %w", err)
	}
	if err := atomicfile.Write(s.bindingPath(), append(data, '\n'), 0o600); err != nil {
		return fmt.Errorf("record the directory's database: %w", err)
	}
	return nil
}

// admits reports whether a database is the bound one, or a restore that has taken its place.
func (b *binding) admits(found store.Description) bool {
	switch {
	case found.Empty:
		return false
	case found.ID == b.ID:
		return found.Ticks >= b.Ticks
	case found.Paused:
		return found.RestoredAt.After(b.RestoredAt)
	}
	// A restore that was resumed while the bound database went on serving is a fork, such as a drill.
	return found.RestoredAt.After(b.TickedAt)
}

// checkBinding refuses a database that is not the data directory's. It changes nothing.
func (s Storage) checkBinding(ctx context.Context) error {
	if s.DataDir == "" && s.Database != "" {
		return nil
	}
	// The record is read before the database, because a running server raises both counts.
	bound, err := s.readBinding()
	if err != nil {
		return err
	}
	found, err := store.Peek(ctx, s.address())
	if err != nil {
		return err
	}
	if bound == nil {
		return s.checkUnbound(found)
	}
	forgotten := bound.Postgres && s.Database == ""
	if !forgotten && bound.admits(found) {
		return nil
	}
	return s.refusal(bound, found)
}

func (s Storage) refusal(bound *binding, found store.Description) error {
	here := store.Location(s.address())
	switch {
	case bound.Postgres && s.Database == "" && found.Empty:
		return fault.New(fault.Conflict, "%s belongs to %s, but FURROW_DATABASE is not set. Set it to that database's URL",
			s.DataDir, bound.Location)
	case bound.Postgres && s.Database == "":
		return fault.New(fault.Conflict,
			"%s belongs to %s, but FURROW_DATABASE is not set, and %s is stale. Set FURROW_DATABASE to that database's URL. %s",
			s.DataDir, bound.Location, here, s.acceptHint())
	case found.Empty:
		return s.emptyRefusal(bound.Location, !bound.Postgres, found)
	case found.ID == bound.ID:
		return fault.New(fault.Conflict,
			"%s is a stale copy: it was last served at %s, and %s has used it until %s. Put the current one back. %s",
			here, found.TickedAt.Format(time.RFC3339), s.DataDir, bound.TickedAt.Format(time.RFC3339), s.acceptHint())
	}
	return fault.New(fault.Conflict,
		"%s belongs to %s, and what is now at %s is another database, or a stale copy. Correct FURROW_DATABASE or --data. %s",
		s.DataDir, bound.Location, here, s.acceptHint())
}

func (s Storage) emptyRefusal(former string, wasSQLite bool, found store.Description) error {
	problem := store.Location(s.address()) + " is empty"
	if found.Missing {
		problem = store.Location(s.address()) + " is missing"
	}
	remedy := "Put the database back, correct FURROW_DATABASE, or fill it with `furrow restore FILE --data " +
		s.DataDir + "`"
	if wasSQLite && s.Database != "" {
		remedy = "Unset FURROW_DATABASE, or move the data with `furrow backup` and `furrow restore`"
	}
	return fault.New(fault.Conflict,
		"%s, but %s has been used with %s. Starting with nothing would create every resource again. %s. "+
			"To start afresh, name a new --data directory",
		problem, s.DataDir, former, remedy)
}

func (s Storage) acceptHint() string {
	return "To go on with this one all the same, run `furrow database accept --data " + s.DataDir +
		"` with the same settings, which pauses every workspace"
}

// checkUnbound judges a directory that has no record yet, by the files that a server leaves there.
func (s Storage) checkUnbound(found store.Description) error {
	hasSQLite := !s.writtenAt("furrow.db").IsZero()
	served := !s.writtenAt("env").IsZero() || !s.writtenAt("worker").IsZero()
	switch {
	case found.Empty && (served || hasSQLite && s.Database != ""):
		return s.emptyRefusal("a database before", hasSQLite, found)
	case found.ID == "" && !found.Empty && s.Database == "" && s.servedWithoutSQLite(found):
		return fault.New(
			fault.Conflict,
			"%s looks stale: a server has started in %s since the file was last written, as after a move to PostgreSQL. "+
				"Set FURROW_DATABASE to that database's URL. %s",
			store.Location(s.address()), s.DataDir, s.acceptHint(),
		)
	}
	return nil
}

// servedWithoutSQLite reports whether the last server to start here left the SQLite file alone.
// Every start writes the env file, and a server on SQLite writes its database moments later.
func (s Storage) servedWithoutSQLite(found store.Description) bool {
	// The lock is made before the database and never written. If it is newer, a copy has reset the files' times.
	locked := s.writtenAt("server.lock")
	if locked.IsZero() || locked.After(found.LastActive) {
		return false
	}
	// `furrow regain-admin` writes the env file just after the database.
	const slack = 250 * time.Millisecond
	started := s.writtenAt("env").Add(-slack)
	return started.After(s.writtenAt("furrow.db")) && started.After(s.writtenAt("furrow.db-wal"))
}

// writtenAt returns when a file of the directory last changed, or zero if it is absent.
// An empty write-ahead log counts as absent, since merely reading the database makes one.
func (s Storage) writtenAt(name string) time.Time {
	info, err := os.Stat(filepath.Join(s.DataDir, name))
	if err != nil || name == "furrow.db-wal" && info.Size() == 0 {
		return time.Time{}
	}
	return info.ModTime()
}

// lockDir takes the lock that a server holds on its directory.
func (s Storage) lockDir() (*flock.Flock, error) {
	lock := flock.New(filepath.Join(s.DataDir, "server.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return nil, fault.New(fault.Conflict, "a server is using %s; stop it first", s.DataDir)
	}
	return lock, nil
}

// Acceptance is the outcome of Accept.
type Acceptance struct {
	Location string
	// Changed is false if the database was the directory's already, and nothing was done.
	Changed bool
}

// Accept makes the database the directory's, although it was refused. It may lack what was applied lately,
// so it is paused as a restored one is.
func (s Storage) Accept(ctx context.Context) (Acceptance, error) {
	done := Acceptance{Location: store.Location(s.address())}
	if err := s.Validate(); err != nil {
		return done, err
	}
	refusal := s.checkBinding(ctx)
	found, err := store.Peek(ctx, s.address())
	if err != nil {
		return done, err
	}
	if found.Empty {
		if refusal != nil {
			return done, refusal
		}
		return done, fault.New(fault.Invalid, "no Furrow server has used %s; check FURROW_DATABASE or --data", done.Location)
	}
	if fault.CodeOf(refusal) == "" {
		return done, refusal
	}
	lock, err := s.lockDir()
	if err != nil {
		return done, err
	}
	defer lock.Close()
	st, err := s.migrate(ctx)
	if err != nil {
		return done, err
	}
	defer st.Close()
	if err := pauseAsRestored(ctx, st, offline(st), found); err != nil {
		return done, err
	}
	done.Changed = true
	_, err = s.bind(ctx, st)
	return done, err
}

func pauseAsRestored(ctx context.Context, st *store.Store, service *services.All, found store.Description) error {
	now := time.Now()
	if err := st.TreatAsRestored(ctx, cmp.Or(found.TickedAt, found.LastActive, now), now); err != nil {
		return err
	}
	_, err := service.Operations.PauseIfRestored(ctx)
	return err
}

// tick renews the binding. A database that has gone back under the running server, as after a failover
// to a replica that lagged, cannot be refused any more, and is paused instead.
func (s *Server) tick(ctx context.Context) error {
	found, err := s.store.Describe(ctx)
	if err != nil {
		return err
	}
	if !s.bound.admits(found) {
		s.log.Error("the database has been replaced by an older or another one, so workspaces are paused; " +
			"check their state, then run `furrow resume --all`")
		if err := pauseAsRestored(ctx, s.store, s.services, found); err != nil {
			return err
		}
	}
	identity, err := s.storage.bind(ctx, s.store)
	if identity.ID != "" {
		s.bound.Identity = identity
	}
	return err
}
