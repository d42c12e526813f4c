package services_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/retention"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

func treeOfFiles[Content string | []byte](t *testing.T, files map[string]Content) tree.Tree {
	t.Helper()
	code, err := tree.FromFiles(files)
	must(t, err)
	return code
}

func incompressible(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It cannot fail.
	return string(data)
}

// tryPutTree uploads a tree as a worker does, and returns how many bytes that took.
func (j *job) tryPutTree(name protocol.Artifact, code tree.Tree) (sent int, err error) {
	ctx := j.w.t.Context()
	return j.sendTree(name, code, func(offer protocol.Objects) (protocol.Objects, error) {
		return j.w.Dispatch.Lacking(ctx, j.lease, offer)
	})
}

func (j *job) sendTree(
	name protocol.Artifact, code tree.Tree, lacking func(protocol.Objects) (protocol.Objects, error),
) (sent int, err error) {
	write, err := protocol.PrepareTree(code, lacking)
	if err != nil {
		return 0, err
	}
	var stream bytes.Buffer
	must(j.w.t, write(&stream))
	return stream.Len(), j.w.Dispatch.PutTree(j.w.t.Context(), j.lease, name, &stream)
}

// deliverTree ends a fetch that found the tree, and returns how many bytes it sent.
func (j *job) deliverTree(revision string, code tree.Tree) int {
	j.w.t.Helper()
	sent, err := j.tryPutTree(protocol.Configuration, code)
	must(j.w.t, err)
	j.finish(run.Result{Outcome: run.Succeeded, Revision: revision})
	j.w.pass(0)
	return sent
}

func (j *job) getObjects(name protocol.Artifact, want ...tree.Digest) (tree.Memory, error) {
	write, err := j.w.Dispatch.GetObjects(j.w.t.Context(), j.lease, name, want)
	if err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	must(j.w.t, write(&stream))
	objects := tree.Memory{}
	_, err = protocol.ReadFrames(&stream, func(f protocol.Frame) (err error) {
		objects[f.Digest], err = io.ReadAll(f.Content)
		equal(j.w.t, "an object's digest", tree.Sum(objects[f.Digest]), f.Digest)
		return err
	})
	return objects, err
}

// downloadTree gets every object of one of the job's trees, a level at a time.
func (j *job) downloadTree(name protocol.Artifact) error {
	root, given := j.Trees[name]
	if !given {
		return fmt.Errorf("the job was given no %s", name)
	}
	for directories, files := []tree.Digest{root}, []tree.Digest(nil); len(directories)+len(files) > 0; {
		objects, err := j.getObjects(name, append(files, directories...)...)
		if err != nil {
			return err
		}
		level := directories
		directories, files = nil, nil
		for _, d := range level {
			listing, err := objects.Listing(d)
			must(j.w.t, err)
			for _, e := range listing {
				if e.Kind == tree.Directory {
					directories = append(directories, e.Digest)
				} else if e.Kind.IsFile() {
					files = append(files, e.Digest)
				}
			}
		}
	}
	return nil
}

func (w *world) number(query string) (n int) {
	w.t.Helper()
	w.sql(func(db *sql.DB) error { return db.QueryRow(query).Scan(&n) })
	return n
}

func (w *world) storedBytes() int {
	return w.number(`SELECT (SELECT COALESCE(SUM(length(data)), 0) FROM blobs) +
		(SELECT COALESCE(SUM(length(data)), 0) FROM blob_chunks)`)
}

func (w *world) storedObjects() int {
	return w.number(`SELECT COUNT(*) FROM blobs WHERE kind = 'object'`)
}

func (w *world) defaultOrgID() (id string) {
	w.sql(func(db *sql.DB) error {
		return db.QueryRow(`SELECT id FROM organizations WHERE name = $1`, org).Scan(&id)
	})
	return id
}

// sweepLater lets the marks of the last sweep ripen, and sweeps.
func (w *world) sweepLater(want int) {
	w.t.Helper()
	w.elapsed.Add(int64(day))
	deleted, err := trees.Sweep(w.t.Context(), w.Env)
	must(w.t, err)
	equal(w.t, "the objects swept", deleted, want)
}

func gitSpec(repository string) workspace.Spec {
	return workspace.Spec{Source: "git::https://git.example/" + repository + ".git"}
}

func TestACommitSendsAndStoresOnlyWhatItChanged(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.MaxUpload = 64 << 20
		files := map[string]string{"README.md": "one", "lambda.zip": incompressible(0, 3<<20), "empty": ""}
		for i := range 200 {
			files[fmt.Sprintf("roots/%d/main.tf", i)] = incompressible(byte(i+1), 135<<10)
		}
		w.declare("app", gitSpec("a"))
		w.takeFetch().deliverTree("one", treeOfFiles(t, files))
		plan := w.take(protocol.JobPlan, "app")
		must(t, plan.downloadTree(protocol.Configuration))
		plan.finish(planned())
		w.take(protocol.JobApply, "app").apply()
		before := w.storedBytes()

		files["README.md"] = "two"
		w.pass(time.Minute)
		sent := w.takeFetch().deliverTree("two", treeOfFiles(t, files))
		stored := w.storedBytes() - before
		t.Logf("after %d bytes, a commit to the README sent %d and stored %d", before, sent, stored)
		if before < 30e6 || sent > 1<<10 || stored > 4<<10 {
			t.Fatal("that is too much")
		}
		w.wantDamage()
	})
}

func TestAJobLearnsNothingOfTreesThatItWasNotGiven(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		secret := treeOfFiles(t, map[string]string{"keys/id": "hunter2"})
		keys, err := secret.Lookup("keys")
		must(t, err)
		key := tree.Sum([]byte("hunter2"))
		w.declare("bank", gitSpec("bank"))
		w.takeFetch().deliverTree("one", secret)
		w.take(protocol.JobPlan, "bank").finish(planned())
		w.take(protocol.JobApply, "bank").apply()
		equal(t, "the rows with a plain digest", w.number(fmt.Sprintf(
			`SELECT COUNT(*) FROM blobs WHERE name LIKE '%%%.16s%%' OR name LIKE '%%%.16s%%'`, key, secret.Root)), 0)

		// The shop's own tree has the bytes of the bank's listing, but as a file.
		listing, err := secret.List(keys)
		must(t, err)
		w.declare("shop", gitSpec("shop"))
		w.takeFetch().deliverTree("one", treeOfFiles(t, map[string]string{"copy": string(listing.Encode())}))
		plan := w.take(protocol.JobPlan, "shop")
		for _, d := range []tree.Digest{key, secret.Root, {}} {
			_, err := plan.getObjects(protocol.Configuration, d)
			refused(t, "a download by digest", err, fault.NotFound)
		}
		_, err = plan.getObjects(protocol.Modules, key)
		refused(t, "a download from a tree that was not given", err, fault.NotFound)
		offer := protocol.Objects{Listings: []tree.Digest{secret.Root, keys.Digest}, Files: []tree.Digest{key}}
		lacked, err := w.Dispatch.Lacking(t.Context(), plan.lease, offer)
		must(t, err)
		equal(t, "what the server admits to lack", fmt.Sprint(lacked), fmt.Sprint(offer))
		for sent := range 3 {
			_, err := plan.sendTree(protocol.Modules, secret, func(o protocol.Objects) (protocol.Objects, error) {
				return protocol.Objects{Listings: o.Listings[:min(sent, len(o.Listings))]}, nil
			})
			refused(t, "naming objects without sending them", err, fault.Invalid)
		}

		before := w.storedObjects()
		_, err = plan.tryPutTree(protocol.Modules, secret)
		must(t, err)
		equal(t, "the objects, once the same were sent again", w.storedObjects(), before)
		_, err = plan.tryPutTree(protocol.Configuration, secret)
		equal(t, "whether a plan may put code", err == nil, false)

		modules, err := usecase.View(t.Context(), w.Env, trees.Output(plan.Run.RunID, protocol.Modules).Get)
		must(t, err)
		refused(t, "asking for a worker's tree", w.Archives.Check(t.Context(), admin, org, modules), fault.NotFound)
		plan.finish(planned())
		_, err = plan.getObjects(protocol.Configuration, plan.Trees[protocol.Configuration])
		refused(t, "a download after the job's end", err, fault.LeaseLost)
	})
}

// repeating returns a tree in which each directory has the next one under several names of the given length.
func repeating(depth, names, length int) tree.Tree {
	objects, dir := tree.Memory{}, tree.Listing{}.Entry("")
	for range depth {
		var listing tree.Listing
		for i := range names {
			dir.Name = strings.Repeat(string(rune('a'+i)), length)
			listing = append(listing, dir)
		}
		dir = listing.Entry("")
		objects[dir.Digest] = listing.Encode()
	}
	return tree.Tree{Root: dir.Digest, Objects: objects}
}

func TestTreesKeepTheLimitsOfArchives(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", gitSpec("a"))
		fetch := w.takeFetch()
		one := tree.Sum([]byte("1"))
		crafted := func(entries ...tree.Entry) tree.Tree {
			listing := tree.Listing(entries)
			objects := tree.Memory{listing.Digest(): listing.Encode(), one: []byte("1"), {9}: []byte("1")}
			return tree.Tree{Root: listing.Digest(), Objects: objects}
		}
		file := tree.Entry{Name: "a", Kind: tree.File, Size: 1, Digest: one}
		for says, code := range map[string]tree.Tree{
			"limit of 200000 entries": repeating(40, 2, 1),
			"limit of 1 MiB":          treeOfFiles(t, map[string]string{"big": incompressible(1, 1<<20+1)}),
			"leads outside":           crafted(tree.Entry{Name: "a", Kind: tree.Link, Target: "../x"}),
			"wrong about the size":    crafted(file, tree.Entry{Name: "b", Kind: tree.File, Digest: one}),
			"has the digest":          crafted(tree.Entry{Name: "a", Kind: tree.File, Size: 1, Digest: tree.Digest{9}}),
		} {
			_, err := fetch.tryPutTree(protocol.Configuration, code)
			if fault.CodeOf(err) == "" || !strings.Contains(fault.Message(err), says) {
				t.Errorf("got %v, want a refusal that says %q", err, says)
			}
		}
		err := archive.CheckTree(repeating(5, 1, 255), archive.UnpackOptions{})
		refused(t, "a long path", err, fault.Invalid)
		file.Size = 3 << 30
		refused(t, "a large file", archive.CheckTree(crafted(file), archive.UnpackOptions{}), fault.TooLarge)
		equal(t, "the objects that refused trees left", w.storedObjects(), 0)
	})
}

func TestTheSweepDeletesOnlyWhatNoArchiveHas(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.Retention = usecase.Retention{Archives: day}
		w.declare("app", gitSpec("a"))
		for _, text := range []string{"one", "two"} {
			w.takeFetch().deliverTree(text, treeOfFiles(t, map[string]string{"main.tf": text, "shared/a.tf": "same"}))
			w.take(protocol.JobPlan, "app").finish(planned(created))
			w.take(protocol.JobApply, "app").apply()
			w.pass(time.Minute)
		}
		w.sweepLater(0)
		w.prunes(retention.Pruned{})
		w.sweepLater(0)
		w.prunes(retention.Pruned{Archives: 1})
		w.sweepLater(0)
		deleted, err := trees.Sweep(t.Context(), w.Env)
		must(t, err)
		equal(t, "the objects swept straight after they were marked", deleted, 0)
		w.sweepLater(2)
		equal(t, "the objects left", w.storedObjects(), 4)
		equal(t, "the marks left", w.number(`SELECT COUNT(*) FROM unused_objects`), 0)
		w.wantDamage()
	})
}

// splitLarge receives an upload whose one large file is stored before the upload is kept.
func (w *world) splitLarge(seed byte) *trees.Upload {
	w.t.Helper()
	var packed bytes.Buffer
	must(w.t, archive.PackFiles(&packed, map[string][]byte{"big": bytes.Repeat([]byte{seed}, blob.ChunkSize)}))
	upload, err := trees.Split(w.t.Context(), w.Env, w.defaultOrgID(), &packed)
	must(w.t, err)
	return upload
}

func TestASweepNeverRacesAnUpload(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		slow, abandoned := w.splitLarge(1), w.splitLarge(2)
		w.sweepLater(0)
		must(t, w.store.Update(t.Context(), slow.Keep))
		w.sweepLater(1)
		if err := w.store.Update(t.Context(), abandoned.Keep); err == nil || fault.CodeOf(err) != "" {
			t.Fatalf("keeping an upload that was swept gave %v, want an error that is worth another try", err)
		}
		equal(t, "the contents left", w.number(`SELECT COUNT(*) FROM blob_contents`), 1)

		// Two more servers sweep while uploads whose objects are due to go are kept. Each is whole, or is not kept.
		keep := []func() error{}
		for seed := range byte(8) {
			upload := w.splitLarge(10 + seed)
			keep = append(keep, func() error {
				if err := w.store.Update(t.Context(), upload.Keep); err != nil && !strings.Contains(err.Error(), "deleted") {
					return err
				}
				return nil
			})
		}
		w.sweepLater(0)
		w.elapsed.Add(int64(day))
		sweep := func(server *world) func() error {
			return func() error {
				_, err := trees.Sweep(t.Context(), server.Env)
				return err
			}
		}
		together(t, append(keep, sweep(w.another()), sweep(w.another()))...)
		w.wantDamage()
	})
}

func TestADamagedFileIsMendedByFetchingItAgain(t *testing.T) {
	for _, name := range []string{"shared/a.tf", "shared", "missing shared/a.tf", "missing shared"} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) {
				code := treeOfFiles(t, map[string]string{"main.tf": "#", "shared/a.tf": "a"})
				w.converge("other", module("sound"))
				w.declare("app", gitSpec("a"))
				w.takeFetch().deliverTree("one", code)
				plan := w.take(protocol.JobPlan, "app")

				path, missing := strings.CutPrefix(name, "missing ")
				e, err := code.Lookup(path)
				must(t, err)
				object := w.store.Object(w.defaultOrgID(), e.Digest)
				label := blob.Archive(object.Owner, plan.Run.Inputs.Archive).Label()
				if missing {
					must(t, w.store.Update(t.Context(), func(tx *store.Tx) error { return tx.DeleteBlob(object) }))
				} else {
					label = w.flip(seeded(), row{"blobs", "name = '" + object.Name + "'"})
				}
				refused(t, "the download", plan.downloadTree(protocol.Configuration), fault.Damaged)
				w.wantDamage(label)
				_, err = trees.Sweep(t.Context(), w.Env)
				equal(t, "whether the damage stops the sweep", err != nil, e.Kind == tree.Directory)

				w.mend(label, nil)
				fetch := w.takeFetch()
				equal(t, "the trees that the fetch may borrow from", len(fetch.Trees), 0)
				fetch.deliverTree("one", code)
				// The archive has its old name again, so the run that was under way goes on.
				must(t, plan.downloadTree(protocol.Configuration))
				plan.finish(planned())
				w.take(protocol.JobApply, "app").apply()
				w.wantNoJob()
				w.wantDamage()
			})
		})
	}
}

func (w *world) tarballOf(name string) []byte {
	w.t.Helper()
	orgID := w.defaultOrgID()
	find := func(tx *store.Tx) (trees.Archive, error) { return trees.Find(tx, orgID, name) }
	stored, err := usecase.View(w.t.Context(), w.Env, find)
	must(w.t, err)
	content, err := stored.Tarball(w.t.Context(), w.Env)
	must(w.t, err)
	data, err := io.ReadAll(content)
	must(w.t, err)
	equal(w.t, "the size of the tar.gz", content.Size(), int64(len(data)))
	return data
}

func TestPackedArchivesBecomeTreesUnderTheirNames(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		orgID := w.defaultOrgID()
		var packed [][]byte
		// The large one is in chunks, and is over this server's --max-upload.
		for _, size := range []int{10, 2 << 20} {
			code, err := tree.Build(fstest.MapFS{
				"app/lambda.zip": {Data: []byte(incompressible(1, size)), Mode: 0o664},
				"app/run.sh":     {Data: []byte("run"), Mode: 0o755},
				"empty":          {Mode: fs.ModeDir | 0o700},
				"link":           {Data: []byte("app"), Mode: fs.ModeSymlink},
			}, nil)
			must(t, err)
			var out bytes.Buffer
			must(t, archive.PackTree(&out, code))
			packed = append(packed, out.Bytes())
			b := store.Blob{Owner: orgID, Name: archive.Digest(out.Bytes()), Kind: store.PackedBlob}
			must(t, blob.Put(t.Context(), w.Env, bytes.NewReader(out.Bytes()), nil, func(upload *blob.Upload) error {
				return w.store.Update(t.Context(), func(tx *store.Tx) error { return upload.KeepAs(tx, b) })
			}))
		}
		w.wantDamage()
		other := w.another()
		together(t,
			func() error { return trees.Convert(t.Context(), w.Env) },
			func() error { return trees.Convert(t.Context(), other.Env) })
		for _, original := range packed {
			equal(t, "the files", archive.Digest(w.tarballOf(archive.Digest(original))), archive.Digest(original))
		}
		equal(t, "the archives left", w.number(`SELECT COUNT(*) FROM blobs WHERE kind = 'archive'`), 0)
		equal(t, "the chunks left", w.number(`SELECT COUNT(*) FROM blob_chunks`), 2)
		w.wantDamage()
	})
}

func TestAnArchiveThatCannotBeConvertedIsDamage(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		var logged bytes.Buffer
		w.Log = slog.New(slog.NewTextHandler(&logged, nil))
		junk := []byte("no tar.gz")
		b := store.Blob{Owner: w.defaultOrgID(), Name: archive.Digest(junk), Kind: store.PackedBlob}
		must(t, w.store.Update(t.Context(), func(tx *store.Tx) error { return tx.PutBlob(b, junk) }))
		must(t, trees.Convert(t.Context(), w.Env))
		equal(t, "whether the log names it", strings.Contains(logged.String(), b.Label()), true)
		w.wantDamage(b.Label())
		w.mend(b.Label(), nil)
		w.wantDamage()
	})
}

func TestASmallUploadIsDownloadedAsItCame(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		// Packing the files anew would drop the zeros that BSD tar adds.
		packed, _ := packFiles(t, map[string]string{"main.tf": "#"})
		packed = append(packed, 0, 0)
		digest := archive.Digest(packed)
		must(t, w.Archives.Put(t.Context(), admin, org, digest, bytes.NewReader(packed)))
		equal(t, "the download", archive.Digest(w.tarballOf(digest)), digest)
	})
}
