package blob

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"furrow/internal/server/seal"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/testenv"
)

func TestMain(m *testing.M) {
	defer testenv.StopPostgres()
	m.Run()
}

var (
	oldKey, newKey = seal.NewKey([32]byte{1}), seal.NewKey([32]byte{2})
	plan, other    = store.Blob{Owner: "run-1", Name: "plan"}, store.Blob{Owner: "run-2", Name: "plan"}
)

// fixture is a store, with a second connection that can look into it and damage it.
type fixture struct {
	*usecase.Env
	t   *testing.T
	db  *sql.DB
	now time.Time
}

func open(t *testing.T, address string, keys ...*seal.Key) *fixture {
	f := &fixture{t: t, now: time.Now()}
	st, err := store.Open(t.Context(), address, func(bool) (*seal.Ring, error) { return seal.NewRing(keys...), nil })
	f.must(err)
	driver, source := "pgx", address
	if !store.IsPostgres(address) {
		driver, source = "sqlite", "file:"+address
	}
	f.db, err = sql.Open(driver, source)
	f.must(err)
	t.Cleanup(func() { f.must(errors.Join(f.db.Close(), st.Close())) })
	f.Env = usecase.NewEnv(st, usecase.Config{Log: slog.Default(), Now: func() time.Time { return f.now }})
	return f
}

func eachDatabase(t *testing.T, test func(f *fixture)) {
	testenv.EachDatabase(t, func(t *testing.T, address string) { test(open(t, address, oldKey)) })
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) update(fn func(*store.Tx) error) error { return f.Store.Update(f.t.Context(), fn) }

func (f *fixture) put(name store.Blob, body io.Reader) error {
	return Put(f.t.Context(), f.Env, body, nil, func(upload *Upload) error {
		return f.update(func(tx *store.Tx) error { return upload.KeepAs(tx, name) })
	})
}

func (f *fixture) open(name store.Blob) (*Reader, error) {
	find := func(tx *store.Tx) (store.Content, error) { return tx.BlobContent(name) }
	content, err := usecase.View(f.t.Context(), f.Env, find)
	if err != nil {
		return nil, err
	}
	return Open(f.t.Context(), f.Env, content)
}

func (f *fixture) wantContent(name store.Blob, want []byte) {
	f.t.Helper()
	reader, err := f.open(name)
	f.must(err)
	streamed, err := io.ReadAll(reader)
	f.must(err)
	whole, err := usecase.View(f.t.Context(), f.Env, func(tx *store.Tx) ([]byte, error) { return tx.Blob(name) })
	f.must(err)
	if !bytes.Equal(streamed, want) || !bytes.Equal(whole, want) || reader.Size() != int64(len(want)) {
		f.t.Fatalf("%d bytes came back changed: %d streamed, %d whole", len(want), len(streamed), len(whole))
	}
}

func (f *fixture) wantChunks(want int) {
	f.t.Helper()
	var got int
	f.must(f.db.QueryRow(`SELECT COUNT(*) FROM blob_chunks`).Scan(&got))
	if got != want {
		f.t.Fatalf("%d chunks are stored, want %d", got, want)
	}
}

func (f *fixture) damagedRecords() (labels []string) {
	f.must(f.Store.EachRecord(f.t.Context(), func(_ *store.Tx, r store.Record) error {
		if r.Damaged {
			labels = append(labels, r.Label)
		}
		return nil
	}))
	return labels
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // It never fails.
	return data
}

// pause is a reader that has no bytes, and calls a function when its turn comes.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func TestEverySizeComesBackAndReplacesTheLast(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		for _, c := range []struct{ size, chunks int }{
			{0, 0}, {ChunkSize - 1, 0}, {2*ChunkSize + 1, 3}, {ChunkSize, 1}, {ChunkSize + 1, 2},
		} {
			f.must(f.put(plan, bytes.NewReader(noise(c.size))))
			f.wantContent(plan, noise(c.size))
			f.wantChunks(c.chunks)
		}
		reader, err := f.open(plan)
		f.must(err)
		f.must(f.update(func(tx *store.Tx) error { return tx.DeleteBlob(plan) }))
		f.wantChunks(0)
		if _, err := io.ReadAll(reader); !errors.Is(err, store.ErrContentGone) {
			f.t.Fatalf("reading a deleted blob: %v", err)
		}
	})
}

func TestAChunkThatIsMissingOrOutOfPlaceIsDamage(t *testing.T) {
	const (
		own     = `(SELECT content_id FROM blobs WHERE owner_id = 'run-1')`
		foreign = `(SELECT content_id FROM blobs WHERE owner_id = 'run-2')`
		replace = `UPDATE blob_chunks SET data = (SELECT data FROM blob_chunks WHERE %) WHERE seq = 1 AND content_id = `
	)
	eachDatabase(t, func(f *fixture) {
		f.must(f.put(other, bytes.NewReader(noise(ChunkSize+1))))
		for _, damage := range []string{
			`DELETE FROM blob_chunks WHERE seq = 1 AND content_id = ` + own,
			strings.Replace(replace, "%", `seq = 0 AND content_id = `+own, 1) + own,
			strings.Replace(replace, "%", `seq = 1 AND content_id = `+foreign, 1) + own,
			`UPDATE blobs SET content_id = ` + foreign + ` WHERE owner_id = 'run-1'`,
			`UPDATE blobs SET content_id = '' WHERE owner_id = 'run-1'`,
		} {
			f.must(f.put(plan, bytes.NewReader(noise(ChunkSize+1))))
			_, err := f.db.Exec(damage)
			f.must(err)
			if _, err := f.open(plan); !store.IsDamage(err) || !strings.Contains(err.Error(), "run-1/plan is damaged") {
				f.t.Errorf("after %s: %v", damage, err)
			}
			if got := f.damagedRecords(); !slices.Equal(got, []string{"run-1/plan"}) {
				f.t.Errorf("after %s, these are reported: %v", damage, got)
			}
		}
	})
}

func TestAnUploadThatIsNotKeptLeavesNothing(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		large := func() io.Reader { return bytes.NewReader(noise(ChunkSize + 1)) }
		refused := errors.New("refused")
		ctx, cancel := context.WithCancel(f.t.Context())
		defer cancel()
		undo := func(upload *Upload) error {
			return f.update(func(tx *store.Tx) error { return errors.Join(upload.KeepAs(tx, plan), refused) })
		}
		unstored := pause(func() { f.t.Error("a refused sender's body was read on") })
		for _, c := range []struct{ got, want error }{
			{f.put(plan, io.MultiReader(large(), iotest.ErrReader(io.ErrUnexpectedEOF))), io.ErrUnexpectedEOF},
			{Put(ctx, f.Env, large(), nil, undo), refused},
			{Put(ctx, f.Env, io.MultiReader(large(), unstored), func() error { return refused }, undo), refused},
			{Put(ctx, f.Env, io.MultiReader(large(), pause(cancel)), nil, undo), context.Canceled},
		} {
			if !errors.Is(c.got, c.want) {
				f.t.Errorf("got %v, want %v", c.got, c.want)
			}
		}
		f.wantChunks(0)
		if _, err := f.open(plan); !errors.Is(err, store.ErrNotFound) {
			f.t.Fatalf("the blob: %v", err)
		}
	})
}

func TestASweepTakesOnlyWhatWasAbandoned(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		data := noise(ChunkSize + 1)
		// The sweep writes while the upload waits for its sender, so it shows too that the upload blocks no writer.
		stalledFor := func(d time.Duration) io.Reader {
			return io.MultiReader(bytes.NewReader(data), pause(func() {
				f.now = f.now.Add(d)
				_, err := Sweep(f.t.Context(), f.Env)
				f.must(err)
			}))
		}
		f.must(f.put(plan, stalledFor(abandonedAfter-time.Second)))
		f.must(f.put(other, bytes.NewReader(data)))
		f.must(f.put(other, strings.NewReader("small")))
		if err := f.put(plan, stalledFor(abandonedAfter)); !errors.Is(err, store.ErrContentGone) {
			f.t.Fatalf("an upload that was swept away: %v", err)
		}
		f.wantChunks(2)
		f.wantContent(plan, data)
		f.wantContent(other, []byte("small"))
	})
}

func TestChunksSurviveARotationAndARestore(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		ctx, data := t.Context(), noise(ChunkSize+1)
		open(t, address, oldKey)
		f := open(t, address, oldKey, newKey)
		f.must(f.put(plan, bytes.NewReader(data)))
		_, err := f.Store.Rotate(ctx, newKey)
		f.must(err)

		var snapshot store.Snapshot
		var batches []store.Batch
		begin := func(s store.Snapshot) error {
			snapshot = s
			return nil
		}
		f.must(f.Store.Dump(ctx, begin, func(b store.Batch) error {
			batches = append(batches, b)
			return nil
		}))
		restored := filepath.Join(t.TempDir(), "restored.db")
		f.must(store.Load(ctx, restored, snapshot.Schema, f.now, func(yield func(store.Batch, error) bool) {
			for _, b := range batches {
				if !yield(b, nil) {
					return
				}
			}
		}))
		open(t, restored, newKey).wantContent(plan, data)
	})
}

func TestRetentionSeesOnlyArchives(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		code := Archive("org-1", "sha256:0")
		f.must(f.update(func(tx *store.Tx) error {
			_, err := tx.AddOrganization(store.Organization{ID: "org-1", Name: "org"})
			return errors.Join(err, tx.PutBlob(code, nil), tx.PutBlob(store.Blob{Owner: "org-1", Name: "other"}, nil))
		}))
		archives, err := usecase.View(f.t.Context(), f.Env, (*store.Tx).Archives)
		f.must(err)
		if len(archives) != 1 || archives[0].Blob != code {
			f.t.Fatalf("the archives are %v", archives)
		}
	})
}
