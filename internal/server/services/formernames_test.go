package services_test

import (
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestAModuleCannotTakeANameThatRenamedFromStillHas(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		set, tested := fromSet("net"), workspace.RegistryModule{Name: "vpc", Provider: "aws"}
		create := func() error {
			_, err := w.Workspaces.CreateModule(t.Context(), admin, org, protocol.NewModule{RegistryModule: tested})
			return err
		}
		w.accepts(set.workspace(tested.Workspace(), workspace.Spec{}))
		w.accepts(set.workspace("vpc", formerly(tested.Workspace(), workspace.Spec{})))
		refused(t, "a module of the former name", create(), fault.Invalid)
		w.accepts(set.workspace("vpc", workspace.Spec{}))
		must(t, create())
	})
}
