package services_test

import (
	"slices"
	"testing"
	"time"

	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/search"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

func (w *world) wantSynced(name, reason string) {
	w.t.Helper()
	equal(w.t, "the reason of Synchronized", string(w.status(name).Condition(workspace.Synchronized).Reason), reason)
}

func (w *world) noEffect(name string, action protocol.WorkspaceAction) string {
	w.t.Helper()
	ws, err := w.Workspaces.Act(w.t.Context(), admin, ref(name), action)
	must(w.t, err)
	return ws.Status.NoEffect
}

func (w *world) needAttention() (names []string) {
	w.t.Helper()
	fleet, err := w.Views.Fleet(w.t.Context(), admin, org, search.WorkspaceFilter{}, 0, 50)
	must(w.t, err)
	for _, ws := range fleet.Attention.Items {
		names = append(names, ws.Metadata.Name)
	}
	return names
}

// applyFromCLI does a whole run of a CLI-driven workspace.
func (w *world) applyFromCLI(name string, options run.Options, changes ...run.Change) {
	w.t.Helper()
	w.upload(name, lifecycle.RunRequest{Options: options, AutoApply: new(true)})
	w.take(protocol.JobPlan, name).finish(planned(changes...))
	w.take(protocol.JobApply, name).apply()
}

func (w *world) checkNow(name string, changes ...run.Change) {
	w.t.Helper()
	_, err := w.Workspaces.StartSync(w.t.Context(), admin, ref(name), true)
	must(w.t, err)
	w.take(protocol.JobPlan, name).finish(planned(changes...))
}

func TestANarrowApplyClearsOnlyTheDriftThatItUndid(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		other := run.Change{Address: "x.b", Action: run.Update}
		w.declare("a", workspace.Spec{})
		w.applyFromCLI("a", run.Options{}, created)
		w.checkNow("a", created, other)
		w.wantTexts(w.noEffect("a", protocol.Retry), []string{"furrow sync a --repair"})
		w.take(protocol.JobPlan, "a").finish(planned(created, other))

		w.applyFromCLI("a", run.Options{Targets: []string{"x.a"}}, created)
		equal(t, "the differences that are left", w.wantPhase("a", workspace.Drifted).Drift.Total, 1)
		w.applyFromCLI("a", run.Options{RefreshOnly: true}, other)
		_, err := w.Variables.AddVariable(t.Context(), admin, ref("a"), variable.Variable{
			Key:      "TF_CLI_ARGS_plan",
			Value:    "-refresh=false",
			Category: variable.Env,
		}, true)
		must(t, err)
		w.applyFromCLI("a", run.Options{}, other)
		equal(t, "the difference that is left", w.wantPhase("a", workspace.Drifted).Drift.Changes[0].Address, "x.b")

		w.checkNow("a")
		w.wantSynced("a", "NoDrift")
		w.push("a", 99, "by hand")
		w.wantSynced("a", "ChangedSinceCheck")
		equal(t, "the verdict", w.status("a").Sync.Verdict, workspace.Unknown)
	})
}

func TestAnOverdueVerdictIsUnknownAndAHungCheckIsStopped(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := synced("5s")
		spec.Sync.Timeout = "2m"
		w.converge("a", spec)
		w.nextCheck("a").finish(planned())
		hooks := w.receiver("hooks", false)
		hung := w.nextCheck("a")
		equal(t, "the running check", w.status("a").Sync.Running.RunID, hung.Run.RunID)
		w.pass(29 * time.Second)
		w.wantSynced("a", "NoDrift")
		w.pass(time.Second)
		w.wantSynced("a", "CheckOverdue")
		equal(t, "the verdict", w.status("a").Sync.Verdict, workspace.Unknown)
		equal(t, "whether it needs attention", slices.Equal(w.needAttention(), []string{"a"}), true)
		w.act("a", protocol.Resume)
		w.deliverAfter(time.Second)
		equal(t, "who was told of", hooks.heard(), "a")

		w.pass(90 * time.Second)
		w.wantReason("a", "CheckFailed", "time limit of 2m", "sync.timeout")
		w.passUntil(w.status("a").Sync.Next)
		w.act("a", protocol.CancelCheck)
		w.wantReason("a", "CheckFailed", "Canceled by ada")
		w.nextCheck("a").finish(planned())
		w.wantSynced("a", "NoDrift")

		w.act("a", protocol.Pause)
		w.wantTexts(w.noEffect("a", protocol.Pause), []string{"paused already"})
		w.pass(time.Minute)
		w.wantSynced("a", "NotChecking")
	})
}

func TestAFailureStaysUntilAnApplySucceeds(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", module("one"))
		spec := module("two")
		spec.Approval = workspace.ApproveAuto
		w.declare("a", spec)
		later := run.Change{Address: "x.later", Action: run.Create}
		w.take(protocol.JobPlan, "a").finish(planned(created, run.Change{Address: "x.db", Action: run.Replace}, later))
		j := w.take(protocol.JobApply, "a")
		log := "x.a: Creating...\nx.a: Creation complete after 0s\nx.db: Destroying... [id=1]\n" +
			"x.db: Destruction complete after 0s\nx.db: Creating...\n"
		must(t, w.Dispatch.AppendLog(t.Context(), j.lease, 0, []byte(log)))
		j.finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "quota"})
		story := []string{"quota", "Done: x.a.", "Failed: x.db.", "Not begun: x.later.", "The old x.db is gone"}
		w.wantTexts(w.wantPhase("a", workspace.Failed).Message, story)

		w.act("a", protocol.Pause)
		w.wantTexts(w.wantPhase("a", workspace.Failed).Message, append(story, "furrow resume a"))
		w.act("a", protocol.Resume)
		reverted := module("one")
		reverted.Approval = workspace.ApproveManual
		w.declare("a", reverted)
		w.take(protocol.JobPlan, "a").finish(planned(later))
		status := w.wantPhase("a", workspace.NeedsApproval)
		w.wantTexts(status.Message, story)
		must(t, w.Runs.ActOnRun(t.Context(), admin, status.Run.ID, protocol.Discard))
		w.wantTexts(w.wantPhase("a", workspace.Failed).Message, story)

		equal(t, "why a retry has no effect", w.noEffect("a", protocol.Retry), "")
		w.take(protocol.JobPlan, "a").finish(planned())
		w.take(protocol.JobApply, "a").apply()
		equal(t, "the failure", w.wantPhase("a", workspace.Ready).Failure, nil)
	})
}

func TestFailuresOfTheCLIAndOfRepairsStay(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", workspace.Spec{})
		w.upload("a", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "a").finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "bad HCL"})
		w.wantReason("a", "PlanFailed", "bad HCL")
		w.wantTexts(w.noEffect("a", protocol.Retry), []string{"CLI-driven"})
		w.applyFromCLI("a", run.Options{}, created)
		w.wantPhase("a", workspace.Ready)

		_, err := w.Workspaces.StartRepair(t.Context(), admin, ref("a"), true)
		must(t, err)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobApply, "a").finish(run.Result{Outcome: run.Failed, Message: "quota"})
		w.checkNow("a")
		w.wantReason("a", "RepairFailed", "quota", "furrow retry a")
		w.act("a", protocol.Retry)
		w.take(protocol.JobPlan, "a").finish(planned())
		w.wantPhase("a", workspace.Ready)
	})
}

func TestAWatchFollowsASecretDownstreamAndSeesItSuperseded(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		secret := func(value string) protocol.Documents {
			return protocol.Documents{
				Secrets: []protocol.Secret{{
					Header: header(protocol.KindSecret, "db"),
					Spec:   workspace.Secret{Data: map[string]string{"k": value}},
				}},
			}
		}
		up, down := module("up"), module("down")
		up.VarsFrom = map[string]workspace.Ref{"v": {Secret: "db", Key: "k"}}
		down.VarsFrom = map[string]workspace.Ref{"v": {Workspace: "up", Output: "out"}}
		w.declare("down", down)
		equal(t, "whether a missing upstream needs attention", slices.Equal(w.needAttention(), []string{"down"}), true)
		w.declare("up", up)
		w.pass(0)
		equal(t, "whether only the missing Secret does", slices.Equal(w.needAttention(), []string{"up"}), true)

		answer, err := w.Documents.Apply(
			t.Context(), admin, org, protocol.ApplyRequest{Documents: secret("mine"), Watch: true},
		)
		must(t, err)
		watch := answer.Watch
		equal(t, "the user", watch.Users[0], "up")
		equal(t, "what is downstream", watch.Downstream[0].Name, "down")
		w.pass(0)
		equal(t, "whether a run with no worker does", slices.Equal(w.needAttention(), []string{"up"}), true)
		progress := func() protocol.Progress {
			p, err := w.Views.Progress(
				t.Context(), admin, org, protocol.ProgressRequest{Names: []string{"down"}, Marks: watch.Marks},
			)
			must(t, err)
			return p
		}
		equal(t, "the flow before the apply", progress().Workspaces[0].Flow, watch.Downstream[0].Flow)
		w.take(protocol.JobPlan, "up").finish(planned(created))
		w.take(protocol.JobApply, "up").apply()
		equal(t, "whether the dependent is due", progress().Workspaces[0].Due, true)
		w.pass(0)
		equal(t, "whether the flow differs", progress().Workspaces[0].Flow != watch.Downstream[0].Flow, true)
		equal(t, "the marks that are superseded", len(progress().Superseded), 0)
		must(t, w.tryApply(secret("theirs")))
		equal(t, "the marks that are superseded", len(progress().Superseded), 1)

		must(t, w.Dispatch.Leave(t.Context(), worker, protocol.Farewell{Worker: "w1"}))
		workers, err := w.Pools.Workers(t.Context(), admin, org)
		must(t, err)
		equal(t, "the workers after a clean stop", len(workers), 0)
	})
}

func TestANotificationThatMatchesNothingIsWarnedOf(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		prod := document("app", module("app"))
		prod.Metadata.Labels = map[string]string{"env": "prod"}
		warnings := func(name, env string) int {
			spec := notify.Spec{URL: "http://127.0.0.1/hook", Workspaces: []string{name}, Labels: map[string]string{"env": env}}
			docs := protocol.Documents{
				Workspaces:    []protocol.Workspace{prod},
				Notifications: []protocol.Notification{{Header: header(protocol.KindNotification, "hooks"), Spec: spec}},
			}
			answer, err := w.Documents.Apply(t.Context(), admin, org, protocol.ApplyRequest{Documents: docs, DryRun: true})
			must(t, err)
			return len(answer.Warnings)
		}
		equal(t, "the warnings about a right filter", warnings("app", "prod"), 0)
		equal(t, "the warnings about a misspelled one", warnings("ap", "prd"), 2)
	})
}
