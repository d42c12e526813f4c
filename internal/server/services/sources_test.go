package services_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// takeFetch queues the sources that are due, and starts the one fetch.
func (w *world) takeFetch() *job {
	w.t.Helper()
	must(w.t, w.Dispatch.QueueFetches(w.t.Context()))
	j, err := w.tryClaim(true)
	must(w.t, err)
	if j == nil || j.Fetch == nil {
		w.t.Fatal("the next job is no fetch")
	}
	return j.start()
}

// deliver ends a fetch that found a module with the given lambda.zip.
func (j *job) deliver(revision, lambda string) {
	j.w.t.Helper()
	j.deliverFiles(revision, map[string]string{"main.tf": "", "lambda.zip": lambda})
}

func packFiles(t *testing.T, files map[string]string) (data []byte, digest string) {
	t.Helper()
	contents := map[string][]byte{}
	for name, text := range files {
		contents[name] = []byte(text)
	}
	var packed bytes.Buffer
	must(t, archive.PackFiles(&packed, contents))
	return packed.Bytes(), archive.Digest(packed.Bytes())
}

// deliverFiles ends a fetch that found these files.
func (j *job) deliverFiles(revision string, files map[string]string) {
	j.w.t.Helper()
	j.deliverTree(revision, treeOfFiles(j.w.t, files))
}

func TestSourceStoredWithLFSPointersIsFetchedAgainOnlyOnRequest(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		commit := strings.Repeat("a1", 20)
		w.declare("app", workspace.Spec{Source: "git::https://git.example/a.git?ref=" + commit})
		fetch := w.takeFetch()
		var sourceID string
		must(t, w.store.Update(t.Context(), func(tx *store.Tx) error {
			held, err := tx.Job(fetch.ID)
			if err == nil {
				sourceID = held.SubjectID
			}
			return err
		}))
		fetch.deliver(commit, "version https://git-lfs.github.com/spec/v1\noid sha256:"+strings.Repeat("0a", 32)+"\nsize 7\n")
		first := w.take(protocol.JobPlan, "app")
		first.finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "lambda.zip is a git LFS pointer"})
		// This is how the first release left it.
		must(t, w.store.Update(t.Context(), func(tx *store.Tx) error {
			src, err := tx.Source(sourceID)
			if err != nil {
				return err
			}
			src.LFSChecked = false
			return tx.SaveSource(src)
		}))
		w.pass(time.Hour)
		must(t, w.Dispatch.QueueFetches(t.Context()))
		w.wantNoJob()

		w.act("app", protocol.Retry)
		fetch = w.takeFetch()
		equal(t, "the known revision", fetch.Fetch.Known, "")
		fetch.deliver(commit, "the file itself")
		second := w.take(protocol.JobPlan, "app")
		equal(t, "whether the plan has the old archive", second.Run.Inputs.Archive == first.Run.Inputs.Archive, false)
	})
}

// backedUpSources counts the sources that a backup would hold.
func (w *world) backedUpSources() (n int) {
	w.t.Helper()
	count := func(b store.Batch) error {
		if b.Table == "sources" {
			n += len(b.Rows)
		}
		return nil
	}
	must(w.t, w.store.Dump(w.t.Context(), func(store.Snapshot) error { return nil }, count))
	return n
}

func TestAPinnedSourcesCredentialsGoWithItsLastUse(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		first, second := strings.Repeat("1", 40), strings.Repeat("2", 40)
		declare := func(name, commit string) {
			w.declare(name, workspace.Spec{Source: "git::https://git.example/a.git?ref=" + commit, SourceSecret: "git"})
		}
		remove := func(kind protocol.Kind, name string, req protocol.DeleteRequest) {
			_, err := w.Documents.Delete(ctx, admin, org, kind, name, req)
			must(t, err)
			w.pass(0)
		}
		runs := func(name string) {
			w.take(protocol.JobPlan, name).finish(planned(created))
			w.take(protocol.JobApply, name).apply()
		}
		setPassword := func(password string) {
			w.putSecret("git", map[string]string{"password": password})
			w.pass(0)
		}
		orphan := protocol.DeleteRequest{Orphan: true}

		setPassword("one")
		declare("a", first)
		w.takeFetch().deliver(first, "zip")
		runs("a")
		declare("b", first)
		runs("b")
		remove(protocol.KindWorkspace, "a", orphan)
		w.pass(time.Hour)
		must(t, w.Dispatch.QueueFetches(ctx))
		w.wantNoJob()
		equal(t, "the sources while one workspace is left", w.backedUpSources(), 1)

		declare("b", second)
		equal(t, "the sources after a change of commit", w.backedUpSources(), 1)
		w.takeFetch().deliver(second, "zip")
		runs("b")
		setPassword("two")
		equal(t, "the sources after a change of password", w.backedUpSources(), 1)
		w.takeFetch().deliver(second, "zip")
		remove(protocol.KindSecret, "git", protocol.DeleteRequest{DespiteUse: true})
		equal(t, "the sources without the Secret", w.backedUpSources(), 0)

		setPassword("three")
		w.takeFetch().deliver(second, "zip")
		w.wantPhase("b", workspace.Ready)
		remove(protocol.KindWorkspace, "b", orphan)
		equal(t, "the sources without a workspace", w.backedUpSources(), 0)

		declare("c", first)
		running := w.takeFetch()
		remove(protocol.KindWorkspace, "c", orphan)
		err := w.Dispatch.Finish(ctx, running.lease, run.Result{Outcome: run.Failed})
		refused(t, "the end of a fetch that nobody wants", err, fault.LeaseLost)
		equal(t, "the sources after it", w.backedUpSources(), 0)
	})
}
