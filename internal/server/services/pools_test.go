package services_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/workspaces"
)

func poolNamed(name string) authz.Ref { return authz.Ref{Org: org, Name: name} }

// newPool makes a pool, and returns a worker of it.
func (w *world) newPool(name string, change protocol.PoolChange) access.Caller {
	w.t.Helper()
	change.Name = &name
	_, err := w.Pools.CreatePool(w.t.Context(), admin, org, change)
	must(w.t, err)
	token, err := w.Pools.CreatePoolToken(w.t.Context(), admin, poolNamed(name), protocol.PoolTokenRequest{})
	must(w.t, err)
	caller, err := w.Tokens.Authenticate(w.t.Context(), token.Token)
	must(w.t, err)
	return caller
}

func (w *world) editPool(name string, change protocol.PoolChange) {
	w.t.Helper()
	_, err := w.Pools.UpdatePool(w.t.Context(), admin, poolNamed(name), change)
	must(w.t, err)
	w.pass(time.Millisecond)
}

// claimAs requires that the default pool has no job, and that the worker's next is of the kind.
func (w *world) claimAs(c access.Caller, kind protocol.JobKind) *job {
	w.t.Helper()
	w.wantNoJob()
	claimed, err := w.Dispatch.Claim(w.t.Context(), c, protocol.ClaimRequest{
		Protocol: protocol.WorkerProtocol,
		Worker:   "pooled",
		Version:  "v1",
		Slots:    2,
		Checks:   true,
	})
	must(w.t, err)
	if claimed == nil || claimed.Kind != kind {
		w.t.Fatalf("the pool's next job is %+v, want a %s", claimed, kind)
	}
	return w.hold(claimed)
}

var openPool = protocol.PoolChange{AllWorkspaces: new(true)}

func TestPoolGetsItsOwnJobsAndNoOthers(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		prod, spec := w.newPool("prod", openPool), synced("1m")
		w.declare("plain", module("a"))
		claimed, err := w.Dispatch.Claim(t.Context(), prod, protocol.ClaimRequest{
			Protocol: protocol.WorkerProtocol,
			Worker:   "pooled",
			Checks:   true,
		})
		must(t, err)
		equal(t, "the default pool's job, as claimed by another", claimed, nil)
		w.take(protocol.JobPlan, "plain").finish(planned(created))
		w.take(protocol.JobApply, "plain").apply()

		spec.Pool = "prod"
		w.declare("app", spec)
		w.claimAs(prod, protocol.JobPlan).start().finish(planned(created))
		w.claimAs(prod, protocol.JobApply).start().apply()
		w.passUntil(w.status("app").Sync.Next)
		check := w.claimAs(prod, protocol.JobPlan).start()
		must(t, w.Dispatch.Upload(t.Context(), check.lease, protocol.Trace, bytes.NewReader([]byte("trace"))))
		check.finish(planned())
		w.passUntil(w.status("app").Sync.Next)
		w.pass(5 * time.Second)
		w.claimAs(prod, protocol.JobReplay).finish(succeeded)
		refused(t, "deleting a pool in use", w.Pools.DeletePool(t.Context(), admin, poolNamed("prod")), fault.Conflict)
	})
}

func TestPoolFetchesItsOwnSources(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		prod := w.newPool("prod", openPool)
		w.declare("app", workspace.Spec{Source: "git::https://git.example/a.git", Pool: "prod"})
		must(t, w.Dispatch.QueueFetches(t.Context()))
		equal(t, "the reason", w.status("app").Reason, "NoWorker")
		fetch := w.claimAs(prod, protocol.JobFetch)
		// The same source is fetched apart for each pool, whose identities may differ.
		w.declare("plain", workspace.Spec{Source: "git::https://git.example/a.git"})
		must(t, w.Dispatch.QueueFetches(t.Context()))
		other, err := w.tryClaim(true)
		must(t, err)
		equal(t, "whether the default pool has a fetch of its own", other != nil && other.Kind == protocol.JobFetch, true)
		fetch.finish(run.Result{Outcome: run.Abandoned})
		w.claimAs(prod, protocol.JobFetch)
	})
}

func TestPoolAdmitsOnlyWhomItLists(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{Module: "#", Pool: "prod"})
		equal(t, "the reason", w.wantPhase("app", workspace.Waiting).Reason, "MissingPool")
		prod := w.newPool("prod", protocol.PoolChange{})
		w.pass(time.Millisecond)
		equal(t, "the reason", w.wantPhase("app", workspace.Waiting).Reason, "PoolRefused")

		w.editPool("prod", protocol.PoolChange{Workspaces: &[]string{"app"}})
		w.claimAs(prod, protocol.JobPlan).start().finish(planned(created))
		apply := w.claimAs(prod, protocol.JobApply)
		w.editPool("prod", protocol.PoolChange{Excluded: &[]string{"app"}})
		refused(t, "starting an apply that has lost its place", w.Dispatch.Start(t.Context(), apply.lease), fault.LeaseLost)

		w.editPool("prod", protocol.PoolChange{Excluded: &[]string{}})
		w.claimAs(prod, protocol.JobPlan).start().finish(planned(created))
		w.claimAs(prod, protocol.JobApply).start().apply()
		// A destroy falls back on old credentials, but never on an old pool.
		w.editPool("prod", protocol.PoolChange{Workspaces: &[]string{}})
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{})
		must(t, err)
		equal(t, "the reason", w.wantPhase("app", workspace.Deleting).Reason, "PoolRefused")
		w.wantNoJob()
	})
}

func TestAgentPoolSettingOutdatesAWaitingPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		prod, closed := w.newPool("prod", openPool), w.newPool("closed", protocol.PoolChange{})
		w.declare("app", workspace.Spec{})
		id := w.upload("app", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		set := func(mode workspace.Execution, poolID string) error {
			_, err := w.Workspaces.UpdateWorkspace(
				t.Context(), admin, ref("app"), workspaces.SettingsChange{Execution: mode, PoolID: poolID},
			)
			return err
		}
		refused(t, "a pool that does not admit it", set(workspace.AgentExecution, closed.Pool), fault.Invalid)
		refused(t, "agent mode with no pool", set(workspace.AgentExecution, ""), fault.Invalid)
		refused(t, "remote mode with a pool", set(workspace.RemoteExecution, prod.Pool), fault.Invalid)
		must(t, set(workspace.AgentExecution, prod.Pool))
		equal(t, "the plan from the other pool", w.run(id).Status, run.Discarded)
		w.upload("app", lifecycle.RunRequest{})
		w.claimAs(prod, protocol.JobPlan)
	})
}

func TestWorkersAreListedAndMissed(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		prod := w.newPool("prod", openPool)
		listed := func() string {
			workers, err := w.Pools.Workers(t.Context(), admin, org)
			must(t, err)
			last := workers[len(workers)-1]
			return fmt.Sprintf("%s %s %s %d/%d %t", last.Name, last.Pool, last.Version, last.Busy, last.Slots, last.Live)
		}
		missed := func() bool { return strings.Contains(w.status("app").Message, "Pool prod has no live worker") }
		w.declare("app", workspace.Spec{Module: "#", Pool: "prod"})
		equal(t, "whether workers are missed before any came", missed(), true)
		plan := w.claimAs(prod, protocol.JobPlan).start()
		for range 6 {
			w.pass(leaseTime / 2)
			plan.heartbeat()
		}
		equal(t, "a worker that only renews", listed(), "pooled prod v1 1/2 true")
		plan.finish(planned(created))
		equal(t, "a worker that asks for no more", listed(), "pooled prod v1 0/2 false")
		equal(t, "whether workers are missed now", missed(), true)
		why, err := w.Workspaces.WhyCheckWaits(t.Context(), admin, ref("app"))
		must(t, err)
		equal(t, "whether a check would be told so", strings.HasPrefix(why, "Pool prod has no live worker"), true)
		health, err := w.Operations.Health(t.Context(), admin)
		must(t, err)
		equal(t, "the queues", fmt.Sprint(health.Pools[0].Pool.Queued, health.Pools[1].Pool.Queued), "0 1")

		must(t, w.Pools.RevokePoolToken(t.Context(), admin, poolNamed("prod"), prod.TokenID))
		_, err = w.Dispatch.Claim(t.Context(), prod, protocol.ClaimRequest{
			Protocol: protocol.WorkerProtocol,
			Worker:   "pooled",
		})
		refused(t, "a claim that was let in before its token was revoked", err, fault.Unauthenticated)
	})
}

func TestJobThatCannotBeDescribedFailsAlone(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("broken", module("a"))
		w.pass(time.Second)
		w.declare("sound", module("b"))
		id := w.status("broken").Run.ID
		must(t, w.store.Update(t.Context(), func(tx *store.Tx) error {
			return tx.DeleteBlob(store.Blob{Owner: id, Name: "inputs"})
		}))
		w.claim(protocol.JobPlan, "sound")
		equal(t, "the broken run", w.run(id).Status, run.Errored)
		w.passUntil(w.status("broken").RetryAt)
		w.claim(protocol.JobPlan, "broken")
	})
}
