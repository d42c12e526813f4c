package services_test

import (
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

// destroys does the next job, which must be the apply of the workspace's destroy.
func (w *world) destroys(name string) {
	w.t.Helper()
	j := w.take(protocol.JobApply, name)
	j.save([]byte(`{"version":4,"serial":9,"lineage":"l"}`))
	j.finish(succeeded)
}

func TestPruneSparesWhatIsInUse(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		key := func(secret string) workspace.SecretKey { return workspace.SecretKey{Secret: secret, Key: "k"} }
		app := workspace.Spec{
			Module:    "#",
			Profiles:  []string{"cloud"},
			DependsOn: []string{"net"},
			VarsFrom:  map[string]workspace.Ref{"v": {Secret: "db", Key: "k"}},
		}
		set := fromSet("prod").pruning()
		staying := set.workspace("app", app).notification("chat", notify.Spec{
			URLFrom:    new(key("hook")),
			Workspaces: []string{"none"},
		})
		staying.RunTasks = []protocol.RunTask{{Header: header(protocol.KindRunTask, "scan"), Spec: stage.RunTask{
			URLFrom: new(key("task")), Scope: stage.Scope{Workspaces: []string{"none"}},
		}}}
		all := staying.profile("cloud", workspace.Profile{EnvFrom: map[string]workspace.SecretKey{"K": key("cloud")}}).
			workspace("net", workspace.Spec{DependsOn: []string{"base"}}).workspace("base", workspace.Spec{})
		for _, name := range []string{"db", "hook", "task", "cloud", "idle"} {
			all = all.secret(name, "k", "unused")
		}
		w.accepts(all)
		w.accepts(
			staying, "secret/idle pruned", "secret/db spared", "profile/cloud spared", "workspace/net spared",
			"workspace/base spared",
			"used by workspace app", "used by notification chat", "used by runtask scan", "used by profile cloud",
			"workspace net depends on it",
		)

		for _, name := range []string{"db", "hook", "task", "cloud"} {
			w.rejects(fromSet("prod").secret(name, "unused"), "this drops the key k, which is used by")
			w.accepts(fromSet("prod").secret(name, "k"))
		}
		app.VarsFrom = map[string]workspace.Ref{"v": {Secret: "db", Key: "new"}}
		w.accepts(fromSet("prod").secret("db", "new").workspace("app", app))

		for _, name := range []string{"db", "hook", "task", "cloud"} {
			_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindSecret, name, protocol.DeleteRequest{})
			if err == nil {
				t.Fatalf("the Secret %s was deleted while in use", name)
			}
			w.wantTexts(err.Error(), []string{"cannot be read back", "`furrow delete secret " + name + " --despite-use`"})
		}
		resp, err := w.Documents.Delete(
			t.Context(), admin, org, protocol.KindSecret, "hook", protocol.DeleteRequest{DespiteUse: true},
		)
		must(t, err)
		w.wantTexts(resp.Warnings[0], []string{"still used, by notification chat"})
	})
}

func TestDeletingAPolicyNamesTheDeleteThatItHeldUp(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("app", workspace.Spec{Module: "#"})
		w.accepts(fromSet("prod").policy("1", everywhere))
		w.askDelete("app")
		w.take(protocol.JobPlan, "app").judge(run.StageFailed)

		resp, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindPolicySet, "set", protocol.DeleteRequest{})
		must(t, err)
		w.wantTexts(strings.Join(resp.Warnings, "\n"), []string{"`furrow delete workspace app --cancel`"})
	})
}

func TestAPrunedPolicyJudgesThePrunedWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		set := fromSet("prod").pruning()
		spec := workspace.Spec{Module: "#", Approval: workspace.ApproveAuto, Profiles: []string{"cloud"}}
		cloud := workspace.Profile{EnvFrom: map[string]workspace.SecretKey{"K": {Secret: "cloud", Key: "k"}}}
		w.accepts(set.workspace("app", spec).policy("1", everywhere).profile("cloud", cloud).secret("cloud", "k"))
		w.take(protocol.JobPlan, "app").judge(run.StagePassed)
		w.take(protocol.JobApply, "app").apply()

		w.accepts(set, "workspace/app pruned", "policyset/set pruned", "secret cloud goes once")
		w.take(protocol.JobPlan, "app").judge(run.StageFailed)
		w.accepts(set)
		w.wantNoJob()
		_, err := w.Views.Secrets().Get(t.Context(), admin, org, "cloud")
		must(t, err)

		_, err = w.Workspaces.Act(t.Context(), admin, ref("app"), protocol.Retry)
		must(t, err)
		w.take(protocol.JobPlan, "app").judge(run.StagePassed)
		w.destroys("app")
		_, err = w.Views.PolicySets().Get(t.Context(), admin, org, "set")
		refused(t, "reading the policy set", err, fault.NotFound)
		_, err = w.Views.Secrets().Get(t.Context(), admin, org, "cloud")
		refused(t, "reading the secret", err, fault.NotFound)
	})
}

func TestARuleEditedWithThePruneStillGuards(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		set := fromSet("prod").pruning()
		only := func(names ...string) stage.Scope { return stage.Scope{Workspaces: names} }
		spec := workspace.Spec{Module: "#", Approval: workspace.ApproveAuto}
		create := func(name string) {
			w.accepts(fromSet("prod").workspace(name, spec).policy("1", only(name, "other")))
			w.take(protocol.JobPlan, name).judge(run.StagePassed)
			w.take(protocol.JobApply, name).apply()
		}
		create("a")
		w.accepts(set.policy("1", only("other")), "workspace/a pruned")
		w.take(protocol.JobPlan, "a").judge(run.StagePassed)
		w.destroys("a")

		create("b")
		w.accepts(set.policy("2", only("b", "other")), "workspace/b pruned")
		w.take(protocol.JobPlan, "b").judge(run.StagePassed)
		w.wantReason("b", "GuardWeakened", "policyset set")
	})
}

func TestPruneDestroysNeitherALabelledNorACLIDrivenWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		set := fromSet("prod").pruning()
		keep := map[string]string{"furrow/prune": "false"}
		db := workspace.Child{Name: "db", Labels: keep, Spec: module("db")}
		cache := workspace.Child{Name: "cache", Labels: keep}
		w.accepts(set.stack("shop", db, cache, workspace.Child{Name: "front"}).workspace("cli", workspace.Spec{}))
		w.applies("db")
		id := w.upload("cli", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "cli").finish(planned(created))
		must(t, w.Runs.ActOnRun(t.Context(), admin, id, protocol.Approve))
		w.take(protocol.JobApply, "cli").apply()

		w.accepts(
			set.stack("shop", db, workspace.Child{Name: "front"}), "workspace/cache spared", "workspace/cli spared",
			"it is CLI-driven",
		)
		w.accepts(set, "stack/shop pruned", "workspace/front pruned", "workspace/db spared")
		w.wantNoJob()
		w.wantPhase("db", workspace.Ready)
		w.wantPhase("cli", workspace.Ready)
		_, err := w.Views.Stacks().Get(t.Context(), admin, org, "shop")
		refused(t, "reading the stack", err, fault.NotFound)

		w.accepts(set.stack("shop", db, cache))
		equal(t, "the stack of db", w.print("db").Metadata.Stack, "shop")
		w.wantNoJob()
	})
}
