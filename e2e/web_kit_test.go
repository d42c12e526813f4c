package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/planjson"
)

// visit starts a browser, and signs it in with the link that the server has printed.
func (s *server) visit() *browser {
	s.t.Helper()
	s.process.awaitOutput("/login/link")
	return newBrowser(s.t, s.client.URL).open(
		regexp.MustCompile(`http\S+/login/link\S+`).FindString(s.process.all.String()),
	).shows("Fleet")
}

// watch opens a page, and returns a check that it has not been loaded again since.
func (b *browser) watch(address string) (unreloaded func()) {
	b.t.Helper()
	evaluate[bool](b.open(address), "window.watched = true")
	return func() {
		b.t.Helper()
		equal(b.t, "whether the page is still the same", evaluate[bool](b, "window.watched === true"), true)
	}
}

// phase waits until the graph shows a workspace in a phase.
func (b *browser) phase(name, word string) *browser {
	b.t.Helper()
	return b.showsIn("#node-"+name+" .node-state", word)
}

// standIn plays the only worker of the pool "edge", for what would cost an engine minutes, or a machine.
type standIn struct {
	t      *testing.T
	client *protocol.Client
}

func (s *server) newStandIn() standIn {
	s.t.Helper()
	_, err := s.client.CreatePool(s.t.Context(), protocol.PoolChange{Name: new("edge"), AllWorkspaces: new(true)})
	must(s.t, err)
	token, err := s.client.CreatePoolToken(s.t.Context(), "edge", protocol.PoolTokenRequest{})
	must(s.t, err)
	return standIn{s.t, &protocol.Client{URL: s.client.URL, Token: token.Token}}
}

// take claims the next job, and starts it.
func (w standIn) take() protocol.Lease {
	w.t.Helper()
	var job *protocol.Job
	eventually(w.t, "a job", func() bool {
		job, _ = w.client.Claim(w.t.Context(), protocol.ClaimRequest{Worker: "edge-1", Checks: true})
		return job != nil
	})
	must(w.t, w.client.Lease(job).Start(w.t.Context()))
	return w.client.Lease(job)
}

// write adds to a job's log at an offset, and returns the offset that follows.
func (w standIn) write(job protocol.Lease, offset int64, text string) int64 {
	w.t.Helper()
	for chunk := range slices.Chunk([]byte(text), protocol.MaxLogChunk) {
		must(w.t, job.AppendLog(w.t.Context(), offset, chunk))
		offset += int64(len(chunk))
	}
	return offset
}

// planned ends a plan that has these entries in the resource_changes of `show -json`.
func (w standIn) planned(job protocol.Lease, changes ...json.RawMessage) {
	w.t.Helper()
	listed, err := json.Marshal(changes)
	must(w.t, err)
	shown := fmt.Appendf(nil, `{"format_version": "1.2", "resource_changes": %s}`, listed)
	plan, err := planjson.Summarize(shown, nil)
	must(w.t, err)
	must(w.t, job.Upload(w.t.Context(), protocol.PlanJSON, shown))
	must(w.t, job.Finish(w.t.Context(), run.Result{Outcome: run.Succeeded, Plan: &plan}))
}

// resourceChange returns an entry of resource_changes. Its other arguments are JSON.
func resourceChange(address, actions, before, after string) json.RawMessage {
	return fmt.Appendf(nil, `{"address": %s, "mode": "managed", "change": {"actions": %s, "before": %s, "after": %s}}`,
		quote(address), actions, before, after)
}
