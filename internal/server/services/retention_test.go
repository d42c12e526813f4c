package services_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/retention"
	"furrow/internal/server/usecase"
)

const day = 24 * time.Hour

func (w *world) prunes(want retention.Pruned) {
	w.t.Helper()
	pruned, err := w.Pruner.Prune(w.t.Context())
	must(w.t, err)
	equal(w.t, "what is pruned", pruned, want)
}

// logged applies a new module, with a log and a plan, and returns the run.
func (w *world) logged(name, text string) string {
	w.t.Helper()
	w.declare(name, module(text))
	plan := w.take(protocol.JobPlan, name)
	must(w.t, w.Dispatch.AppendLog(w.t.Context(), plan.lease, 0, []byte("the log of "+text)))
	must(w.t, w.Dispatch.Upload(w.t.Context(), plan.lease, protocol.PlanJSON, bytes.NewReader([]byte("{}"))))
	plan.finish(planned(created))
	w.take(protocol.JobApply, name).apply()
	return plan.Run.RunID
}

func TestRetentionKeepsWhatADestroyNeeds(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		old, applied := w.logged("app", "1"), w.logged("app", "2")
		// The spec moves on, and its plan fails: a destroy must still use module 2.
		w.declare("app", module("3"))
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed, Terminal: true})
		w.pass(2 * day)
		w.prunes(retention.Pruned{})

		w.Retention = usecase.Retention{Logs: 3 * day, Plans: 3 * day, States: day, Archives: day}
		w.prunes(retention.Pruned{})
		w.pass(day + time.Second)
		w.prunes(retention.Pruned{Logs: 1, Plans: 1, Archives: 1})
		w.pass(100 * day)
		w.prunes(retention.Pruned{})

		for id, want := range map[string]string{
			old:     "deleted on 2026-01-17, as the server's --retain-logs",
			applied: "the log of 2",
		} {
			log, err := w.Runs.RunLog(t.Context(), admin, id, run.PlanPhase, 0, false)
			must(t, err)
			equal(t, fmt.Sprintf("whether %q has %q", log.Data, want), strings.Contains(string(log.Data), want), true)
			_, err = w.Runs.PlanDocument(t.Context(), admin, id, protocol.PlanJSON)
			equal(t, "whether the plan is gone", fault.Is(err, fault.NotFound), id == old)
		}
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{})
		must(t, err)
		destroy := w.take(protocol.JobPlan, "app")
		must(t, destroy.downloadTree(protocol.Configuration))
		_, err = w.Dispatch.Download(t.Context(), destroy.lease, protocol.State)
		must(t, err)
	})
}

func TestAnArchiveThatIsUsedAgainStartsItsTimeAnew(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.Retention = usecase.Retention{Archives: day}
		w.logged("app", "1")
		w.logged("app", "2")
		w.prunes(retention.Pruned{})
		w.pass(2 * day)
		w.logged("app", "1")
		w.logged("app", "2")
		w.prunes(retention.Pruned{})
		w.pass(2 * day)
		w.prunes(retention.Pruned{Archives: 1})
	})
}

func TestRetentionKeepsTheNewestStatesAndThoseRecentlyReplaced(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.Retention = usecase.Retention{States: day}
		w.declare("cli", workspace.Spec{})
		for serial := range int64(15) {
			if serial == 3 {
				w.pass(2 * day)
			}
			w.push("cli", serial+1, "out")
		}
		// Serial 3 is as old as 1 and 2, but was current until today.
		w.prunes(retention.Pruned{States: 2})
		w.pass(100 * day)
		w.prunes(retention.Pruned{States: 3})
		versions, err := w.States.ListStateVersions(t.Context(), admin, ref("cli"), "")
		must(t, err)
		equal(
			t, "the serials left", fmt.Sprint(versions.Items[0].Serial, versions.Items[len(versions.Items)-1].Serial),
			"15 6",
		)
		_, err = w.States.PullState(t.Context(), admin, ref("cli"), "")
		must(t, err)
	})
}
