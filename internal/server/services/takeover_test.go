package services_test

import (
	"fmt"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestTakingOverADriftedObserverFailsNoCheck(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{Module: "#", Policy: workspace.Observe})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		w.wantPhase("app", workspace.Drifted)

		w.declare("app", workspace.Spec{Module: "#", Approval: workspace.ApproveManual})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		for _, check := range w.wantPhase("app", workspace.NeedsApproval).Sync.History {
			equal(t, "a check's verdict", check.Verdict, workspace.DriftFound)
		}
	})
}

func TestTheRunnersOwnFilesAreNotShownAsRead(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		m.put("app", workspace.Spec{})
		m.deploy("app", "app/zz_furrow_override.tf", "app/furrow_providers.tf", "app/my_override.tf")
		equal(t, "what it reads", fmt.Sprint(m.status("app").Reads.Plans), "[app/main.tf app/my_override.tf]")
	})
}
