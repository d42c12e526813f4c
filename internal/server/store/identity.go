package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/core/ident"
)

// Identity tells a database from every other, and from an earlier copy of itself.
type Identity struct {
	// ID is empty until a server has used the database. A restore gives a new one.
	ID string `json:"id"`
	// RestoredAt is zero unless the database began as a copy of another.
	RestoredAt time.Time `json:"restoredAt,omitzero"`
	// Ticks rises for as long as servers run. TickedAt is when it last did.
	Ticks    int64     `json:"ticks"`
	TickedAt time.Time `json:"tickedAt"`
}

// Description is what can be told of a database without its key, whichever release wrote it.
type Description struct {
	Identity
	// Missing says that there is no SQLite file, and Empty that no server has set the database up.
	Missing, Empty bool
	// Paused says that a restore has not been resumed yet.
	Paused bool
	// LastActive is when a token was last made or a worker last seen. It is read only if there is no ID.
	LastActive time.Time
}

// Location names a database for people. It holds no password.
func Location(address string) string {
	if !IsPostgres(address) {
		return "the SQLite file " + address
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return "a PostgreSQL database"
	}
	return fmt.Sprintf("the PostgreSQL database %q at %s",
		config.Database, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
}

// Peek describes a database, and neither creates, migrates nor writes it.
func Peek(ctx context.Context, address string) (Description, error) {
	if !IsPostgres(address) {
		_, err := os.Stat(address)
		if errors.Is(err, fs.ErrNotExist) {
			return Description{Missing: true, Empty: true}, nil
		}
	}
	s, err := connectToRead(ctx, address)
	if err != nil {
		return Description{}, err
	}
	defer s.Close()
	return s.Describe(ctx)
}

// connectToRead keeps SQLite from folding its log into the file, which would change the file's time.
func connectToRead(ctx context.Context, address string) (*Store, error) {
	if IsPostgres(address) {
		return openPostgres(ctx, address, anyHost)
	}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: address}).EscapedPath()+"?mode=ro&_pragma=busy_timeout(30000)")
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return &Store{reader: db, writer: db}, nil
}

// Describe describes the open database.
func (s *Store) Describe(ctx context.Context) (Description, error) {
	var found Description
	err := s.View(ctx, func(tx *Tx) (err error) {
		found, err = tx.describeDatabase()
		return err
	})
	if err != nil {
		return found, fmt.Errorf("open the database: %w", err)
	}
	return found, nil
}

func (tx *Tx) describeDatabase() (Description, error) {
	tables, err := tx.tableNames()
	if err != nil || !slices.Contains(tables, "encryption_key") {
		return Description{Empty: true}, err
	}
	keys, err := column[string](tx, `SELECT key_id FROM encryption_key`)
	if err != nil || len(keys) == 0 {
		return Description{Empty: true}, err
	}
	version, err := tx.schemaVersion()
	if err != nil {
		return Description{}, err
	}
	if err := refuseUnreleased(version); err != nil {
		return Description{}, err
	}
	var found Description
	if slices.Contains(tables, "identity") {
		found.Identity, err = first(collect(tx, scanIdentity, `SELECT id, restored_at, ticks, ticked_at FROM identity`))
		if err != nil && !errors.Is(err, ErrNotFound) {
			return found, err
		}
	}
	restoration, err := tx.Restoration()
	if err != nil && !errors.Is(err, ErrNotFound) {
		return found, err
	}
	found.Paused = err == nil
	if found.ID != "" {
		return found, nil
	}
	if found.Paused && !restoration.Paused {
		// The restore has only just loaded the rows.
		found.RestoredAt = time.Now()
	}
	active, err := first(column[sql.NullInt64](tx,
		`SELECT MAX(moment) FROM (SELECT created_at AS moment FROM tokens UNION ALL SELECT seen_at FROM workers) moments`))
	found.LastActive = fromMillis(active)
	return found, err
}

func scanIdentity(rows *resultRows) (Identity, error) {
	var identity Identity
	var restored, ticked sql.NullInt64
	err := rows.Scan(&identity.ID, &restored, &identity.Ticks, &ticked)
	identity.RestoredAt = fromMillis(restored)
	identity.TickedAt = fromMillis(ticked)
	return identity, err
}

// Tick raises the database's count, and gives the database an identity if it has none.
func (s *Store) Tick(ctx context.Context, now time.Time) (Identity, error) {
	var identity Identity
	err := s.Update(ctx, func(tx *Tx) (err error) {
		identity, err = tx.tick(now)
		return err
	})
	if err != nil {
		// The count was read before the commit, which failed.
		return Identity{}, err
	}
	return identity, nil
}

func (tx *Tx) tick(now time.Time) (Identity, error) {
	restoration, err := tx.Restoration()
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Identity{}, err
	}
	var restoredAt time.Time
	if err == nil && !restoration.Paused {
		restoredAt = now
	}
	return first(collect(
		tx, scanIdentity,
		`INSERT INTO identity (singleton, id, restored_at, ticks, ticked_at) VALUES (1, $1, $2, 1, $3)
		ON CONFLICT (singleton) DO UPDATE SET ticks = identity.ticks + 1, ticked_at = $3
		RETURNING id, restored_at, ticks, ticked_at`,
		ident.New("db"), millis(restoredAt), now.UnixMilli(),
	))
}

// TreatAsRestored makes the database count as a restore of a backup from takenAt, with a new identity.
func (s *Store) TreatAsRestored(ctx context.Context, takenAt, now time.Time) error {
	return s.Update(ctx, func(tx *Tx) error {
		if err := tx.markRestored(takenAt); err != nil {
			return err
		}
		_, err := tx.tick(now)
		return err
	})
}

// markRestored asks for every workspace to be paused, and drops the identity of the database that this is a copy of.
func (tx *Tx) markRestored(takenAt time.Time) error {
	// A backup of a restored server is no newer than what that was restored from.
	err := tx.exec(`INSERT INTO restoration (singleton, taken_at, paused) VALUES (1, $1, FALSE)
		ON CONFLICT (singleton) DO UPDATE SET paused = FALSE`, takenAt.UnixMilli())
	if err != nil {
		return err
	}
	tables, err := tx.tableNames()
	if err != nil || !slices.Contains(tables, "identity") {
		return err
	}
	return tx.exec(`DELETE FROM identity`)
}
