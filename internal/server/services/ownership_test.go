package services_test

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/notify"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// batchOf is an apply request that a test builds step by step.
type batchOf protocol.ApplyRequest

func fromSet(set string) batchOf { return batchOf{Set: set} }

func (r batchOf) pruning() batchOf { r.Prune = true; return r }

func (r batchOf) takingOver() batchOf { r.TakeOver = true; return r }

func (r batchOf) workspace(name string, spec workspace.Spec) batchOf {
	return r.printed(document(name, spec))
}

func (r batchOf) printed(doc protocol.Workspace) batchOf {
	r.Workspaces = append(r.Workspaces[:len(r.Workspaces):len(r.Workspaces)], doc)
	return r
}

func (r batchOf) stack(name string, children ...workspace.Child) batchOf {
	r.Stacks = []protocol.Stack{{Header: header(protocol.KindStack, name), Spec: workspace.Stack{Workspaces: children}}}
	return r
}

func (r batchOf) secret(name string, keys ...string) batchOf {
	data := map[string]string{}
	for _, key := range keys {
		data[key] = "https://127.0.0.1/" + key
	}
	r.Secrets = append(
		r.Secrets[:len(r.Secrets):len(r.Secrets)],
		protocol.Secret{Header: header(protocol.KindSecret, name), Spec: workspace.Secret{Data: data}},
	)
	return r
}

func (r batchOf) profile(name string, spec workspace.Profile) batchOf {
	r.Profiles = []protocol.Profile{{Header: header(protocol.KindProfile, name), Spec: spec}}
	return r
}

func (r batchOf) notification(name string, spec notify.Spec) batchOf {
	r.Notifications = []protocol.Notification{{Header: header(protocol.KindNotification, name), Spec: spec}}
	return r
}

func (r batchOf) policy(text string, scope stage.Scope) batchOf {
	r.PolicySets = []protocol.PolicySet{{Header: header(protocol.KindPolicySet, "set"), Spec: stage.PolicySet{
		Scope: scope, Modules: map[string]string{"p.rego": text}, Policies: []stage.Policy{{Name: "p", Query: "data.p.deny"}},
	}}}
	return r
}

// accepts applies a request, and requires the texts among its results and warnings.
func (w *world) accepts(r batchOf, texts ...string) string {
	w.t.Helper()
	resp, err := w.Documents.Apply(w.t.Context(), admin, org, protocol.ApplyRequest(r))
	must(w.t, err)
	lines := resp.Warnings
	for _, result := range resp.Results {
		lines = append(lines, fmt.Sprintf("%s/%s %s", result.Kind.Noun(), result.Name, result.Effect))
	}
	w.pass(0)
	return w.wantTexts(strings.Join(lines, "\n"), texts)
}

func (w *world) rejects(r batchOf, texts ...string) {
	w.t.Helper()
	w.rejectsFrom(admin, r, texts...)
}

func (w *world) rejectsFrom(c access.Caller, r batchOf, texts ...string) {
	w.t.Helper()
	_, err := w.Documents.Apply(w.t.Context(), c, org, protocol.ApplyRequest(r))
	if err == nil {
		w.t.Fatalf("the apply was accepted, want a refusal with %q", texts)
	}
	w.wantTexts(err.Error(), texts)
}

func (w *world) wantTexts(said string, texts []string) string {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(said, text) {
			w.t.Fatalf("%q is not in:\n%s", text, said)
		}
	}
	return said
}

// applies does the next plan and apply, which must be the workspace's.
func (w *world) applies(name string) {
	w.t.Helper()
	w.take(protocol.JobPlan, name).finish(planned(created))
	w.take(protocol.JobApply, name).apply()
	w.pass(0)
}

func (w *world) print(name string) protocol.Workspace {
	w.t.Helper()
	doc, err := w.Views.Workspaces().Get(w.t.Context(), admin, org, name)
	must(w.t, err)
	return doc
}

func approving(approval workspace.Approval) workspace.Spec { return workspace.Spec{Approval: approval} }

func TestAnotherSetMayNotChangeADocument(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		manual, auto := approving(workspace.ApproveManual), approving(workspace.ApproveAuto)
		prod, staging := fromSet("infra/prod"), fromSet("infra/staging")
		w.accepts(prod.workspace("app", manual).secret("db", "a").stack("shop", workspace.Child{Name: "front"}))

		w.rejects(staging.workspace("app", auto), "workspace app belongs to the set infra/prod", "--take-over")
		w.rejects(fromSet("").workspace("app", auto), "belongs to the set infra/prod")
		w.rejects(staging.secret("db", "a", "b"), "secret db belongs to the set infra/prod")
		w.rejects(staging.stack("shop", workspace.Child{Name: "staging-front"}), "stack shop belongs to the set infra/prod")
		w.rejects(staging.stack("other", workspace.Child{Name: "front"}), "belongs to stack shop")
		w.rejects(staging.stack("other", workspace.Child{Name: "app"}), "exists outside stack other")
		labelled := document("app", manual)
		labelled.Metadata.Labels = map[string]string{"env": "staging"}
		w.rejects(staging.printed(labelled), "belongs to the set")
		several := fromSet("").workspace("app", auto)
		several.Origins = []protocol.DocumentOrigin{{
			Kind:   protocol.KindWorkspace,
			Name:   "app",
			Origin: applyset.Origin{Set: "infra/prod"},
		}}
		w.accepts(several, "workspace/app configured")

		w.accepts(staging.takingOver().workspace("app", manual), "now belongs to the set infra/staging")
		w.rejects(prod.workspace("app", auto), "belongs to the set infra/staging")
		w.accepts(fromSet("infra").workspace("app", auto), "workspace/app configured")

		w.accepts(fromSet("").workspace("loose", manual))
		w.accepts(prod.workspace("loose", auto))
		w.rejects(staging.workspace("loose", manual), "belongs to the set infra/prod")
	})
}

func TestAnIdenticalCopyKeepsADocumentWithoutOwningIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		both := func(r batchOf) batchOf { return r.workspace("app", workspace.Spec{}).secret("db", "a") }
		owner, copied := fromSet("prod").pruning(), fromSet("tmp").pruning()
		w.accepts(both(owner))
		w.accepts(both(copied), "workspace/app unchanged", "secret/db unchanged")
		w.rejects(copied.workspace("app", approving(workspace.ApproveAuto)), "belongs to the set prod")
		equal(t, "what the copy's prune does", w.accepts(copied), "")
		w.accepts(owner, "workspace/app pruned", "secret/db pruned")

		w.accepts(both(owner))
		w.accepts(both(copied))
		w.accepts(owner, "workspace/app spared", "secret/db spared", "the set tmp has applied it too")
		w.rejects(owner.secret("db", "b"), "belongs to the set tmp")
		w.accepts(copied, "workspace/app pruned", "secret/db pruned")
	})
}

func TestAPrintedDocumentAppliesOnlyWhileItIsCurrent(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx, home, away := t.Context(), fromSet("prod"), fromSet("tmp")
		w.accepts(home.workspace("app", workspace.Spec{}).profile("p", workspace.Profile{}))
		first := w.print("app")
		edited := first
		edited.Metadata.Labels = map[string]string{"tier": "1"}
		w.accepts(away.printed(edited), "workspace/app configured")
		w.accepts(away.printed(edited), "workspace/app unchanged")
		w.rejects(away.printed(first), "generation 1 of workspace app, which is now at 2")
		w.rejects(home.takingOver().printed(first), "would undo later edits")
		equal(t, "the generation that conditions have seen", w.status("app").Conditions[0].ObservedGeneration, 2)

		profile, err := w.Views.Profiles().Get(ctx, admin, org, "p")
		must(t, err)
		oldProfile := away
		oldProfile.Profiles = []protocol.Profile{profile}
		newProfile := away
		profile.Metadata.Labels = map[string]string{"tier": "1"}
		newProfile.Profiles = []protocol.Profile{profile}
		w.accepts(newProfile, "profile/p configured")
		w.rejects(oldProfile, "generation 1 of profile p")

		// Both kept their owner, and gained no keeper.
		latest := w.print("app")
		w.accepts(home.pruning(), "workspace/app pruned", "profile/p pruned")
		w.rejects(away.printed(latest), "has since been deleted")
		w.rejects(newProfile, "has since been deleted")
		w.accepts(home.workspace("app", workspace.Spec{}))
		w.rejects(home.printed(latest), "has since been deleted")

		founder := admin
		founder.ID = access.AdminID
		_, err = w.Organizations.CreateOrganization(ctx, founder, protocol.OrganizationChange{Name: new("other")})
		must(t, err)
		_, err = w.Documents.Apply(ctx, admin, "other", protocol.ApplyRequest(newProfile.printed(latest)))
		must(t, err)
	})
}

func TestACutOffDocumentEmptiesNothing(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		set := fromSet("prod")
		blank := func(r batchOf, kind protocol.Kind, name string) batchOf {
			r.Origins = []protocol.DocumentOrigin{{Kind: kind, Name: name, Blank: true}}
			return r
		}
		w.accepts(
			set.workspace("app", module("a")).workspace(
				"cli", approving(workspace.ApproveManual),
			).stack("shop", workspace.Child{Name: "front"}),
		)
		w.rejects(set.workspace("app", approving(workspace.ApproveAuto)), "would become CLI-driven", "execution: remote")
		w.rejects(blank(set.workspace("cli", workspace.Spec{}), protocol.KindWorkspace, "cli"), "may have been cut off")
		w.rejects(blank(set.stack("shop"), protocol.KindStack, "shop"), "may have been cut off")
		for range 2 {
			w.accepts(blank(set.workspace("new", workspace.Spec{}), protocol.KindWorkspace, "new"))
		}
		w.accepts(set.workspace("app", workspace.Spec{Execution: workspace.RemoteExecution}))
		w.wantReason("app", "CLIDriven")
	})
}
