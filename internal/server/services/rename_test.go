package services_test

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
)

func formerly(name string, spec workspace.Spec) workspace.Spec {
	spec.RenamedFrom = name
	return spec
}

func fedFrom(upstream string) workspace.Spec {
	return workspace.Spec{
		Module:   "# app",
		Approval: workspace.ApproveAuto,
		VarsFrom: map[string]workspace.Ref{"v": {Workspace: upstream, Output: "out"}},
	}
}

// appliesAs is applies for a workspace that its module knows by another name.
func (w *world) appliesAs(name, first string) {
	w.t.Helper()
	w.take(protocol.JobPlan, first).finish(planned(created))
	j := w.take(protocol.JobApply, first)
	j.Run.WorkspaceName = name
	j.apply()
	w.pass(0)
}

func TestARenameKeepsStateAndDependents(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx, set := t.Context(), fromSet("net").pruning()
		app := fromSet("app").stack("shop", workspace.Child{Name: "app", Spec: fedFrom("net")})
		w.accepts(set.workspace("net", module("1")))
		w.applies("net")
		w.accepts(app)
		w.applies("app")
		before := w.print("net")

		w.rejects(fromSet("other").workspace("vpc", formerly("net", module("1"))), "belongs to the set net")
		w.rejects(set.workspace("vpc", formerly("net", module("1"))).workspace("net", module("1")), "net is still declared")
		for _, effect := range []string{"configured", "unchanged"} {
			equal(t, "the report", w.accepts(set.workspace("vpc", formerly("net", module("1")))), "workspace/vpc "+effect)
			w.accepts(app, "stack/shop unchanged", "workspace/app unchanged")
			w.wantNoJob()
		}
		after := w.print("vpc")
		equal(t, "the ID", after.Metadata.ID, before.Metadata.ID)
		equal(t, "the last run", after.Status.Run.ID, before.Status.Run.ID)
		equal(t, "the upstream", w.wantPhase("app", workspace.Ready).Upstreams[0], "vpc")
		_, err := w.Documents.Delete(ctx, admin, org, protocol.KindWorkspace, "net", protocol.DeleteRequest{})
		refused(t, "deleting by the old name", err, fault.NotFound)
		read, err := w.Workspaces.Workspace(ctx, admin, authz.Ref{Org: org, Name: "net", OrFormer: true})
		must(t, err)
		equal(t, "what the old name leads to", read.Name, "vpc")
		w.rejects(set.workspace("net", module("1")), "net was renamed to vpc")
		w.rejects(set.workspace("core", formerly("net", module("1"))), "write `renamedFrom: vpc`")

		// After a second rename, the module still sees the first name, and outputs still flow.
		w.accepts(set.workspace("core", formerly("vpc", module("2"))))
		w.accepts(app, "workspace/app unchanged")
		w.appliesAs("core", "net")
		w.applies("app")

		w.accepts(set.workspace("net", formerly("core", module("2"))))
		w.accepts(
			set.workspace("net", module("2")).workspace("core", workspace.Spec{}),
			"the name core no longer leads to workspace net",
		)
		equal(t, "the ID after going back", w.print("net").Metadata.ID, before.Metadata.ID)
		w.wantPhase("app", workspace.Ready)
		w.wantNoJob()
	})
}

func TestARenameStaysInEveryScope(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		writer := w.teamCaller("writers", access.LevelWrite, "shop")
		spec := workspace.Spec{Project: "shop", Module: "#", Approval: workspace.ApproveManual}
		guards := fromSet("guards").policy("1", stage.Scope{Workspaces: []string{"app"}, Except: []string{"sandbox"}}).
			notification("chat", notify.Spec{URL: "http://127.0.0.1:1/", Workspaces: []string{"app"}}).
			workspace("net", workspace.Spec{ShareState: &workspace.Sharing{Workspaces: []string{"app"}}})
		w.accepts(guards)
		w.accepts(fromSet("").workspace("app", spec))
		id := w.take(protocol.JobPlan, "app").judge(run.StagePassed)

		w.rejectsFrom(writer, fromSet("").workspace("web", formerly("app", spec)), "to rename it")
		w.rejects(fromSet("").workspace("sandbox", formerly("app", spec)), "would no longer judge")
		must(t, w.declareAs(lead, "web", formerly("app", spec)))
		equal(t, "the plan that waits", w.wantPhase("web", workspace.NeedsApproval).Run.ID, id)
		for range 2 {
			policies, err := w.Views.PolicySets().Get(ctx, admin, org, "set")
			must(t, err)
			equal(t, "the policy's scope", policies.Spec.Scope.Workspaces[0], "web")
			chat, err := w.Views.Notifications().Get(ctx, admin, org, "chat")
			must(t, err)
			equal(t, "the notification's scope", chat.Spec.Workspaces[0], "web")
			equal(t, "whom net shares with", w.print("net").Spec.ShareState.Workspaces[0], "web")
			w.accepts(guards, "policyset/set unchanged", "notification/chat unchanged", "workspace/net unchanged")
		}
		must(t, w.Runs.ActOnRun(ctx, writer, id, protocol.Approve))
		w.take(protocol.JobApply, "app")
	})
}

func TestRenamedFromOnANewServerStillLeadsFromTheOldName(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.accepts(
			fromSet("a").workspace("app", fedFrom("net")).workspace("vpc", formerly("net", module("1"))),
			"no workspace net to rename",
		)
		w.applies("vpc")
		w.applies("app")
	})
}

func TestARenameWithoutRenamedFromWaits(t *testing.T) {
	net := workspace.Spec{Module: "# net", Approval: workspace.ApproveAuto}
	inStack := func(r batchOf) batchOf {
		var children []workspace.Child
		for _, doc := range r.Workspaces {
			children = append(children, workspace.Child{Name: doc.Metadata.Name, Spec: doc.Spec})
		}
		r.Workspaces = nil
		return r.stack("shop", children...)
	}
	eachWorld(t, func(t *testing.T, w *world) {
		for name, shape := range map[string]func(batchOf) batchOf{
			"pruned":  batchOf.pruning,
			"dropped": inStack,
			"left": func(r batchOf) batchOf {
				return r
			},
		} {
			set, old, next := fromSet(name), name+"-old", name+"-new"
			w.accepts(shape(set.workspace(old, net)))
			w.applies(old)
			id := w.print(old).Metadata.ID

			w.accepts(shape(set.workspace(next, net)), "add `renamedFrom: "+old+"`")
			for _, j := range claimAll(w) {
				j.start().finish(planned(created))
			}
			w.wantReason(next, "LikelyRename", "renamedFrom: "+old)
			if name != "left" {
				w.wantReason(old, "LikelyRename", "renamedFrom: "+old)
			}
			w.wantNoJob()

			w.accepts(shape(set.workspace(next, formerly(old, net))))
			equal(t, "the ID", w.print(next).Metadata.ID, id)
			w.wantPhase(next, workspace.Ready)
			w.wantNoJob()
		}
	})
}

func TestDependentsRenamedTogetherWaitToo(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		set := fromSet("prod").pruning()
		w.accepts(set.workspace("app", fedFrom("net")).workspace("net", module("net")))
		w.applies("net")
		w.applies("app")
		w.accepts(
			set.workspace("web", fedFrom("vpc")).workspace("vpc", module("net")), "`renamedFrom: net`",
			"`renamedFrom: app`",
		)
		w.accepts(set.workspace("web", formerly("app", fedFrom("vpc"))).workspace("vpc", formerly("net", module("net"))))
		w.wantPhase("web", workspace.Ready)
		w.wantPhase("vpc", workspace.Ready)
		w.wantNoJob()
	})
}

func TestOrdinaryAdditionsAreNoRenames(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		set := fromSet("prod").pruning()
		spec := workspace.Spec{Module: "#", Approval: workspace.ApproveAuto}
		w.accepts(set.workspace("a", spec))
		w.applies("a")
		w.accepts(set.workspace("a", spec).workspace("beside", spec))
		w.applies("beside")
		w.accepts(fromSet("staging").workspace("elsewhere", spec))
		w.applies("elsewhere")
		w.rejects(set.workspace("beside", formerly("a", spec)), "both exist")

		other := spec
		other.TextVars = map[string]string{"region": "west"}
		w.accepts(fromSet("prod").workspace("west", other))
		w.applies("west")
	})
}
