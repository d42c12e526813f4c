package services_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/retention"
)

func TestAPreviewPlansADiamondOnceAndChangesNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("net", module("1"))
		w.settle("left", taking("net"))
		w.settle("right", taking("net"))
		w.settle("app", taking("left", "right"))
		w.settle("beyond", taking("right"))
		before := w.realRecords()

		p := w.previewOf("net", module("2"))
		p.want("planning: app pending, beyond pending, left pending, net pending, right pending")
		p.plan("net").finish(reading(foreseeing(run.UnknownValue(false)), "main.tf"))
		sides := p.plans("left", "right")
		equal(t, "the known variables", len(sides["left"].Run.Inputs.Vars), 0)
		equal(t, "what is unknown", string(sides["left"].Run.Inputs.Preview.Vars["net"].Unknown), "true")
		sides["left"].finish(foreseeing(knownText("tomorrow")))
		p.plans()
		sides["right"].finish(foreseeing(knownText("today")))
		app := p.plan("app")
		equal(t, "the variables", fmt.Sprintf("%s", app.Run.Inputs.Vars), `map[left:"tomorrow" right:"today"]`)
		app.finish(planned())

		p.want("finished: app none, left changes, net changes, right changes")
		equal(t, "why", fmt.Sprint(p.of("app").Why.Upstreams), "[{left outputs [out]}]")
		equal(t, "why", fmt.Sprint(p.of("net").Effect, p.of("net").Why.Fields), "edited[module]")
		equal(t, "the change", p.of("net").Changes[0].Address, created.Address)
		refused(t, "an approval", w.Runs.ActOnRun(t.Context(), admin, app.Run.RunID, protocol.Approve), fault.Conflict)
		w.wantNoJob()
		w.previewOf("net", module("1")).want("finished:")
		equal(t, "what the previews left", w.number(`SELECT COUNT(*) FROM blobs WHERE owner_id LIKE 'preview%'`), 0)
		equal(t, "the latest run", w.status("net").Run.Trigger, run.BySpec)
		equal(t, "the real records", w.realRecords(), before)
	})
}

func TestUnknownAndSensitivePartsReachAPreviewsVariables(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("net", module("1"))
		spec := module("1")
		spec.Refs = map[string]workspace.Ref{
			"id": {Workspace: "net", Output: "out"}, "pair": {Workspace: "net", Output: "pair"},
		}
		spec.Vars = map[string]json.RawMessage{
			"text": []byte(`{"name":"in-${{ refs.id }}","size":1.10}`),
			"pair": []byte(`"${{ refs.pair }}"`),
		}
		p := w.previewAs(admin, proposing(map[string]workspace.Spec{"net": module("2"), "app": spec}))
		res := foreseeing(run.UnknownValue(false))
		res.Outputs["pair"] = run.PlannedValue{
			Value: []byte(`["dummy-password",null]`), Unknown: []byte(`[false,true]`), Sensitive: true,
		}
		p.plan("net").finish(res)

		in := p.plan("app").Run.Inputs
		text, pair := in.Preview.Vars["text"], in.Preview.Vars["pair"]
		equal(t, "the text", fmt.Sprintf("%s %s %t", text.Value, text.Unknown, text.Sensitive),
			`{"name":null,"size":1.10} {"name":true,"size":false} false`)
		equal(t, "the pair", fmt.Sprintf("%s %s %t", pair.Value, pair.Unknown, pair.Sensitive),
			`["dummy-password",null] [false,true] true`)
		equal(t, "whether it is masked", slices.Contains(in.Secrets, "dummy-password"), true)
	})
}

func TestNothingBelowAFailedOrDeferredPlanClaimsNone(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("net", module("1"))
		w.settle("app", taking("net"))
		w.settle("edge", taking("app"))
		w.settle("own", taking("net"))
		edited := taking("net")
		edited.Module = "# 2"
		deferred := planned()
		deferred.Deferred = "count needs an unknown value"
		for want, res := range map[string]run.Result{"failed": {Outcome: run.Failed, Message: "typo"}, "deferred": deferred} {
			p := w.previewAs(admin, proposing(map[string]workspace.Spec{"net": module("2"), "own": edited}))
			p.plan("net").finish(res)
			own := p.plan("own")
			equal(t, "whether the output is known", own.Run.Inputs.Preview.Vars["net"].Known(), false)
			own.finish(planned())
			p.want("finished: app deferred, edge deferred, net " + want + ", own deferred")
			equal(t, "the reason", p.of("net").Message, res.Message+res.Deferred)
		}
		w.wantPhase("net", workspace.Ready)

		p := w.previewOf("net", module("without the output"))
		p.plan("net").finish(planned(created))
		p.want("finished: app failed, edge deferred, net changes, own failed")
	})
}

func TestAPreviewCoversNewRenamedAndPrunedWorkspaces(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("old", module("1"))
		w.settle("gone", module("1"))
		req := proposing(map[string]workspace.Spec{"old": module("1"), "gone": module("1")})
		req.Set = "infra"
		_, err := w.Documents.Apply(t.Context(), admin, org, req.Apply())
		must(t, err)
		before := w.realRecords()

		renamed := module("1")
		renamed.RenamedFrom = "old"
		req = proposing(map[string]workspace.Spec{"renamed": renamed, "fresh": taking("renamed"), "leaf": taking("fresh")})
		req.Set, req.Prune = "infra", true
		p := w.previewAs(admin, req)
		jobs := p.plans("fresh", "gone")
		equal(t, "the variable", string(jobs["fresh"].Run.Inputs.Vars["renamed"]), `"today"`)
		must(t, jobs["fresh"].downloadTree(protocol.Configuration))
		jobs["fresh"].finish(foreseeing(knownText("first")))
		equal(t, "a destroy with state", jobs["gone"].Run.Options.Destroy && jobs["gone"].Run.HasState, true)
		destroy := planned(run.Change{Address: "x.a", Action: run.Delete})
		destroy.Plan.Counts = run.Counts{Destroy: 1}
		jobs["gone"].finish(destroy)
		p.plan("leaf").finish(planned(created))

		p.want("finished: fresh changes, gone changes, leaf changes, renamed none")
		equal(t, "the effects", fmt.Sprint(p.of("fresh").Effect, p.of("gone").Effect, p.of("renamed").Effect),
			"newprunedrenamed")
		equal(t, "why the destroy waits", p.waits("gone"), preview.WaitApproval)
		equal(t, "the run's workspace", w.run(p.of("fresh").RunID).Workspace, "fresh")
		equal(t, "the real records", w.realRecords(), before)
		w.wantDamage()
		w.settle("fresh", module("the name is free"))
	})
}

func TestAPreviewOfASecretOrAProfilePlansJustThoseWhoseInputsChange(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.putSecret("s", map[string]string{"k": "dummy-one", "other": "dummy-other"})
		w.settle("user", workspace.Spec{Module: "#", VarsFrom: fromSecret})
		otherKey := map[string]workspace.Ref{"v": {Secret: "s", Key: "other"}}
		w.settle("bystander", workspace.Spec{Module: "#", VarsFrom: otherKey})
		before := w.realRecords()

		secret := protocol.Secret{Header: header(protocol.KindSecret, "s")}
		secret.Spec.Data = map[string]string{"k": "dummy-two", "other": "dummy-other"}
		p := w.previewAs(admin, protocol.PreviewRequest{Documents: protocol.Documents{Secrets: []protocol.Secret{secret}}})
		j := p.plan("user")
		equal(t, "the value", string(j.Run.Inputs.Vars["v"]), `"dummy-two"`)
		equal(t, "whether it is masked", slices.Contains(j.Run.Inputs.Secrets, "dummy-two"), true)
		j.finish(planned(created))
		p.want("finished: user changes")
		equal(t, "why", fmt.Sprint(p.of("user").Why.Documents), "[secret s]")

		profile := protocol.Profile{Header: header(protocol.KindProfile, "aws")}
		profile.Spec = workspace.Profile{DefaultFor: workspace.DefaultClass, Env: map[string]string{"REGION": "north"}}
		p = w.previewAs(admin, protocol.PreviewRequest{Documents: protocol.Documents{Profiles: []protocol.Profile{profile}}})
		for _, j := range p.plans("bystander", "user") {
			equal(t, "the region", j.Run.Inputs.Env["REGION"], "north")
			j.finish(planned())
		}
		p.want("finished: bystander none, user none")
		equal(t, "the real records", w.realRecords(), before)
	})
}

func TestAPreviewSaysWhichPlansWouldWait(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		with := func(text string, approval workspace.Approval, policy workspace.Policy) workspace.Spec {
			return workspace.Spec{Module: "# " + text, Approval: approval, Policy: policy}
		}
		for _, name := range []string{"manual", "observed", "plain"} {
			w.settle(name, module("1"))
		}
		w.settle("once", with("1", "", workspace.CreateOnly))
		w.settle("below", taking("once"))
		w.settle("loosened", module("1"))
		w.declare("loosened", with("1", workspace.ApproveManual, ""))
		p := w.previewAs(admin, proposing(map[string]workspace.Spec{
			"manual": with("2", workspace.ApproveManual, ""), "observed": with("2", "", workspace.Observe),
			"once": with("2", "", workspace.CreateOnly), "loosened": with("2", workspace.ApproveAuto, ""), "plain": module("2"),
		}))
		for _, j := range p.plans("loosened", "manual", "observed", "once", "plain") {
			j.finish(foreseeing(knownText("tomorrow")))
		}
		p.want("finished: loosened changes, manual changes, observed changes, once changes, plain changes")
		for name, want := range map[string]string{
			"manual": "Approval", "observed": "Observe", "once": "PolicyRefused", "loosened": "GuardWeakened", "plain": "",
		} {
			equal(t, "why "+name+" waits", p.waits(name), want)
		}

		w.enforce("package p", true, stage.Scope{All: true})
		p = w.previewOf("new", module("1"))
		p.plan("new").judge(run.StageFailed)
		p.want("finished: new failed")
		equal(t, "the policy", p.of("new").Stages[0].PolicySets[0].Policies[0].Status, run.StageFailed)
	})
}

func TestAPreviewFollowsRemoteStates(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.appReadsNet()
		p := w.previewAs(admin, proposing(map[string]workspace.Spec{"net": sharedModule("2"), "newcomer": module("1")}))
		first := p.plans("net", "newcomer")
		// Nobody knew that the newcomer reads the state, so its plan was too early.
		first["newcomer"].finish(readingState(planned(), "net"))
		p.want("planning: app pending, net pending, newcomer pending")
		first["net"].finish(foreseeing(run.UnknownValue(false)))
		for _, j := range p.plans("app", "newcomer") {
			states := j.Run.Inputs.Preview.States
			equal(t, "the planned state", fmt.Sprint(len(states), states[0].Workspace, states[0].Outputs["out"].Known()),
				"1netfalse")
			j.finish(readingState(planned(created), "net"))
		}
		p.want("finished: app changes, net changes, newcomer changes")
		equal(t, "why the reader waits", p.waits("app"), preview.WaitNoRun)

		// In a circle, one of the two is planned on a state that the other then changes.
		p = w.previewOf("net", sharedModule("3"))
		p.plan("net").finish(readingState(foreseeing(knownText("a")), "app"))
		p.plan("app").finish(readingState(foreseeing(knownText("b")), "net"))
		p.want("finished: app deferred, net deferred")
	})
}

func TestAPreviewSurvivesRestartsBackupsAndOtherServers(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("net", module("1"))
		w.settle("app", taking("net"))
		p := w.previewOf("net", module("2"))
		p.plan("net")
		p.world = w.restart()
		p.silence(2 * leaseTime)
		p.plan("net").finish(foreseeing(knownText("tomorrow")))

		p.world = p.restored()
		other := p.another()
		together(t,
			func() error { return p.Previews.AdvanceDue(t.Context()) },
			func() error { return other.Previews.AdvanceDue(t.Context()) })
		p.plan("app").finish(planned(created))
		p.want("finished: app changes, net changes")
		equal(t, "the preview's runs", p.number(`SELECT COUNT(*) FROM runs WHERE source = 'preview'`), 2)
	})
}

func TestAPreviewEndsWhenCanceledOrOutOfTimeAndGoesLater(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("net", module("1"))
		w.settle("app", taking("net"))
		p := w.previewAs(admin, proposing(map[string]workspace.Spec{"net": module("2"), "new": module("new")}))
		jobs := p.plans("net", "new")
		_, err := w.Previews.Cancel(t.Context(), admin, org, p.id)
		must(t, err)
		p.want("canceled: app deferred, net deferred, new deferred")
		for _, j := range jobs {
			refused(t, "a late result", w.Dispatch.Finish(t.Context(), j.lease, planned(created)), fault.LeaseLost)
		}

		slow := w.previewOf("net", module("3"))
		w.pass(preview.TimeLimit)
		slow.want("errored: app deferred, net deferred")
		w.wantNoJob()

		w.Retention.Archives = time.Hour
		for range 2 {
			w.prunes(retention.Pruned{})
			w.pass(day)
		}
		w.pass(preview.KeptFor)
		must(t, w.Previews.AdvanceDue(t.Context()))
		equal(t, "what is left", w.number(`SELECT (SELECT COUNT(*) FROM previews) + (SELECT COUNT(*) FROM preview_parts)
			+ (SELECT COUNT(*) FROM runs WHERE source = 'preview') + (SELECT COUNT(*) FROM workspaces WHERE name IS NULL)`), 0)
		w.prunes(retention.Pruned{})
		w.pass(day)
		w.prunes(retention.Pruned{Archives: 3})
		w.wantDamage()
	})
}

func TestOneCallerHasOnlySoManyPreviewsUnderWay(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		for range preview.MaxOpen {
			w.previewOf("new", module("1"))
		}
		_, err := w.tryPreview(admin, proposing(map[string]workspace.Spec{"new": module("1")}))
		refused(t, "one more", err, fault.Conflict)
	})
}

func TestDamageEndsAPreviewAndCanBeMended(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.settle("net", module("1"))
		w.settle("app", taking("net"))
		p := w.previewOf("net", module("2"))
		label := w.flip(seeded(), row{"blobs", `name = 'proposal-' || (SELECT id FROM workspaces WHERE name = 'app')`})
		w.wantDamage(label)
		p.plan("net").finish(foreseeing(knownText("tomorrow")))
		p.want("errored: app deferred, net deferred")
		w.wantPhase("app", workspace.Ready)

		before := w.realRecords()
		p = w.previewOf("net", module("3"))
		w.flip(seeded(), row{"blobs", `name = 'proposal-' || (SELECT id FROM workspaces WHERE name = 'net')`})
		w.wantNoJob()
		p.want("errored: app deferred, net deferred")
		equal(t, "the real records", w.realRecords(), before)

		p = w.previewOf("net", module("3"))
		w.wantDamage(w.flip(seeded(), row{"previews", `id = '` + p.id + `'`}))
		w.mend(p.id, nil)
		w.wantDamage()
		w.wantNoJob()

		w.flip(seeded(), row{"workspaces", `name = 'app'`})
		_, err := w.tryPreview(admin, proposing(map[string]workspace.Spec{"net": module("4")}))
		refused(t, "a preview that would miss a damaged dependent", err, fault.Conflict)
	})
}

func TestPreviewsFillAPoolAndYieldToARun(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		p := w.previewAs(admin, proposing(map[string]workspace.Spec{"a": module("1"), "b": module("1"), "c": module("1")}))
		w.offer("w1", 2, 2)
		w.pass(time.Second)
		last := w.offer("w1", 1, 2)
		equal(t, "whether a preview has the last slot", last != nil, true)

		w.declare("urgent", module("1"))
		w.reclaimAfter(queue.PreviewPatience)
		equal(t, "whether the youngest plan must stop", last.heartbeat().Kill, true)
		last.finish(run.Result{Outcome: run.Interrupted})
		plan := w.offer("w1", 1, 2)
		equal(t, "who gets its slot", plan.owner(), "urgent")
		plan.finish(planned(created))
		apply := w.offer("w1", 1, 2)
		equal(t, "what is next", apply.Kind, protocol.JobApply)
		apply.apply()
		equal(t, "the plans that are left", len(w.takePlans()), 2)
		p.want("planning: a pending, b pending, c pending")
	})
}
