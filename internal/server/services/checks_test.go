package services_test

import (
	"fmt"
	"testing"
	"time"

	"furrow/internal/core/drift"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

// nextCheck moves the clock to a workspace's next check, and starts it.
func (w *world) nextCheck(name string) *job {
	w.t.Helper()
	w.passUntil(w.status(name).Sync.Next)
	return w.takeCheck(name)
}

func (w *world) fleet(prefix string, size int, spec workspace.Spec) {
	w.t.Helper()
	for i := range size {
		w.converge(fmt.Sprint(prefix, i), spec)
	}
}

func (w *world) limitChecks(profile string, limits workspace.CheckLimits) {
	w.t.Helper()
	doc := protocol.Profile{Header: header(protocol.KindProfile, profile), Spec: workspace.Profile{Checks: limits}}
	must(w.t, w.tryApply(protocol.Documents{Profiles: []protocol.Profile{doc}}))
}

func TestDueTimeSurvivesRestart(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := module("a")
		spec.Sync = &workspace.Sync{Enabled: new(true), Schedule: "30 12 * * *", Timezone: "Europe/Madrid"}
		w.converge("a", spec)
		due := epoch.Add(90 * time.Minute)
		equal(t, "the due time", w.status("a").Sync.Next, due)

		w.pass(time.Hour)
		w = w.restart()
		w.passUntil(due.Add(-time.Millisecond))
		w.wantNoJob()
		w.pass(time.Millisecond)
		w.takeCheck("a").finish(planned())
		sync := w.wantPhase("a", workspace.Ready).Sync
		equal(t, "the last check's time", sync.Last, due)
		equal(t, "the next check's time", sync.Next, due.Add(24*time.Hour))
	})
}

func TestOutageGivesOneCatchUpCheck(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", synced(""))
		first := w.status("a").Sync.Next
		w = w.restart()
		w.passUntil(first.Add(72*time.Hour + time.Second))
		w.takeCheck("a").finish(planned())
		w.pass(0)
		w.wantNoJob()
		equal(t, "the next check's time", w.status("a").Sync.Next, first.Add(72*time.Hour+time.Minute))
	})
}

func TestCheckFiresOnceAcrossServers(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		const size, rounds = 8, 3
		w.fleet("ws", size, synced("1m"))
		other := w.another()
		step := func(s *world) func() error {
			return func() error {
				_, err := s.Lifecycle.ReconcileDue(t.Context())
				return err
			}
		}
		for round := 1; round <= rounds; round++ {
			w.elapsed.Add(int64(time.Minute))
			together(t, step(w), step(other), step(w), step(other))
			jobs := claimAll(w, other)
			equal(t, "the number of checks", len(jobs), size)
			for _, j := range jobs {
				j.start().finish(planned())
				equal(t, "the length of the history", len(w.status(j.Run.WorkspaceName).Sync.History), round)
			}
		}
	})
}

func TestChecksDoNotPileUp(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("slow", synced("10s"))
		for range 5 {
			w.pass(10 * time.Second)
		}
		check := w.takeCheck("slow")
		for range 5 {
			w.silence(20 * time.Second)
			check.heartbeat()
			w.wantNoJob()
		}
		check.finish(planned())
		w.pass(0)
		w.wantNoJob()
		equal(t, "the number of checks in fifteen periods", len(w.status("slow").Sync.History), 1)

		// Nor does one start beside an apply, whose state it would read too early.
		spec := synced("10s")
		spec.Module = "# edited"
		w.declare("slow", spec)
		w.take(protocol.JobPlan, "slow").finish(planned(created))
		apply := w.take(protocol.JobApply, "slow")
		w.pass(time.Minute)
		w.wantNoJob()
		apply.apply()
		w.takeCheck("slow").finish(planned())
		w.wantNoJob()
	})
}

func TestCheckOvertakenByAnApplyHasNoVerdict(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := synced("1m")
		w.converge("a", spec)
		check := w.nextCheck("a")
		spec.Module = "# edited"
		w.converge("a", spec)
		check.finish(planned(created))
		equal(t, "the length of the history", len(w.wantPhase("a", workspace.Ready).Sync.History), 0)
		w.takeCheck("a").finish(planned())
	})
}

func TestPeriodsAreSpread(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		const size = 1000
		var docs protocol.Documents
		for i := range size {
			docs.Workspaces = append(
				docs.Workspaces,
				document(fmt.Sprint("ws", i), workspace.Spec{Sync: &workspace.Sync{Enabled: new(true)}}),
			)
		}
		must(t, w.tryApply(docs))
		var perSecond [60]int
		seen := 0
		for after := ""; seen < size; {
			page, err := w.Views.Workspaces().List(t.Context(), admin, org, after, nil)
			must(t, err)
			for _, ws := range page.Items {
				wait := ws.Status.Sync.Next.Sub(epoch)
				if wait <= 0 || wait > time.Minute {
					t.Fatalf("%s is due in %s, want within its period", ws.Metadata.Name, wait)
				}
				perSecond[(wait-1)/time.Second]++
			}
			seen, after = seen+len(page.Items), page.Next
		}
		// An even spread gives 17 a second, and exceeds 55 less than once in a billion tries.
		for second, n := range perSecond {
			if n > 55 {
				t.Errorf("%d of %d workspaces are due in second %d", n, size, second)
			}
		}
	})
}

func TestPeopleGoBeforeChecks(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("scheduled", synced("1m"))
		w.converge("asked", synced("1m"))
		w.pass(time.Minute)
		w.pass(time.Second)
		w.declare("declared", module("a"))
		w.pass(time.Second)
		w.declare("cli", workspace.Spec{})
		w.upload("cli", lifecycle.RunRequest{PlanOnly: true})
		ticket, err := w.Workspaces.StartSync(t.Context(), admin, ref("asked"), false)
		must(t, err)

		w.take(protocol.JobPlan, "asked").finish(planned(created))
		w.claim(protocol.JobPlan, "cli")
		w.claim(protocol.JobPlan, "declared")
		j, err := w.tryClaim(false)
		must(t, err)
		equal(t, "the job of a worker with no room for checks", j, nil)
		w.takeCheck("scheduled")
		w.wantNoJob()

		result, err := w.Workspaces.AwaitSync(t.Context(), admin, ref("asked"), ticket)
		must(t, err)
		equal(t, "whether the hurried check answered the person", result.Done && result.Drifted, true)
	})
}

func TestProfileCapsConcurrentChecks(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.limitChecks("account", workspace.CheckLimits{MaxConcurrent: 2})
		w.fleet("capped", 7, synced("1h", "account"))
		other := w.another()
		w.pass(time.Hour)
		for range 2 {
			jobs := claimAll(w, other)
			equal(t, "the number of checks at once", len(jobs), 2)
			for _, j := range jobs {
				j.start().finish(planned())
			}
		}
		running := claimAll(w, other)
		equal(t, "the number of checks at once", len(running), 2)

		// The cap holds back neither other profiles' checks nor people.
		free := module("free")
		free.Sync = &workspace.Sync{Enabled: new(true), Period: "1s"}
		w.converge("free", free)
		w.nextCheck("free").finish(planned())
		w.upload("capped0", lifecycle.RunRequest{PlanOnly: true})
		w.take(protocol.JobPlan, "capped0").finish(planned())
		w.wantNoJob()

		// A dead worker's places are given back.
		_, err := w.Workspaces.Act(t.Context(), admin, ref("free"), protocol.Pause)
		must(t, err)
		w.silence(leaseTime)
		equal(t, "the number of checks after the leases ran out", len(claimAll(w, other)), 2)
	})
}

func TestProfileCapsChecksPerMinute(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.limitChecks("account", workspace.CheckLimits{MaxPerMinute: 3})
		spec := synced("", "account")
		spec.Sync.Schedule = "@hourly"
		w.fleet("ws", 8, spec)
		other := w.another()
		w.pass(time.Hour)
		for _, want := range []int{3, 3, 2} {
			jobs := claimAll(w, other)
			equal(t, "the number of checks in a minute", len(jobs), want)
			for _, j := range jobs {
				j.start().finish(planned())
			}
			w.silence(time.Minute - time.Millisecond)
			w.wantNoJob()
			w.silence(time.Millisecond)
		}
	})
}

func TestThrottlingBacksOff(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		const period = 10 * time.Second
		w.converge("a", synced("10s"))
		pauseAfter := func(res run.Result, least, most time.Duration) {
			t.Helper()
			w.nextCheck("a").finish(res)
			if pause := w.status("a").Sync.Next.Sub(w.Now()); pause < least || pause > most+period {
				t.Fatalf("the next check is in %s, want from %s to %s", pause, least, most+period)
			}
		}
		for _, most := range []time.Duration{80, 160, 320, 600, 600} {
			pauseAfter(run.Result{
				Outcome:   run.Failed,
				Message:   "Rate exceeded",
				Throttled: true,
			}, most*time.Second/2, most*time.Second)
			equal(t, "the verdict", w.wantPhase("a", workspace.Failed).Sync.Verdict, workspace.CheckFailed)
		}
		pauseAfter(planned(), 0, 0)
		w.wantPhase("a", workspace.Ready)
		pauseAfter(run.Result{Outcome: run.Failed, Message: "no such host"}, 0, 0)
	})
}

func TestRetryIsBusyUntilItsCheckEnds(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", synced("1h"))
		for _, res := range []run.Result{{Outcome: run.Failed, Message: "no such host"}, planned(created)} {
			w.nextCheck("a").finish(res)
			equal(t, "whether it is busy before the retry", w.status("a").Busy, false)
			retried, err := w.Workspaces.Act(t.Context(), admin, ref("a"), protocol.Retry)
			must(t, err)
			equal(t, "whether it is busy after the retry", retried.Status.Busy, true)
			w.take(protocol.JobPlan, "a").finish(planned())
			equal(t, "whether it is busy after the check", w.wantPhase("a", workspace.Ready).Busy, false)
		}
	})
}

func TestNewlyIgnoredDriftIsNotRepaired(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := synced("1m")
		spec.Sync.Policy = workspace.ApplyOnly
		w.converge("a", spec)
		for range 3 {
			w.nextCheck("a").finish(planned(created))
			w.take(protocol.JobPlan, "a").finish(planned(created))
			w.take(protocol.JobApply, "a").apply()
		}
		w.nextCheck("a").finish(planned(created))
		equal(t, "the reason", w.wantPhase("a", workspace.Drifted).Reason, "RepairStopped")
		w.wantNoJob()

		spec.Sync.Ignore = []drift.Pattern{{Address: created.Address}}
		w.declare("a", spec)
		check := w.take(protocol.JobPlan, "a")
		equal(t, "what follows the edit", w.run(check.Run.RunID).Trigger, run.ByCheck)
		check.finish(planned(created))
		w.wantPhase("a", workspace.Ready)
		w.wantNoJob()
	})
}

func TestChecksAreBounded(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		const extra = 3
		w.converge("a", synced("1m"))
		var ids []string
		for range reconcile.HistoryLength + extra {
			check := w.nextCheck("a")
			must(t, w.Dispatch.AppendLog(t.Context(), check.lease, 0, []byte("No changes.\n")))
			check.finish(planned())
			ids = append(ids, check.Run.RunID)
		}
		history := w.status("a").Sync.History
		equal(t, "the length of the history", len(history), reconcile.HistoryLength)
		for i, check := range history {
			equal(t, "a check's run", w.run(check.RunID).ID, ids[len(ids)-1-i])
		}
		for _, id := range ids[:extra] {
			_, err := w.Runs.DescribeRun(t.Context(), admin, id)
			refused(t, "reading an old check", err, fault.NotFound)
		}
		runs, err := w.Runs.ListRuns(t.Context(), admin, ref("a"), "")
		must(t, err)
		equal(t, "the number of listed runs", len(runs.Items), 1)
	})
}
