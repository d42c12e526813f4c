package services_test

import (
	"encoding/json"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestProgressNamesTheVariablesThatAModuleDoesNotDeclare(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := module("code")
		spec.Vars = map[string]json.RawMessage{"regoin": quoted("west")}
		w.declare("a", spec)
		res := planned(created)
		res.Evidence = &run.Evidence{Undeclared: []string{"regoin"}}
		w.take(protocol.JobPlan, "a").finish(res)
		progress, err := w.Views.Progress(t.Context(), admin, org, protocol.ProgressRequest{Names: []string{"a"}})
		must(t, err)
		equal(t, "the undeclared variables", strings.Join(progress.Workspaces[0].Undeclared, " "), "regoin")
	})
}
