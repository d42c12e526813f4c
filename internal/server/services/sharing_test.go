package services_test

import (
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/states"
	"furrow/internal/server/workspaces"
)

func TestARunReadsOnlyTheStateThatIsSharedWithIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		producer := w.create("network", workspaces.SettingsChange{})
		w.push("network", 1, "vpc")
		version, err := w.States.CurrentState(ctx, admin, ref("network"))
		must(t, err)
		w.create("other", workspaces.SettingsChange{})
		w.create("app", workspaces.SettingsChange{})
		w.upload("app", lifecycle.RunRequest{})
		engine, err := w.Authenticate(ctx, w.take(protocol.JobPlan, "app").Run.Token)
		must(t, err)

		wantShared := func(what string, want bool) {
			t.Helper()
			_, byName := w.Workspaces.Workspace(ctx, engine, ref("network"))
			_, current := w.States.CurrentState(ctx, engine, authz.Ref{ID: producer.ID})
			_, file := w.States.StateFile(ctx, engine, version.ID)
			_, outputs := w.States.StateOutputs(ctx, engine, version.ID)
			for _, err := range []error{byName, current, file, outputs} {
				if (err == nil) != want {
					t.Fatalf("%s: a read gave %v", what, err)
				}
			}
			if !want {
				refused(t, what, byName, fault.Forbidden)
			}
		}
		share := func(change states.SharingChange) {
			t.Helper()
			_, err := w.States.Share(ctx, admin, ref("network"), change)
			must(t, err)
		}
		wantShared("by default", false)
		share(states.SharingChange{Add: []authz.Ref{ref("other")}})
		wantShared("shared with another", false)
		share(states.SharingChange{Add: []authz.Ref{ref("app")}})
		wantShared("shared by name", true)
		_, err = w.Workspaces.Lock(ctx, engine, ref("network"))
		refused(t, "locking it", err, fault.NotFound)
		share(states.SharingChange{Remove: []authz.Ref{ref("app")}})
		wantShared("no longer shared", false)

		share(states.SharingChange{Audience: new(workspace.WholeProject)})
		wantShared("shared with the project", true)
		project, err := w.Organizations.CreateProject(ctx, admin, org, protocol.ProjectChange{Name: new("Elsewhere")})
		must(t, err)
		w.lendDefault(admin, project.Name)
		_, err = w.Workspaces.UpdateWorkspace(ctx, admin, ref("network"), workspaces.SettingsChange{ProjectID: project.ID})
		must(t, err)
		wantShared("moved to another project", false)
		share(states.SharingChange{Audience: new(workspace.WholeOrganization)})
		wantShared("shared with the organization", true)

		w.declare("network", workspace.Spec{ShareState: &workspace.Sharing{}})
		wantShared("overruled by its document", false)
		w.declare("network", workspace.Spec{ShareState: &workspace.Sharing{Workspaces: []string{"app"}}})
		wantShared("shared by its document", true)
		must(t, w.Workspaces.Forget(ctx, admin, ref("network"), true))
		wantShared("deleted", false)
	})
}

func TestASafeDeleteLeavesNothingBehind(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		forget := func(name string, force bool) error { return w.Workspaces.Forget(t.Context(), admin, ref(name), force) }
		w.create("full", workspaces.SettingsChange{})
		w.push("full", 1, "x")
		w.create("used", workspaces.SettingsChange{})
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
		local := workspaces.SettingsChange{Execution: workspace.LocalExecution}
		w.create("a", workspaces.SettingsChange{})
		waiting := w.upload("a", lifecycle.RunRequest{})
		_, err := w.Workspaces.UpdateWorkspace(t.Context(), admin, ref("a"), local)
		must(t, err)
		equal(t, "whether the run says why it ended", strings.Contains(w.run(waiting).Message, "local execution"), true)
		w.wantNoJob()
		_, err = w.Runs.CreateRun(t.Context(), admin, ref("a"), lifecycle.RunRequest{})
		refused(t, "a run", err, fault.Forbidden)

		sync := &workspace.Sync{Enabled: new(true), Period: "1m"}
		refused(t, "a sync", w.tryDeclare("a", workspace.Spec{Sync: sync}), fault.Invalid)
		refused(
			t, "a module", w.tryDeclare("b", workspace.Spec{Module: "#", Execution: workspace.LocalExecution}),
			fault.Invalid,
		)
		w.declare("a", workspace.Spec{Sync: sync, Execution: workspace.RemoteExecution})
		_, err = w.Workspaces.UpdateWorkspace(t.Context(), admin, ref("a"), local)
		refused(t, "overruling the document", err, fault.Invalid)
	})
}
