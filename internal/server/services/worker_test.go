package services_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/dispatch"
)

// job is a claimed job, whose worker the test plays.
type job struct {
	*protocol.Job
	w     *world
	lease dispatch.Lease
}

// tryClaim returns nil if there is no job.
func (w *world) tryClaim(checks bool) (*job, error) {
	claimed, err := w.Dispatch.Claim(w.t.Context(), worker, protocol.ClaimRequest{
		Protocol: protocol.WorkerProtocol,
		Worker:   "w1",
		Checks:   checks,
	})
	if claimed == nil || err != nil {
		return nil, err
	}
	return w.hold(claimed), nil
}

func (w *world) hold(claimed *protocol.Job) *job {
	return &job{Job: claimed, w: w, lease: dispatch.Lease{Caller: worker, JobID: claimed.ID, Secret: claimed.Lease}}
}

// claim requires that the next job is of the kind, for the workspace.
func (w *world) claim(kind protocol.JobKind, name string) *job {
	w.t.Helper()
	j, err := w.tryClaim(true)
	must(w.t, err)
	if j == nil {
		w.t.Fatalf("there is no job, want the %s of %s", kind, name)
	}
	equal(w.t, "the next job", string(j.Kind)+" of "+j.workspace(), string(kind)+" of "+name)
	return j
}

func (j *job) workspace() string {
	if j.Replay != nil {
		return j.Replay.WorkspaceName
	}
	return j.Run.WorkspaceName
}

// take claims a job and starts it.
func (w *world) take(kind protocol.JobKind, name string) *job {
	w.t.Helper()
	return w.claim(kind, name).start()
}

// takeCheck is take for a scheduled check.
func (w *world) takeCheck(name string) *job {
	w.t.Helper()
	j := w.take(protocol.JobPlan, name)
	equal(w.t, "whether the job is a scheduled check", j.Check && j.Run.VerdictOnly, true)
	return j
}

func (w *world) wantNoJob() {
	w.t.Helper()
	j, err := w.tryClaim(true)
	must(w.t, err)
	if j != nil {
		w.t.Fatalf("there is a job, the %s of %s", j.Kind, j.workspace())
	}
}

// claimAll has four workers on each server claim at once, until none gets anything.
func claimAll(servers ...*world) []*job {
	var (
		mu      sync.Mutex
		jobs    []*job
		workers sync.WaitGroup
	)
	for i := range 4 * len(servers) {
		w := servers[i%len(servers)]
		workers.Go(func() {
			for {
				j, err := w.tryClaim(true)
				if err != nil {
					w.t.Error(err)
				}
				if j == nil {
					return
				}
				mu.Lock()
				jobs = append(jobs, j)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return jobs
}

func (j *job) start() *job {
	j.w.t.Helper()
	must(j.w.t, j.w.Dispatch.Start(j.w.t.Context(), j.lease))
	return j
}

func (j *job) finish(res run.Result) {
	j.w.t.Helper()
	must(j.w.t, j.w.Dispatch.Finish(j.w.t.Context(), j.lease, res))
}

func (j *job) heartbeat() protocol.Orders {
	j.w.t.Helper()
	orders, err := j.w.Dispatch.Heartbeat(j.w.t.Context(), j.lease, protocol.Orders{})
	must(j.w.t, err)
	return orders
}

func (j *job) save(state []byte) {
	j.w.t.Helper()
	must(j.w.t, j.w.Dispatch.Upload(j.w.t.Context(), j.lease, protocol.State, bytes.NewReader(state)))
}

// apply ends a started apply well.
func (j *job) apply() {
	j.w.t.Helper()
	j.save(stateFile(j.w.status(j.Run.WorkspaceName).State.Serial+1, j.Run.RunID))
	j.finish(succeeded)
}

var (
	succeeded = run.Result{Outcome: run.Succeeded}
	created   = run.Change{Address: "x.a", Action: run.Create}
)

func planned(changes ...run.Change) run.Result {
	return run.Result{
		Outcome: run.Succeeded,
		Plan:    &run.Plan{HasChanges: len(changes) > 0, Counts: run.Counts{Add: len(changes)}, Changes: changes},
	}
}

func quoted(text string) json.RawMessage {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return encoded
}

// stateFile returns a state with the resource x.a and the output "out".
func stateFile(serial int64, out string) []byte {
	return fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":"l","outputs":{"out":{"value":%s,"type":"string"}},`+
		`"resources":[{"mode":"managed","type":"x","name":"a","instances":[{}]}]}`, serial, quoted(out))
}
