package services_test

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

func says(t *testing.T, text, part string, want bool) {
	t.Helper()
	equal(t, fmt.Sprintf("whether %q has %q", text, part), strings.Contains(text, part), want)
}

func usingOut(upstream, project string) workspace.Spec {
	from := map[string]workspace.Ref{"v": {Workspace: upstream, Output: "out"}}
	return workspace.Spec{Module: "#", Project: project, VarsFrom: from}
}

// borrower returns the team shop, which has the level outputs on the workspace network.
func (w *world) borrower() access.Caller {
	w.t.Helper()
	w.declare("network", workspace.Spec{})
	w.push("network", 1, "vpc-1")
	return w.grantOnNetwork(w.teamCaller("shop", access.LevelAdmin, "shop"), access.LevelOutputs)
}

func (w *world) revokeOnNetwork(c access.Caller) {
	w.t.Helper()
	request := protocol.GrantRequest{Team: c.ID, Level: access.LevelOutputs, Workspace: "network"}
	g, err := w.Teams.SetGrant(w.t.Context(), admin, org, request)
	must(w.t, err)
	_, err = w.Teams.ChangeGrant(w.t.Context(), admin, g.ID, "")
	must(w.t, err)
	delete(c.Levels, g.Scope.Workspace)
	w.pass(0)
}

func TestOutputsStopFlowingWithTheGrant(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		shop := w.borrower()
		must(t, w.declareAs(shop, "web", usingOut("network", "shop")))
		w.declare("blessed", usingOut("network", "shop"))
		w.work()

		w.revokeOnNetwork(shop)
		w.wantReason("web", "OutputsRevoked", "`furrow grant set TEAM outputs --workspace network`")
		w.wantNoJob()
		w.grantOnNetwork(shop, access.LevelOutputs)
		w.pass(0)
		w.wantPhase("web", workspace.Ready)
		w.wantNoJob()

		w.revokeOnNetwork(shop)
		must(t, w.declareAs(shop, "web", usingOut("network", "shop")))
		w.push("network", 2, "vpc-2")
		w.pass(0)
		w.take(protocol.JobPlan, "blessed")
		w.wantNoJob()
		w.wantReason("web", "OutputsRevoked")

		w.grantOnNetwork(shop, access.LevelOutputs)
		w.pass(0)
		equal(t, "the value", string(w.take(protocol.JobPlan, "web").Run.Inputs.Vars["v"]), `"vpc-2"`)
	})
}

func TestOutputsThatSchema9BorrowedFlowUntilALaterRevocation(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		shop := w.borrower()
		must(t, w.declareAs(shop, "web", usingOut("network", "shop")))
		w.work()
		w.revokeOnNetwork(shop)
		released := w.storedWorkspace("web")
		released.OutputLoans = nil
		must(t, w.store.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveWorkspace(released) }))

		w.push("network", 2, "vpc-2")
		w.work()
		w.wantPhase("web", workspace.Ready)
		w.grantOnNetwork(shop, access.LevelOutputs)
		w.pass(0)
		w.revokeOnNetwork(shop)
		w.wantReason("web", "OutputsRevoked")
	})
}

func TestAdviceNamesNoCommandOnAnotherProjectsWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("network", workspace.Spec{})
		shop := w.grantOnNetwork(w.teamCaller("shop", access.LevelAdmin, "shop"), access.LevelOutputs)
		must(t, w.declareAs(shop, "web", usingOut("network", "shop")))
		says(t, w.wantPhase("web", workspace.Waiting).Message, "furrow get", false)
		w.declare("network", module("1"))
		w.work()
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "network", protocol.DeleteRequest{})
		must(t, err)
		says(t, w.status("network").Message, "an admin of the organization", true)
	})
}
