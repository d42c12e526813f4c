package services_test

import (
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestAnObserverIsPlannedWhateverBecameOfItsUpstream(t *testing.T) {
	for name, result := range map[string]run.Result{
		"an empty plan": planned(), "a plan with changes": planned(created),
		"a failed plan": {Outcome: run.Failed, Terminal: true, Message: "no"},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(_ *testing.T, w *world) {
				w.declare("net", workspace.Spec{Module: "#", Policy: workspace.Observe})
				upstream := w.take(protocol.JobPlan, "net")
				w.declare("app", workspace.Spec{Module: "#", Policy: workspace.Observe, DependsOn: []string{"net"}})
				w.declare("writer", workspace.Spec{Module: "#", DependsOn: []string{"net"}})
				w.wantNoJob()

				upstream.finish(result)
				w.pass(0)
				w.take(protocol.JobPlan, "app").finish(planned())
				w.wantReason("app", "Observed", "The plan changes no resources.")
				// Nothing of the upstream exists, so whatever would apply must wait for it.
				w.pass(0)
				w.wantReason("writer", "WaitingForUpstream")
				w.wantNoJob()
			})
		})
	}
}
