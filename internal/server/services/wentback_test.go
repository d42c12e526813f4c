package services_test

import (
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func (w *world) currentVersionID(name string) string {
	w.t.Helper()
	v, err := w.States.CurrentStateForCLI(w.t.Context(), admin, ref(name))
	must(w.t, err)
	return v.ID
}

func TestPuttingTheNewestHostedStateBackEndsTheWait(t *testing.T) {
	for name, goBack := range map[string]func(w *world, older string){
		"a rollback": func(w *world, older string) {
			_, err := w.States.Rollback(w.t.Context(), admin, ref("a"), older)
			must(w.t, err)
		},
		"a forced push": func(w *world, _ string) {
			raw := stateFile(1, "older")
			_, err := w.States.CreateStateVersion(
				w.t.Context(), admin, ref("a"), state.Version{Serial: 1, MD5: state.Checksum(raw), Force: true}, raw,
				false,
			)
			must(w.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) {
				w.converge("a", module("1"))
				older := w.currentVersionID("a")
				w.converge("a", module("2"))
				newest := w.currentVersionID("a")
				goBack(w, older)

				w.declare("a", module("3"))
				w.take(protocol.JobPlan, "a").finish(planned(created))
				waiting := w.wantPhase("a", workspace.NeedsApproval)
				if !strings.Contains(waiting.Message, "`furrow state rollback a "+newest+"`") {
					t.Fatalf("the gate does not name %s: %s", newest, waiting.Message)
				}
				_, err := w.States.Rollback(t.Context(), admin, ref("a"), newest)
				must(t, err)
				w.take(protocol.JobPlan, "a").finish(planned(created))
				w.take(protocol.JobApply, "a")
			})
		})
	}
}

func TestOnlyTheNewestStateInAnOwnBackendEndsTheWait(t *testing.T) {
	for name, c := range map[string]struct {
		serial int64
		want   string
	}{
		"a newer one":   {4, "StateWentBack"},
		"the newest":    {5, ""},
		"someone's own": {6, "AdoptedState"},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) {
				w.declare("a", module("1"))
				w.take(protocol.JobPlan, "a").finish(plannedOn(t, "k", ownState(5, "five")))
				w.take(protocol.JobApply, "a").finish(run.Result{Outcome: run.Succeeded, State: ownState(5, "five")})
				w.declare("a", module("2"))
				w.take(protocol.JobPlan, "a").finish(plannedOn(t, "k", ownState(3, "three"), created))
				equal(t, "why the plan waits", w.status("a").Reason, "StateWentBack")

				_, err := w.Workspaces.StartSync(t.Context(), admin, ref("a"), false)
				must(t, err)
				drifted := planned(created)
				drifted.State = ownState(c.serial, "later")
				w.take(protocol.JobPlan, "a").finish(drifted)
				w.take(protocol.JobPlan, "a").finish(plannedOn(t, "k", ownState(c.serial, "later"), created))
				if c.want == "" {
					w.take(protocol.JobApply, "a")
					return
				}
				equal(t, "why the next plan waits", string(w.status("a").Reason), c.want)
			})
		})
	}
}
