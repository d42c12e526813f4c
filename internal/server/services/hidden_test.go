package services_test

import (
	"bytes"
	"fmt"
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

func (w *world) logAs(c access.Caller, runID string, phase run.Phase) string {
	w.t.Helper()
	log, err := w.Runs.RunLog(w.t.Context(), c, runID, phase, 0, false)
	must(w.t, err)
	return string(log.Data)
}

func TestANameThatASpecAwaitsIsNotForOtherProjects(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx, lead := t.Context(), w.teamCaller("leads", access.LevelAdmin, "shop")
		shop, err := w.Organizations.Project(ctx, lead, ref("shop"))
		must(t, err)
		tested := workspace.RegistryModule{Name: "net", Provider: "aws"}
		w.declare("vault", workspace.Spec{
			DependsOn:  []string{"upstream"},
			ShareState: &workspace.Sharing{Workspaces: []string{"consumer", tested.Workspace()}},
		})
		for _, name := range []string{"upstream", "consumer"} {
			refused(t, "declaring "+name, w.declareAs(lead, name, workspace.Spec{Project: "shop"}), fault.Forbidden)
			_, err = w.Workspaces.CreateWorkspace(ctx, lead, org, name, workspaces.SettingsChange{ProjectID: shop.ID})
			refused(t, "creating "+name, err, fault.Forbidden)
		}
		_, err = w.Workspaces.CreateModule(ctx, lead, org, protocol.NewModule{RegistryModule: tested, Project: "shop"})
		refused(t, "creating the module", err, fault.Forbidden)

		// An admin of the organization can hand the name over, and what no spec awaits any more is free.
		w.declare("upstream", workspace.Spec{Project: "shop"})
		must(t, w.declareAs(lead, "upstream", workspace.Spec{
			Project:    "shop",
			ShareState: &workspace.Sharing{Workspaces: []string{"own"}},
		}))
		must(t, w.declareAs(lead, "own", workspace.Spec{Project: "shop"}))
		w.declare("vault", workspace.Spec{})
		must(t, w.declareAs(lead, "consumer", workspace.Spec{Project: "shop"}))
	})
}

func TestABorrowedClassBringsOnlyProfilesThatAreLent(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		profile := func(name string, projects ...string) {
			spec := workspace.Profile{DefaultFor: "cloud", Projects: projects, Env: map[string]string{name: "key"}}
			must(t, w.tryApply(protocol.Documents{
				Profiles: []protocol.Profile{{Header: header(protocol.KindProfile, name), Spec: spec}},
			}))
		}
		profile("LENT", "shop")
		must(t, w.declareAs(lead, "app", workspace.Spec{Project: "shop", Class: "cloud"}))
		profile("LATER")
		w.pass(0)
		w.upload("app", lifecycle.RunRequest{PlanOnly: true})
		env := w.take(protocol.JobPlan, "app").Run.Inputs.Env
		equal(t, "what the lent profile gives", env["LENT"], "key")
		equal(t, "what the other gives", env["LATER"], "")
	})
}

func TestARunNamesNoHiddenDependent(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		reader := w.teamCaller("readers", access.LevelRead, "shop")
		uses := map[string]workspace.Ref{"v": {Workspace: "net", Output: "out"}}
		w.declare("near", workspace.Spec{Project: "shop", Module: "#", VarsFrom: uses})
		w.declare("takeover", workspace.Spec{Module: "#", VarsFrom: uses})
		w.declare("net", workspace.Spec{Project: "shop", Module: "#"})
		plan := w.take(protocol.JobPlan, "net")
		plan.finish(planned(run.Change{Address: run.OutputPrefix + "out", Action: run.Create}))

		id := plan.Run.RunID
		equal(t, "what an admin is told", fmt.Sprint(w.run(id).Affects), "[near takeover]")
		described, err := w.Runs.DescribeRun(t.Context(), reader, id)
		must(t, err)
		equal(t, "what a reader is told", fmt.Sprint(described.Affects), "[near]")
		listed, err := w.Runs.ListRuns(t.Context(), reader, ref("net"), "")
		must(t, err)
		equal(t, "what the list of runs says", fmt.Sprint(listed.Items[0].Affects), "[near]")
		equal(t, "whether the log only counts it",
			strings.Contains(w.logAs(reader, id, run.PlanPhase), "use: near, 1 outside this project"), true)
	})
}

func TestATriggerThatFailsNamesNoHiddenWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		reader := w.teamCaller("readers", access.LevelRead, "shop")
		w.declare("net", workspace.Spec{Project: "shop"})
		w.declare("takeover", workspace.Spec{})
		_, err := w.Runs.CreateRunTrigger(t.Context(), admin, ref("takeover"), ref("net"))
		must(t, err)
		id := w.upload("net", lifecycle.RunRequest{AutoApply: new(true)})
		w.take(protocol.JobPlan, "net").finish(planned(created))
		w.take(protocol.JobApply, "net").apply()
		log := w.logAs(reader, id, run.ApplyPhase)
		if !strings.Contains(log, "queued no run") || strings.Contains(log, "takeover") {
			t.Fatalf("the log must tell of the trigger, and not name its workspace: %s", log)
		}
	})
}

func TestAPoolInUseNamesNoHiddenWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		keeper := w.teamCaller("keepers", access.LevelRead, "shop")
		keeper.Duties[keeper.Member[0]] = []access.Right{access.ManagePools}
		_, err := w.Pools.CreatePool(ctx, keeper, org, protocol.PoolChange{Name: new("edge"), AllWorkspaces: new(true)})
		must(t, err)
		w.declare("takeover", workspace.Spec{Pool: "edge"})
		for c, told := range map[*access.Caller]bool{&keeper: false, &admin: true} {
			err = w.Pools.DeletePool(ctx, *c, ref("edge"))
			refused(t, "deleting the pool", err, fault.Conflict)
			equal(t, "whether "+c.Name+" is told the name", strings.Contains(err.Error(), "takeover"), told)
		}
	})
}

func TestARunThatAnUploadQueuesIsAudited(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.declare("app", workspace.Spec{})
		cv, err := w.Runs.CreateConfigVersion(ctx, admin, ref("app"), run.ConfigVersion{AutoQueue: true})
		must(t, err)
		var packed bytes.Buffer
		must(t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte("#")}))
		must(t, w.Runs.UploadConfig(ctx, admin, cv.ID, bytes.NewReader(packed.Bytes())))
		events, err := w.Organizations.Audit(ctx, admin, org, protocol.AuditQuery{Action: "run.create", Actor: admin.Name})
		must(t, err)
		equal(t, "the number of records", len(events.Items), 1)
		equal(t, "the record", events.Items[0].Detail, w.take(protocol.JobPlan, "app").Run.RunID+", by the upload of "+cv.ID)
	})
}
