package services_test

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/lifecycle"
)

// The transaction commits in spite of each refusal, so no rollback can hide what a refused start has made.
func TestARunIsNotMadeWithoutTheRightToIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		planner := w.teamCaller("planners", access.LevelPlan, "shop")
		w.cliDriven("app", workspace.Spec{Project: "shop"})
		countRuns := func() int {
			page, err := w.Runs.ListRuns(ctx, admin, ref("app"), "")
			must(t, err)
			return len(page.Items)
		}
		start := func(spec lifecycle.RunSpec) (refusal error) {
			must(t, lifecycle.Change(ctx, w.Lifecycle.Env, planner, access.Read, ref("app"),
				func(wtx *lifecycle.WorkspaceTx) error {
					_, refusal = wtx.StartRun(lifecycle.ByCaller(planner), spec)
					return nil
				}))
			return refusal
		}
		before := countRuns()

		refused(t, "an apply", start(lifecycle.UploadRun{}), fault.Forbidden)
		refused(t, "a migration", start(lifecycle.Migration{}), fault.Forbidden)
		equal(t, "the number of runs", countRuns(), before)

		must(t, start(lifecycle.UploadRun{RunRequest: lifecycle.RunRequest{PlanOnly: true}}))
		equal(t, "the number of runs", countRuns(), before+1)
	})
}
