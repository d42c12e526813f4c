package run

import (
	"flag"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")
	m.Run()
}

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnySequenceOfEventsKeepsTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &Run{Origin: FromCLI, Operation: OpDeploy, AutoApply: rapid.Bool().Draw(t, "auto")}
		r.Mode = rapid.SampledFrom([]Mode{Writing, Speculative, Saved}).Draw(t, "mode")
		r.Reader = rapid.SampledFrom([]Reader{"", RemoteBackend}).Draw(t, "reader")
		r.AttachRules(drawRules(t))
		r.Begin("someone", now)
		applies, clock := 0, now
		finish := func(outcome Outcome, changes bool) func() error {
			return func() error {
				if r.Status == Applying && outcome != Abandoned {
					applies++
				}
				return r.Finish(Result{Outcome: outcome, Plan: &Plan{HasChanges: changes}, Policies: drawEvaluations(t, r)}, now)
			}
		}
		progress := []func() error{
			func() error { return r.Admit(now) }, func() error { return r.Start("worker", now) },
			func() error { return r.Confirm("someone", now) }, finish(Succeeded, true),
			func() error { return r.ReportTask(drawTask(t, r), StagePassed, "", "", clock) },
			func() error { return r.Override("someone", "", now) },
		}
		events := slices.Concat(progress, progress, progress, []func() error{
			finish(Succeeded, false), finish(Failed, false), finish(Lost, false), finish(Abandoned, false),
			finish(Interrupted, false),
			func() error { return r.Discard("someone", "no", now) }, func() error { return r.Expire("stale", now) },
			func() error { return r.Cancel("someone", true, now) },
			func() error { return r.ReportTask(drawTask(t, r), StageFailed, "no", "", clock) },
			func() error { return r.ReportTask(drawTask(t, r), StageRunning, "", "", clock) },
			func() error { serveTasks(t, r, &clock); return nil },
		})
		for range 90 {
			r.TakeUnsaved()
			before := *r
			before.Stages = CloneStages(r.Stages)
			err := events[rapid.IntRange(0, len(events)-1).Draw(t, "event")]()
			checkStages(t, r)
			checkUnsaved(t, &before, r)
			switch {
			case before.Done() && r.Status != before.Status:
				t.Fatalf("a %s run went on to %s", before.Status, r.Status)
			case (err != nil || before.Done() && before.OpenStage() == nil) && !reflect.DeepEqual(*r, before):
				t.Fatalf("a refused event, or one after the end, changed a %s run", before.Status)
			case applies > 1:
				t.Fatal("the plan was applied twice")
			case r.Reached(ApplyQueued) && (!r.Reached(Confirmed) || r.Mode == Speculative):
				t.Fatal("an apply was queued without being confirmed")
			case r.Mode == Saved && before.Status == Planning && r.Reached(Confirmed):
				t.Fatal("a saved plan confirmed itself")
			case before.PhaseOver(PlanPhase) && !r.PhaseOver(PlanPhase):
				t.Fatal("a closed log was opened again")
			case before.CancelRequested && before.Status == Planning && r.Status != Planning && r.Status != Canceled:
				t.Fatalf("a canceled plan went on to %s", r.Status)
			}
		}
	})
}

// checkUnsaved requires that whatever an event has changed is recorded for the server to carry out.
func checkUnsaved(t *rapid.T, before, r *Run) {
	unsaved := r.TakeUnsaved()
	moved := len(r.Timeline) > len(before.Timeline)
	_, queued := r.Queued()
	switch {
	case !unsaved.Save && !reflect.DeepEqual(r, before):
		t.Fatalf("a change to a %s run would not be saved", before.Status)
	case (unsaved.Job == QueueJob) != (moved && queued):
		t.Fatalf("from %s to %s, the job's change is %d", before.Status, r.Status, unsaved.Job)
	case (unsaved.Job == DropJob) != (moved && !queued && !r.in(Planning, Applying)):
		t.Fatalf("from %s to %s, the job's change is %d", before.Status, r.Status, unsaved.Job)
	case unsaved.Ended != (r.Done() && !before.Done()):
		t.Fatalf("from %s to %s, Ended is %v", before.Status, r.Status, unsaved.Ended)
	case !unsaved.SetTaskTimer && !r.TasksDue().Equal(before.TasksDue()):
		t.Fatal("the timer of the tasks would not be set")
	case unsaved.Save && unsaved.OpenLog != before.OpenPhase():
		t.Fatalf("the open log of a %s run is taken to be the %s's", before.Status, unsaved.OpenLog)
	}
	for _, s := range r.Stages {
		if s.StartedAt.IsZero() || s.Name == PostApply || s.Status == StageCanceled {
			continue
		}
		if slices.Contains(unsaved.LogStages, s.Name) != (s.Status != before.Stage(s.Name).Status) {
			t.Fatalf("stage %s went from %s to %s, and the log tells of %v",
				s.Name, before.Stage(s.Name).Status, s.Status, unsaved.LogStages)
		}
	}
}

// The stock CLI exits with 0 for a discarded run, unless it is at its prompt.
func TestAnExpiredRunFailsTheCLIThatWaitsForIt(t *testing.T) {
	for from, want := range map[Status]Status{
		Pending:         Errored,
		Confirmed:       Errored,
		ApplyQueued:     Errored,
		Planned:         Discarded,
		PlannedAndSaved: Discarded,
	} {
		r := &Run{Origin: FromCLI, Operation: OpDeploy, Status: from}
		if err := r.Expire("stale", now); err != nil || r.Status != want {
			t.Errorf("a %s run expired to %s (%v), want %s", from, r.Status, err, want)
		}
	}
}

func TestAForcedCancelInterruptsFirst(t *testing.T) {
	r := &Run{Status: Applying}
	for _, wantKill := range []bool{false, true} {
		if err := r.Cancel("someone", true, now); err != nil || !r.CancelRequested || r.KillRequested != wantKill {
			t.Fatalf("got %+v (%v), want kill = %v", r, err, wantKill)
		}
	}
}
