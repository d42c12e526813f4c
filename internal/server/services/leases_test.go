package services_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

// wantVoid requires that nothing more can be done with the job's lease.
func (j *job) wantVoid() {
	w, ctx := j.w, j.w.t.Context()
	w.t.Helper()
	_, heartbeat := w.Dispatch.Heartbeat(ctx, j.lease, protocol.Orders{})
	_, download := w.Dispatch.Download(ctx, j.lease, protocol.State)
	_, getObjects := j.getObjects(protocol.Configuration, j.Trees[protocol.Configuration])
	_, lacking := w.Dispatch.Lacking(ctx, j.lease, protocol.Objects{})
	for what, err := range map[string]error{
		"Start":      w.Dispatch.Start(ctx, j.lease),
		"Heartbeat":  heartbeat,
		"Download":   download,
		"GetObjects": getObjects,
		"Lacking":    lacking,
		"PutTree":    w.Dispatch.PutTree(ctx, j.lease, protocol.Modules, bytes.NewReader(nil)),
		"AppendLog":  w.Dispatch.AppendLog(ctx, j.lease, 0, []byte("late")),
		"Upload":     w.Dispatch.Upload(ctx, j.lease, protocol.State, bytes.NewReader(stateFile(99, "late"))),
		"Finish":     w.Dispatch.Finish(ctx, j.lease, planned()),
	} {
		refused(w.t, what+" on a void lease", err, fault.LeaseLost)
	}
}

// plan declares a workspace and plans it, which queues its apply.
func (w *world) plan(name string, spec workspace.Spec) {
	w.t.Helper()
	w.declare(name, spec)
	w.take(protocol.JobPlan, name).finish(planned(created))
}

// lose returns a started apply whose lease has run out.
func (w *world) lose(name string) *job {
	w.t.Helper()
	w.plan(name, module(name))
	apply := w.take(protocol.JobApply, name)
	w.silence(leaseTime)
	w.wantPhase(name, workspace.Held)
	return apply
}

func TestLapsedPlanIsRequeued(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", module("a"))
		first := w.take(protocol.JobPlan, "a")
		for range 3 {
			w.silence(leaseTime - time.Millisecond)
			w.wantNoJob()
			first.heartbeat()
		}
		w.silence(leaseTime)
		second := w.take(protocol.JobPlan, "a")
		equal(t, "the run", second.Run.RunID, first.Run.RunID)
		first.wantVoid()
		second.finish(planned(created))
		w.take(protocol.JobApply, "a").apply()
		w.wantPhase("a", workspace.Ready)
	})
}

func TestPlanThatKeepsLosingItsWorkerFails(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", module("a"))
		for range 5 {
			w.take(protocol.JobPlan, "a")
			w.silence(leaseTime)
		}
		w.wantNoJob()
		equal(t, "the run's message", w.wantPhase("a", workspace.Failed).Run.Message, "The plan lost its worker 5 times.")
	})
}

func TestUnstartedApplyIsRequeued(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.plan("a", module("a"))
		first := w.claim(protocol.JobApply, "a")
		w.silence(leaseTime)
		w.wantPhase("a", workspace.Reconciling)
		second := w.claim(protocol.JobApply, "a")
		first.wantVoid()
		second.start().apply()
		equal(t, "the run", w.wantPhase("a", workspace.Ready).Run.ID, first.Run.RunID)
	})
}

func TestStartedApplyHoldsAndIsNeverRequeued(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		apply := w.lose("a")
		w = w.restart()
		w.declare("a", module("edited"))
		w.silence(24 * time.Hour)
		_, err := w.Workspaces.Act(ctx, admin, ref("a"), protocol.Retry)
		refused(t, "a retry", err, fault.Conflict)
		_, err = w.Workspaces.Unlock(ctx, admin, ref("a"), true)
		refused(t, "a forced unlock", err, fault.Conflict)
		_, err = w.Documents.Delete(ctx, admin, org, protocol.KindWorkspace, "a", protocol.DeleteRequest{})
		must(t, err)
		w.silence(24 * time.Hour)
		w.wantNoJob()
		w.wantPhase("a", workspace.Held)

		recovery, err := w.States.Recovery(ctx, admin, ref("a"))
		must(t, err)
		equal(t, "the held run", recovery.RunID, apply.Run.RunID)
		equal(
			t, "the suspects", fmt.Sprint(recovery.Suspects),
			fmt.Sprint([]protocol.Suspect{{Address: "x.a", Action: run.Create}}),
		)
	})
}

func TestReturningWorkerLiftsTheHold(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		apply := w.lose("heartbeat")
		equal(t, "the orders", apply.heartbeat(), protocol.Orders{})
		w.wantPhase("heartbeat", workspace.Reconciling)
		w.silence(leaseTime)
		w.wantPhase("heartbeat", workspace.Held)
		apply.heartbeat()
		apply.apply()
		w.wantPhase("heartbeat", workspace.Ready)

		apply = w.lose("result")
		apply.save(stateFile(1, "made"))
		equal(t, "the serial", w.wantPhase("result", workspace.Held).State.Serial, 1)
		apply.finish(succeeded)
		equal(t, "the output", string(w.wantPhase("result", workspace.Ready).Outputs["out"]), `"made"`)

		w.lose("lost").finish(run.Result{Outcome: run.Lost, Message: "The engine was killed."})
		w.silence(time.Hour)
		w.wantPhase("lost", workspace.Held)
		w.wantNoJob()
	})
}

func TestStateAfterReleaseIsKeptButNotCurrent(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		lost := w.lose("a")
		_, err := w.Workspaces.Act(ctx, admin, ref("a"), protocol.Release)
		must(t, err)
		equal(t, "the lost run's status", w.run(lost.Run.RunID).Status, run.Errored)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		next := w.take(protocol.JobApply, "a")
		next.apply()

		equal(t, "the orders", lost.heartbeat(), protocol.Orders{Interrupt: true})
		late := stateFile(7, "late")
		lost.save(late)
		lost.finish(succeeded)
		status := w.wantPhase("a", workspace.Ready)
		equal(t, "the serial", status.State.Serial, 1)
		equal(t, "the output", string(status.Outputs["out"]), string(quoted(next.Run.RunID)))
		equal(t, "the lost run's status", w.run(lost.Run.RunID).Status, run.Errored)

		versions, err := w.States.ListStateVersions(ctx, admin, ref("a"), "")
		must(t, err)
		equal(t, "the number of versions", len(versions.Items), 2)
		kept := versions.Items[0]
		equal(t, "whether the late version is current", kept.Current, false)
		equal(t, "its note", kept.Note, "not current: it came after its run's hold was released")
		raw, err := w.States.PullState(ctx, admin, ref("a"), kept.ID)
		must(t, err)
		equal(t, "its content", string(raw), string(late))
	})
}

func TestStartRefusesAnOutdatedPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		wantSuperseded := func(apply *job, why string) *job {
			t.Helper()
			apply.wantVoid()
			if r := w.run(apply.Run.RunID); r.Status != run.Discarded || !strings.Contains(r.Message, why) {
				t.Fatalf("the run is %s (%s), want it discarded because %s", r.Status, r.Message, why)
			}
			return w.take(protocol.JobPlan, apply.Run.WorkspaceName)
		}
		spec := module("a")
		w.plan("generation", spec)
		apply := w.claim(protocol.JobApply, "generation")
		spec.Approval = workspace.ApproveManual
		w.declare("generation", spec)
		wantSuperseded(apply, "spec changed")

		// No loop turns here, so it is Start itself that must notice.
		setPassword := func(value string) {
			secret := protocol.Secret{
				Header: header(protocol.KindSecret, "db"),
				Spec:   workspace.Secret{Data: map[string]string{"password": value}},
			}
			must(t, w.tryApply(protocol.Documents{Secrets: []protocol.Secret{secret}}))
		}
		setPassword("old password")
		w.plan("inputs", workspace.Spec{
			Module:   "#",
			VarsFrom: map[string]workspace.Ref{"p": {Secret: "db", Key: "password"}},
		})
		apply = w.claim(protocol.JobApply, "inputs")
		setPassword("new password")
		refused(t, "Start", w.Dispatch.Start(t.Context(), apply.lease), fault.LeaseLost)
		in := wantSuperseded(apply, "inputs changed").Run.Inputs
		equal(t, "the new plan's secrets", fmt.Sprint(in.Secrets), "[new password]")
	})
}

func TestPlanIsAppliedOnlyToItsOwnState(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.declare("a", workspace.Spec{})
		var saved []string
		for range 2 {
			saved = append(saved, w.upload("a", lifecycle.RunRequest{SavePlan: true}))
			w.take(protocol.JobPlan, "a").finish(planned(created))
		}
		for _, id := range saved {
			must(t, w.Runs.ActOnRun(ctx, admin, id, protocol.Approve))
		}
		first := w.claim(protocol.JobApply, "a")
		raw := stateFile(1, "pushed")
		var announced state.Version
		announced.Describe(raw, state.Summary{Serial: 1, Lineage: "l"})
		_, err := w.States.CreateStateVersion(ctx, admin, ref("a"), announced, raw, false)
		refused(t, "a write between the claim and the start", err, fault.Conflict)

		first.start().apply()
		w.wantNoJob()
		stale := w.run(saved[1])
		equal(t, "the second plan's status", stale.Status, run.Errored)
		equal(t, "its message", stale.Message, "The plan is stale: the state changed after it was made. Plan again.")
	})
}

func TestEachJobIsClaimedOnce(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		const size = 40
		var docs protocol.Documents
		for i := range size {
			docs.Workspaces = append(docs.Workspaces, document(fmt.Sprint("ws", i), module("a")))
		}
		must(t, w.tryApply(docs))
		jobs, names := claimAll(w, w.another()), map[string]bool{}
		for _, j := range jobs {
			names[j.start().Run.WorkspaceName] = true
		}
		equal(t, "the number of claims", len(jobs), size)
		equal(t, "the number of workspaces claimed", len(names), size)
	})
}

func TestRepeatedRequestsChangeNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.declare("a", module("a"))
		plan := w.take(protocol.JobPlan, "a")
		write := func(offset int64, text string) func() error {
			return func() error { return w.Dispatch.AppendLog(ctx, plan.lease, offset, []byte(text)) }
		}
		together(t, write(0, "one "), write(0, "one "), write(0, "one two "))
		together(t, write(4, "two three "), write(0, "one "))
		refused(t, "an append after a gap", write(15, "gap")(), fault.Conflict)
		refused(t, "an append before the start", write(-1, "early")(), fault.Conflict)

		// A second try counts from zero, and goes after the first.
		w.silence(leaseTime)
		plan = w.take(protocol.JobPlan, "a").start()
		together(t, write(0, "again"), write(0, "again"))
		plan.finish(planned(created))
		log, err := w.Runs.RunLog(ctx, admin, plan.Run.RunID, run.PlanPhase, 0, false)
		must(t, err)
		equal(t, "the log", string(log.Data), "one two three again")
		equal(t, "whether it is done", log.Done, true)

		apply := w.take(protocol.JobApply, "a").start()
		apply.save(stateFile(1, "a"))
		apply.save(stateFile(1, "a"))
		apply.finish(succeeded)
		apply.wantVoid()
		versions, err := w.States.ListStateVersions(ctx, admin, ref("a"), "")
		must(t, err)
		equal(t, "the number of state versions", len(versions.Items), 1)
	})
}
