package web_test

import (
	"testing"

	"furrow/internal/core/run"
)

func TestPagesClaimNoMoreThanIsSo(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	admin := s.as("admin")
	s.declare(declared("app", map[string]string{"env": "prod"}))
	admin.page(app+"?label=env+%3D+prod", "0 of 1 matching workspace ready.").lists("rows", fleetRows, "app")
	s.take().plans(0)
	s.take().finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "Over quota."})
	admin.post(app+"/app/actions/pause").then("Failed", "An apply did not finish", "Over quota.", "Not begun (1)")
	admin.post(app+"/app/actions/pause").then("That had no effect.", "paused already")
}
