package services_test

import (
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/server/workspaces"
)

func TestADeclaredWorkspaceRefusesAVersionThatWouldHaveNoEffect(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", workspace.Spec{Module: "#"})
		_, err := w.Workspaces.UpdateWorkspace(
			t.Context(), admin, ref("a"), workspaces.SettingsChange{EngineVersion: new("1.9.0")},
		)
		if err == nil {
			t.Fatal("the version was accepted")
		}
		w.wantTexts(err.Error(), []string{"spec.engine.version"})

		// A client may send back what it read.
		_, err = w.Workspaces.UpdateWorkspace(
			t.Context(), admin, ref("a"), workspaces.SettingsChange{EngineVersion: new("latest")},
		)
		must(t, err)
	})
}
