package services_test

import (
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

func TestAnApplyQueuesARunDownstream(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		for _, name := range []string{"up", "down", "empty"} {
			w.declare(name, workspace.Spec{})
		}
		w.upload("down", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "down").finish(planned())
		for _, pair := range [][2]string{{"down", "up"}, {"empty", "up"}} {
			_, err := w.Runs.CreateRunTrigger(ctx, admin, ref(pair[0]), ref(pair[1]))
			must(t, err)
		}
		_, err := w.Runs.CreateRunTrigger(ctx, admin, ref("up"), ref("down"))
		refused(t, "a cycle", err, fault.Invalid)

		applyUp := func() *job {
			w.upload("up", lifecycle.RunRequest{AutoApply: new(true)})
			w.take(protocol.JobPlan, "up").finish(planned(created))
			return w.take(protocol.JobApply, "up")
		}
		applyUp().finish(run.Result{Outcome: run.Failed})
		w.wantNoJob()

		apply := applyUp()
		apply.apply()
		plan := w.take(protocol.JobPlan, "down")
		plan.finish(planned(created))
		triggered := w.run(plan.Run.RunID)
		equal(t, "the run's trigger", triggered.Trigger, run.ByRunTrigger)
		equal(t, "whether it waits for a person", triggered.Confirmable, true)
		log, err := w.Runs.RunLog(ctx, admin, apply.Run.RunID, run.ApplyPhase, 0, false)
		must(t, err)
		equal(t, "whether the apply tells of the trigger that failed",
			strings.Contains(string(log.Data), "workspace empty queued no run"), true)
	})
}
