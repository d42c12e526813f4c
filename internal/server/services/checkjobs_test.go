package services_test

import (
	"testing"

	"furrow/internal/protocol"
)

func TestACheckThatAPersonAskedForIsACheckToItsWorker(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", module("code"))
		_, err := w.Workspaces.StartSync(t.Context(), admin, ref("a"), false)
		must(t, err)
		j := w.take(protocol.JobPlan, "a")
		equal(t, "whether it is a check", j.Check, true)
		equal(t, "whether its plan's JSON is dropped", j.Run.VerdictOnly, false)
	})
}
