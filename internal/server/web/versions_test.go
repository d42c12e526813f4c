package web_test

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
)

func TestARunsPageNamesTheVersionsThatItChanges(t *testing.T) {
	s := newSite(t, nil)
	s.declare(declared("app", nil))
	change := run.VersionChange{Kind: run.ModuleDependency, Name: "module.vpc", From: "5.8.1", To: "5.21.0"}
	j := s.take().finish(run.Result{
		Outcome: run.Succeeded, Plan: &run.Plan{}, VersionChanges: []run.VersionChange{change},
	})
	s.granted(access.LevelRead, "app").page(j.page, "Version changes", "module.vpc", "5.8.1", "5.21.0")
}
