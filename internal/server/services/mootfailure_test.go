package services_test

import (
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestFailedPlanOfADeclarationGoesWithTheDeclaration(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", workspace.Spec{})
		w.applyFromCLI("a", run.Options{}, created)
		w.declare("a", module("one"))
		w.take(protocol.JobPlan, "a").finish(run.Result{Outcome: run.Failed, Message: "no space left on device"})
		w.wantPhase("a", workspace.Failed)

		w.declare("a", workspace.Spec{Execution: "remote"})
		equal(t, "the failure", w.wantPhase("a", workspace.Ready).Failure, nil)
	})
}
