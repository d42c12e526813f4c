package services_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

var (
	stockCLI    = engine.Choice{Binary: engine.Tofu, Version: "1.11.5"}
	interrupted = run.Result{Outcome: run.Interrupted}
)

// team makes a project, and a workspace in it, with the name. It returns a caller who may plan there.
func (w *world) team(name string) access.Caller {
	w.t.Helper()
	c := w.teamCaller(name, access.LevelPlan, name)
	w.declare(name, workspace.Spec{Project: name})
	return c
}

func (w *world) speculate(name string, n int) (ids []string) {
	w.t.Helper()
	for range n {
		w.elapsed.Add(int64(time.Millisecond))
		ids = append(ids, w.upload(name, lifecycle.RunRequest{PlanOnly: true}))
	}
	return ids
}

// offer asks for a job as a worker does that has some of its slots free, and starts it. It may return nil.
func (w *world) offer(name string, free, slots int) *job {
	w.t.Helper()
	claimed, err := w.Dispatch.Claim(w.t.Context(), worker, protocol.ClaimRequest{
		Protocol: protocol.WorkerProtocol, Worker: name, Slots: slots, Checks: slots == 1 || free > 1,
	})
	must(w.t, err)
	if claimed == nil {
		return nil
	}
	return w.hold(claimed).start()
}

func (j *job) owner() string {
	if j == nil {
		return "nobody"
	}
	return j.workspace()
}

func (w *world) whyQueued(id string) string {
	w.t.Helper()
	why, err := w.Runs.WhyQueued(w.t.Context(), admin, id)
	must(w.t, err)
	equal(w.t, "what the run itself waits for", w.run(id).WaitsFor, why)
	return why
}

// reclaimAfter lets time pass on a server that has been listening all along.
func (w *world) reclaimAfter(d time.Duration) {
	w.t.Helper()
	w.pass(d)
	w.reclaimSlots(epoch)
}

func TestHungPlansLeaveASlotToOthers(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.team("a")
		w.team("b")
		w.team("c")
		hung := w.speculate("a", 5)
		var running []*job
		for free := 4; free > 1; free-- {
			running = append(running, w.offer("w", free, 4))
			equal(t, "the run that gets a slot", running[4-free].Run.RunID, hung[4-free])
		}
		equal(t, "who gets the last slot", w.offer("w", 1, 4).owner(), "nobody")
		equal(t, "whether the run says why", strings.Contains(w.whyQueued(hung[3]), "last free slot"), true)

		w.speculate("b", 2)
		equal(t, "who gets it now", w.offer("w", 1, 4).owner(), "b")
		waiting := w.speculate("c", 1)[0]
		equal(t, "whether that run says why", strings.Contains(w.whyQueued(waiting), "No worker"), true)
		w.reclaimAfter(2 * time.Minute)
		w.reclaimAfter(time.Second)
		var stopped []*job
		for _, j := range running {
			if j.heartbeat().Kill {
				stopped = append(stopped, j)
			}
		}
		equal(t, "the plans that give way", len(stopped), 1)
		stopped[0].finish(interrupted)
		equal(t, "the status of that plan", w.run(stopped[0].Run.RunID).Status, run.PlanQueued)
		equal(t, "who gets its slot", w.offer("w", 1, 4).owner(), "c")
	})
}

func TestProjectsTakeTurnsAtAnOnlySlot(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.team("a")
		w.team("b")
		w.speculate("a", 3)
		w.speculate("b", 2)
		var order string
		for range 5 {
			w.pass(time.Second)
			j := w.offer("w", 1, 1)
			order += j.owner()
			j.finish(planned())
		}
		equal(t, "the order", order, "ababa")
	})
}

func TestWorkersOfOneSlotKeepOneBetweenThem(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.team("a")
		names, servers := []string{"w1", "w2", "w3", "w4"}, []*world{w, w.another()}
		for _, name := range names {
			w.offer(name, 1, 1)
		}
		w.speculate("a", 4)
		got := make([]string, len(names))
		var workers sync.WaitGroup
		for i, name := range names {
			workers.Go(func() { got[i] = servers[i%2].offer(name, 1, 1).owner() })
		}
		workers.Wait()
		equal(t, "the slots that stay free", strings.Count(strings.Join(got, " "), "nobody"), 1)
	})
}

func TestOnlyAPlanWhoseCLIHasGoneIsEnded(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.team("a")
		fromCLI := lifecycle.RunRequest{PlanOnly: true, Client: stockCLI}
		running := w.upload("a", fromCLI)
		j := w.take(protocol.JobPlan, "a")
		queued, followed := w.upload("a", fromCLI), w.upload("a", fromCLI)
		watched := w.upload("a", fromCLI)
		spared := []string{
			followed,
			watched,
			w.upload("a", lifecycle.RunRequest{PlanOnly: true}),
			w.upload("a", lifecycle.RunRequest{SavePlan: true, Client: stockCLI}),
		}
		w.reclaimAfter(run.PlanSilence - time.Second)
		equal(t, "the plan within its time", w.run(queued).Status, run.PlanQueued)
		_, err := w.another().Runs.RunLog(t.Context(), admin, followed, run.PlanPhase, 0, false)
		must(t, err)
		// This is what the run's page reads.
		_, err = w.Runs.LogExcerpt(t.Context(), admin, watched, run.PlanPhase, 0, 10)
		must(t, err)

		w.reclaimAfter(time.Second)
		equal(t, "the queued plan", w.run(queued).Status, run.Canceled)
		equal(t, "the orders", j.heartbeat(), protocol.Orders{Interrupt: true})
		w.pass(run.KillAfter)
		equal(t, "the orders if it does not stop", j.heartbeat(), protocol.Orders{Interrupt: true, Kill: true})
		j.finish(interrupted)
		equal(t, "whether it says why", strings.Contains(w.run(running).Message, "has gone"), true)

		back := w.Now()
		w.pass(run.OutageSilence - time.Second)
		w.reclaimSlots(back)
		for _, id := range spared {
			equal(t, "a plan that should go on", w.run(id).Status, run.PlanQueued)
		}
		w.pass(time.Second)
		w.reclaimSlots(back)
		equal(t, "the plan whose CLI never came back", w.run(followed).Status, run.Canceled)
	})
}

func TestADeadCLIsPlanIsDiscardedOnlyWhenItBlocksAnother(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.team("a")
		dead := w.upload("a", lifecycle.RunRequest{Client: stockCLI})
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.speculate("a", 1)
		w.reclaimAfter(24 * time.Hour)
		equal(t, "the plan that is in nobody's way", w.run(dead).Status, run.Planned)

		approved := w.upload("a", lifecycle.RunRequest{Client: stockCLI, AutoApply: new(true)})
		w.reclaimAfter(time.Second)
		equal(t, "the plan that is in the way", w.run(dead).Status, run.Discarded)
		w.upload("a", lifecycle.RunRequest{})
		w.reclaimAfter(time.Hour)
		equal(t, "the run that needs no confirmation", w.run(approved).Status, run.PlanQueued)
	})
}

func TestPeopleMayStopTheirOwnPlans(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		token, other := w.team("a"), w.teamCaller("others", access.LevelPlan, "a")
		member := token
		member.Kind, member.ID, member.Name = access.KindUser, "user-bo", "bo"
		w.upload("a", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "a").finish(planned())
		start := func(c access.Caller, req lifecycle.RunRequest) (string, *job) {
			r, err := w.Runs.CreateRun(ctx, c, ref("a"), req)
			must(t, err)
			return r.ID, w.take(protocol.JobPlan, "a")
		}

		id, j := start(token, lifecycle.RunRequest{PlanOnly: true})
		refused(t, "another team's cancel", w.Runs.ActOnRun(ctx, other, id, protocol.Cancel), fault.Forbidden)
		demoted := token
		demoted.Levels = map[string]access.Level{j.Run.WorkspaceID: access.LevelRead}
		refused(t, "a cancel without the right", w.Runs.ActOnRun(ctx, demoted, id, protocol.Cancel), fault.Forbidden)
		must(t, w.Runs.ActOnRun(ctx, token, id, protocol.Cancel))
		must(t, w.Runs.ActOnRun(ctx, member, id, protocol.ForceCancel))
		equal(t, "the orders", j.heartbeat(), protocol.Orders{Interrupt: true, Kill: true})

		id, j = start(member, lifecycle.RunRequest{SavePlan: true})
		j.finish(planned(created))
		refused(t, "approving one's own", w.Runs.ActOnRun(ctx, member, id, protocol.Approve), fault.Forbidden)
		refused(t, "discarding a member's", w.Runs.ActOnRun(ctx, token, id, protocol.Discard), fault.Forbidden)
		must(t, w.Runs.ActOnRun(ctx, member, id, protocol.Discard))

		id, j = start(member, lifecycle.RunRequest{SavePlan: true})
		j.finish(planned(created))
		must(t, w.Runs.ActOnRun(ctx, admin, id, protocol.Approve))
		refused(t, "canceling its apply", w.Runs.ActOnRun(ctx, member, id, protocol.Cancel), fault.Forbidden)
	})
}
