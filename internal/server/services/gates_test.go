package services_test

import (
	"bytes"
	"strings"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/workspaces"
)

// tryConfigure announces a configuration version, and uploads it.
func (w *world) tryConfigure(c access.Caller, name string, announced run.ConfigVersion) (string, error) {
	w.t.Helper()
	cv, err := w.Runs.CreateConfigVersion(w.t.Context(), c, ref(name), announced)
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	must(w.t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte("#")}))
	return cv.ID, w.Runs.UploadConfig(w.t.Context(), admin, cv.ID, bytes.NewReader(packed.Bytes()))
}

func (w *world) createModule() (name string) {
	w.t.Helper()
	ws, err := w.Workspaces.CreateModule(w.t.Context(), admin, org, protocol.NewModule{
		RegistryModule: workspace.RegistryModule{Name: "vpc", Provider: "aws"},
	})
	must(w.t, err)
	return ws.Name
}

func (w *world) startTests(name string) *job {
	w.t.Helper()
	id, err := w.tryConfigure(admin, name, run.ConfigVersion{Provisional: true})
	must(w.t, err)
	_, err = w.Runs.CreateTestRun(
		w.t.Context(), admin, ref(name), lifecycle.RunRequest{ConfigVersionID: id}, run.TestOptions{},
	)
	must(w.t, err)
	return w.take(protocol.JobTest, name)
}

func TestAnUploadStartsNoApplyForOneWhoMayOnlyPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ws, err := w.Workspaces.CreateWorkspace(t.Context(), admin, org, "a", workspaces.SettingsChange{AutoApply: new(true)})
		must(t, err)
		pat := access.Caller{
			Kind:   access.KindUser,
			ID:     "user-pat",
			Name:   "pat",
			Member: []string{ws.OrgID},
			Levels: map[string]access.Level{ws.ID: access.LevelPlan},
		}
		for _, byCLI := range []bool{false, true} {
			for _, provisional := range []bool{false, true} {
				_, err := w.tryConfigure(pat, "a", run.ConfigVersion{ByCLI: byCLI, Provisional: provisional, AutoQueue: true})
				refused(t, "an upload that queues an apply", err, fault.Forbidden)
			}
			_, err := w.tryConfigure(pat, "a", run.ConfigVersion{ByCLI: byCLI, Provisional: true})
			must(t, err)
		}
		w.wantNoJob()

		_, err = w.tryConfigure(pat, "a", run.ConfigVersion{Speculative: true, AutoQueue: true})
		must(t, err)
		equal(t, "the mode of the run", w.take(protocol.JobPlan, "a").Run.Mode, run.Speculative)
		_, err = w.tryConfigure(admin, "a", run.ConfigVersion{Provisional: true, AutoQueue: true})
		must(t, err)
		equal(t, "the mode of a writer's run", w.take(protocol.JobPlan, "a").Run.Mode, run.Writing)
	})
}

func TestAMandatoryPolicyLeavesAloneWhatItDoesNotJudge(t *testing.T) {
	for name, test := range map[string]func(*world){
		"observe": func(w *world) {
			w.declare("a", workspace.Spec{Module: "#", Policy: workspace.Observe})
			w.take(protocol.JobPlan, "a").finish(planned())
			w.wantReason("a", "Observed")
		},
		"test": func(w *world) { w.startTests(w.createModule()) },
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(_ *testing.T, w *world) {
				w.enforce("1", false, everywhere)
				test(w)
			})
		})
	}
}

func TestARestoredStateIsTrustedByNoLocalApplyAndNoSafeDelete(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.declare("local", workspace.Spec{Execution: workspace.LocalExecution})
		w.declare("remote", workspace.Spec{})
		w = w.restored()

		_, err := w.Workspaces.Lock(ctx, admin, ref("local"))
		refused(t, "the lock that a local apply takes", err, fault.Conflict)
		w.push("local", 9, "newer")
		refused(t, "deleting what only looks empty", w.Workspaces.Forget(ctx, admin, ref("remote"), false), fault.Conflict)
		_, err = w.Workspaces.Lock(ctx, admin, ref("remote"))
		must(t, err)
		_, err = w.Workspaces.Unlock(ctx, admin, ref("remote"), false)
		must(t, err)

		_, err = w.Operations.ResumeAll(ctx, admin, false)
		must(t, err)
		_, err = w.Workspaces.Lock(ctx, admin, ref("local"))
		must(t, err)
		must(t, w.Workspaces.Forget(ctx, admin, ref("remote"), false))
	})
}

func TestARunTriggerAppliesNothingUnwanted(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*world)
		why     string
	}{
		"paused": {func(w *world) {
			w.declare("down", workspace.Spec{})
			w.upload("down", lifecycle.RunRequest{})
			w.take(protocol.JobPlan, "down").finish(planned())
			w.act("down", protocol.Pause)
		}, "furrow resume down"},
		"only a document was ever applied": {func(w *world) {
			w.converge("down", module("1"))
			w.declare("down", workspace.Spec{Execution: workspace.RemoteExecution})
			_, err := w.tryConfigure(admin, "down", run.ConfigVersion{ByCLI: true})
			must(w.t, err)
		}, "no uploaded configuration is applied"},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) {
				c.prepare(w)
				w.declare("up", module("1"))
				_, err := w.Runs.CreateRunTrigger(t.Context(), admin, ref("down"), ref("up"))
				must(t, err)
				w.take(protocol.JobPlan, "up").finish(planned(created))
				apply := w.take(protocol.JobApply, "up")
				apply.apply()
				w.wantNoJob()
				log, err := w.Runs.RunLog(t.Context(), admin, apply.Run.RunID, run.ApplyPhase, 0, false)
				must(t, err)
				if !strings.Contains(string(log.Data), c.why) {
					t.Fatalf("the apply's log does not say %q: %s", c.why, log.Data)
				}
			})
		})
	}
}

func TestADeleteWaitsInAWorkspaceThatIsMadeLocal(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", workspace.Spec{})
		w.upload("a", autoApply)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobApply, "a").apply()
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "a", protocol.DeleteRequest{})
		must(t, err)
		_, err = w.Workspaces.UpdateWorkspace(
			t.Context(), admin, ref("a"), workspaces.SettingsChange{Execution: workspace.LocalExecution},
		)
		must(t, err)
		w.wantNoJob()
		w.wantReason("a", "DestroyFailed", "local execution")

		_, err = w.Workspaces.UpdateWorkspace(
			t.Context(), admin, ref("a"), workspaces.SettingsChange{Execution: workspace.RemoteExecution},
		)
		must(t, err)
		equal(t, "whether the plan destroys", w.take(protocol.JobPlan, "a").Run.Options.Destroy, true)
	})
}

func TestModuleTestsGetOnlyTheProfilesNamedForThem(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		must(t, w.tryApply(protocol.Documents{Profiles: []protocol.Profile{
			{
				Header: header(protocol.KindProfile, "production"),
				Spec:   workspace.Profile{DefaultFor: workspace.Spec{}.ClassName(), Env: map[string]string{"PRODUCTION": "1"}},
			},
			{Header: header(protocol.KindProfile, "testing"), Spec: workspace.Profile{Env: map[string]string{"TESTING": "1"}}},
		}}))
		name := w.createModule()
		w.declare(name, workspace.Spec{Profiles: []string{"testing"}})
		env := w.startTests(name).Run.Inputs.Env
		equal(t, "the default profile's variable", env["PRODUCTION"], "")
		equal(t, "the named profile's variable", env["TESTING"], "1")

		w.declare("a", module("1"))
		equal(t, "the default profile's variable in a plan", w.take(protocol.JobPlan, "a").Run.Inputs.Env["PRODUCTION"], "1")
	})
}
