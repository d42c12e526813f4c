package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/server/backup"
	"furrow/internal/server/seal"
	"furrow/internal/server/store"
	"furrow/internal/testenv"
)

func TestMain(m *testing.M) {
	defer testenv.StopPostgres()
	m.Run()
}

var ring = seal.NewRing(seal.NewKey([32]byte{1}))

func open(t testing.TB, address string) *store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), address, func(bool) (*seal.Ring, error) { return ring, nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	return st
}

// filled has blobs that take several frames.
func filled(t testing.TB, blobs, size int) *store.Store {
	st, random := open(t, filepath.Join(t.TempDir(), "furrow.db")), rand.NewChaCha8([32]byte{})
	err := st.Update(t.Context(), func(tx *store.Tx) error {
		_, err := tx.AddOrganization(store.Organization{ID: "org-1", Name: "org", CreatedAt: time.Now()})
		errs := []error{err}
		for i := range blobs {
			data := make([]byte, i%3*size)
			_, _ = random.Read(data)
			errs = append(errs, tx.PutBlob(store.Blob{Owner: "visible-name", Name: fmt.Sprint(i)}, data))
		}
		return errors.Join(errs...)
	})
	if err != nil {
		t.Fatal(err)
	}
	return st
}

func write(t testing.TB, st *store.Store) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := backup.Write(t.Context(), &file, st, time.Now()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func load(ctx context.Context, file []byte, address string) error {
	r, err := backup.NewReader(bytes.NewReader(file))
	if err != nil {
		return err
	}
	return store.Load(ctx, address, r.Schema, r.TakenAt, r.Batches(ring))
}

func readAll(file []byte) (rows []string, err error) {
	r, err := backup.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for batch, err := range r.Batches(ring) {
		if err != nil {
			return nil, err
		}
		for _, row := range batch.Rows {
			if batch.Table != "restoration" {
				rows = append(rows, fmt.Sprintf("%s %v %v", batch.Table, batch.Columns, row))
			}
		}
	}
	slices.Sort(rows)
	return rows, nil
}

func TestEveryRowGoesToPostgreSQLAndBack(t *testing.T) {
	first := write(t, filled(t, 600, 3000))
	want, err := readAll(first)
	if err != nil || len(want) < 600 || bytes.Contains(first, []byte("visible-name")) {
		t.Fatalf("the backup has %d rows, or shows a name: %v", len(want), err)
	}
	file := first
	for _, address := range []string{testenv.Postgres(t), filepath.Join(t.TempDir(), "back.db")} {
		if err := load(t.Context(), file[:len(file)-100], address); !fault.Is(err, fault.Invalid) {
			t.Fatalf("a backup that is cut short gave %v", err)
		}
		if err := load(t.Context(), file, address); err != nil {
			t.Fatalf("the failed restore left something behind: %v", err)
		}
		if err := load(t.Context(), file, address); !fault.Is(err, fault.Conflict) {
			t.Fatalf("a restore over data gave %v", err)
		}
		file = write(t, open(t, address))
		if got, err := readAll(file); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%d rows came back, of %d, or not the same: %v", len(got), len(want), err)
		}
	}
}

func TestNoChangeToABackupGoesUnnoticed(t *testing.T) {
	file := write(t, filled(t, 3, 10))
	for i := range file {
		changed := bytes.Clone(file)
		changed[i] ^= 1
		for what, bad := range map[string][]byte{
			"changed":  changed,
			"cut":      file[:i],
			"extended": append(bytes.Clone(file), file[i]),
		} {
			if _, err := readAll(bad); !fault.Is(err, fault.Invalid) {
				t.Fatalf("%s at byte %d, it gave %v", what, i, err)
			}
		}
		if r, err := backup.NewReader(bytes.NewReader(file[:i])); err == nil && r.Skip() == nil {
			t.Fatalf("cut at byte %d, it looks whole without the key", i)
		}
	}
	r, _ := backup.NewReader(bytes.NewReader(file))
	if err := r.CheckKeys(seal.NewRing(seal.NewKey([32]byte{2}))); err == nil ||
		!strings.Contains(err.Error(), "encrypted with key "+ring.Newest().ID()) {
		t.Fatalf("another key gave %v", err)
	}
}

func FuzzReader(f *testing.F) {
	whole := write(f, filled(f, 3, 10))
	f.Add(whole)
	f.Add([]byte("furrow backup 1\n{\"keys\":[\"a\"],\"schema\":1}\n\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := readAll(file); err != nil && !fault.Is(err, fault.Invalid) {
			t.Fatalf("the refusal is not one for users: %v", err)
		}
	})
}
