package control_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// takeFetch queues the sources that are due, and starts the one fetch.
func (w *world) takeFetch() *job {
	w.t.Helper()
	must(w.t, w.QueueFetches(w.t.Context()))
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
	var packed bytes.Buffer
	must(j.w.t, archive.PackFiles(&packed, map[string][]byte{"main.tf": nil, "lambda.zip": []byte(lambda)}))
	must(j.w.t, j.w.Upload(j.w.t.Context(), j.lease, protocol.Configuration, packed.Bytes()))
	j.finish(run.Result{Outcome: run.Succeeded, Revision: revision})
	j.w.pass(0)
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
		must(t, w.QueueFetches(t.Context()))
		w.wantNoJob()

		w.act("app", protocol.Retry)
		fetch = w.takeFetch()
		equal(t, "the known revision", fetch.Fetch.Known, "")
		fetch.deliver(commit, "the file itself")
		second := w.take(protocol.JobPlan, "app")
		equal(t, "whether the plan has the old archive", second.Run.Inputs.Archive == first.Run.Inputs.Archive, false)
	})
}
