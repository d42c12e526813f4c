package control_test

import (
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/control"
)

func TestARunReadsOnlyTheStateThatIsSharedWithIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		producer := w.create("network", control.SettingsChange{})
		w.push("network", 1, "vpc")
		version, err := w.CurrentState(ctx, admin, ref("network"))
		must(t, err)
		w.create("other", control.SettingsChange{})
		w.create("app", control.SettingsChange{})
		w.upload("app", control.RunRequest{})
		engine, err := w.Authenticate(ctx, w.take(protocol.JobPlan, "app").Run.Token)
		must(t, err)

		wantShared := func(what string, want bool) {
			t.Helper()
			_, byName := w.Workspace(ctx, engine, ref("network"))
			_, current := w.CurrentState(ctx, engine, control.Ref{ID: producer.ID})
			_, file := w.StateFile(ctx, engine, version.ID)
			_, outputs := w.StateOutputs(ctx, engine, version.ID)
			for _, err := range []error{byName, current, file, outputs} {
				if (err == nil) != want {
					t.Fatalf("%s: a read gave %v", what, err)
				}
			}
			if !want {
				refused(t, what, byName, fault.Forbidden)
			}
		}
		share := func(change control.SharingChange) {
			t.Helper()
			_, err := w.Share(ctx, admin, ref("network"), change)
			must(t, err)
		}
		wantShared("by default", false)
		share(control.SharingChange{Add: []control.Ref{ref("other")}})
		wantShared("shared with another", false)
		share(control.SharingChange{Add: []control.Ref{ref("app")}})
		wantShared("shared by name", true)
		_, err = w.Lock(ctx, engine, ref("network"))
		refused(t, "locking it", err, fault.NotFound)
		share(control.SharingChange{Remove: []control.Ref{ref("app")}})
		wantShared("no longer shared", false)

		share(control.SharingChange{Audience: new(workspace.WholeProject)})
		wantShared("shared with the project", true)
		project, err := w.CreateProject(ctx, admin, org, protocol.ProjectChange{Name: new("Elsewhere")})
		must(t, err)
		w.lendDefault(admin, project.Name)
		_, err = w.UpdateWorkspace(ctx, admin, ref("network"), control.SettingsChange{ProjectID: project.ID})
		must(t, err)
		wantShared("moved to another project", false)
		share(control.SharingChange{Audience: new(workspace.WholeOrganization)})
		wantShared("shared with the organization", true)

		w.declare("network", workspace.Spec{ShareState: &workspace.Sharing{}})
		wantShared("overruled by its document", false)
		w.declare("network", workspace.Spec{ShareState: &workspace.Sharing{Workspaces: []string{"app"}}})
		wantShared("shared by its document", true)
		must(t, w.Forget(ctx, admin, ref("network"), true))
		wantShared("deleted", false)
	})
}

func TestASafeDeleteLeavesNothingBehind(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		forget := func(name string, force bool) error { return w.Forget(t.Context(), admin, ref(name), force) }
		w.create("full", control.SettingsChange{})
		w.push("full", 1, "x")
		w.create("used", control.SettingsChange{})
		w.declare("declared", workspace.Spec{Module: "#", DependsOn: []string{"used"}})
		refused(t, "one with resources", forget("full", false), fault.Conflict)
		refused(t, "one with a dependent", forget("used", false), fault.Conflict)
		refused(t, "a declared one", forget("declared", true), fault.Conflict)
		must(t, forget("full", true))
		w.wantNoJob()
	})
}

func TestLocalExecutionEndsRunsAndRefusesWhatWouldNeedThem(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		local := control.SettingsChange{Execution: workspace.LocalExecution}
		w.create("a", control.SettingsChange{})
		waiting := w.upload("a", control.RunRequest{})
		_, err := w.UpdateWorkspace(t.Context(), admin, ref("a"), local)
		must(t, err)
		equal(t, "whether the run says why it ended", strings.Contains(w.run(waiting).Message, "local execution"), true)
		w.wantNoJob()
		_, err = w.CreateRun(t.Context(), admin, ref("a"), control.RunRequest{})
		refused(t, "a run", err, fault.Forbidden)

		sync := &workspace.Sync{Enabled: new(true), Period: "1m"}
		refused(t, "a sync", w.tryDeclare("a", workspace.Spec{Sync: sync}), fault.Invalid)
		refused(t, "a module", w.tryDeclare("b", workspace.Spec{Module: "#", Execution: workspace.LocalExecution}), fault.Invalid)
		w.declare("a", workspace.Spec{Sync: sync, Execution: workspace.RemoteExecution})
		_, err = w.UpdateWorkspace(t.Context(), admin, ref("a"), local)
		refused(t, "overruling the document", err, fault.Invalid)
	})
}
