package web_test

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
)

func TestAPlannerSeesWhyAPlanWaitsAndCancelsOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.declare(declared("app", nil))
	s.take().finish(run.Result{Outcome: run.Succeeded, Plan: &run.Plan{}})
	planner := s.granted(access.LevelPlan, "app")
	others := s.as("admin").post(app + "/app/actions/plan").location()
	s.take()
	own := planner.post(app + "/app/actions/plan").location()

	planner.page(others).lacks("Cancel run")
	planner.post(others + "/cancel")
	planner.page(others).lacks("Canceling")

	planner.page(own, "No worker of its pool has a free slot", "Cancel run")
	planner.post(own + "/cancel").then("Canceled").lacks("Cancel run")
}
