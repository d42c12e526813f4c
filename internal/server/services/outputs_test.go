package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/states"
)

// publish gives the workspace network a state with the outputs id and password.
func (w *world) publish(serial int, idIsSensitive bool) {
	w.t.Helper()
	w.declare("network", module(fmt.Sprint(serial)))
	w.take(protocol.JobPlan, "network").finish(planned(run.Change{Address: "a.b", Action: run.Create}))
	apply := w.take(protocol.JobApply, "network")
	apply.save(fmt.Appendf(nil, `{"version": 4, "serial": %d, "lineage": "l", "outputs": {
		"id": {"value": "vpc-1", "type": "string", "sensitive": %t},
		"password": {"value": "hunter-output", "type": "string", "sensitive": true}},
		"resources": [{"mode": "managed", "type": "a", "name": "b", "instances": [{"attributes": {"k": "hunter-key"}}]}]}`,
		serial, idIsSensitive))
	apply.finish(run.Result{Outcome: run.Succeeded})
}

// grantOnNetwork gives the team of a caller a level on the workspace network, and returns the caller with it.
func (w *world) grantOnNetwork(c access.Caller, level access.Level) access.Caller {
	w.t.Helper()
	request := protocol.GrantRequest{Team: c.ID, Level: level, Workspace: "network"}
	g, err := w.Teams.SetGrant(w.t.Context(), admin, org, request)
	must(w.t, err)
	c.Levels[g.Scope.Workspace] = level
	return c
}

func (w *world) audited(action string) int {
	w.t.Helper()
	found, err := w.Organizations.Audit(w.t.Context(), admin, org, protocol.AuditQuery{Action: action})
	must(w.t, err)
	return len(found.Items)
}

func TestVarsFromGivesASensitiveOutputOnlyToThoseWhoMayRevealIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.publish(1, false)
		using := func(output string) workspace.Spec {
			from := map[string]workspace.Ref{"v": {Workspace: "network", Output: output}}
			return workspace.Spec{Module: "#", Project: "shop", VarsFrom: from}
		}
		shop := w.teamCaller("shop", access.LevelAdmin, "shop")
		refused(t, "with no grant", w.declareAs(shop, "app", using("id")), fault.Forbidden)
		for _, level := range []access.Level{access.LevelRead, access.LevelOutputs} {
			shop = w.grantOnNetwork(shop, level)
			refused(t, "a sensitive output", w.declareAs(shop, "app", using("password")), fault.Forbidden)
		}
		must(t, w.declareAs(shop, "app", using("id")))
		w.pass(0)
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed})

		w.publish(2, true)
		must(t, w.declareAs(shop, "app", using("id")))
		w.pass(0)
		equal(t, "why it waits", w.status("app").Reason, "SensitiveOutput")
		w.wantNoJob()

		must(t, w.declareAs(w.grantOnNetwork(shop, access.LevelPlan), "app", using("id")))
		// What is named already may stay, whoever applies the document next.
		must(t, w.declareAs(w.grantOnNetwork(shop, access.LevelOutputs), "app", using("id")))
		// The plan that failed is retried only after a pause.
		w.pass(time.Hour)
		w.take(protocol.JobPlan, "app")
	})
}

func TestARunGetsOnlyTheOutputsOfAnotherWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.publish(1, false)
		version, err := w.States.CurrentState(ctx, admin, ref("network"))
		must(t, err)
		shop := w.teamCaller("shop", access.LevelAdmin, "shop")
		w.declare("app", workspace.Spec{Module: "#", Project: "shop"})
		plan := w.take(protocol.JobPlan, "app")
		engine, err := w.Authenticate(ctx, plan.Run.Token)
		must(t, err)
		download := func(c access.Caller, wantPassword bool) []byte {
			t.Helper()
			file, err := w.States.StateFile(ctx, c, version.ID)
			must(t, err)
			equal(t, "whether it has the plain output", strings.Contains(string(file), "vpc-1"), true)
			equal(t, "whether it has the sensitive one", strings.Contains(string(file), "hunter-output"), wantPassword)
			equal(t, "whether it has a resource", strings.Contains(string(file), "hunter-key"), false)
			return file
		}

		w.grantOnNetwork(shop, access.LevelRead)
		_, err = w.States.CurrentStateForCLI(ctx, engine, authz.Ref{ID: version.WorkspaceID})
		refused(t, "a read that the CLI must not take for an empty state", err, fault.Forbidden)
		w.grantOnNetwork(shop, access.LevelOutputs)
		download(engine, false)
		_, err = w.States.StateOutput(ctx, engine, version.ID, "password")
		refused(t, "the sensitive output by name", err, fault.Forbidden)

		_, err = w.States.Share(ctx, admin, ref("network"), states.SharingChange{Add: []authz.Ref{ref("app")}})
		must(t, err)
		download(engine, true)
		file := download(engine, true)
		equal(t, "reveals on record", w.audited("output.reveal"), 1)
		_, err = w.States.PullState(ctx, engine, ref("network"), version.ID)
		refused(t, "the whole state", err, fault.NotFound)
		_, err = w.States.AdoptState(ctx, admin, ref("app"), file, "")
		equal(t, "whether the copy is refused as a state", strings.Contains(fmt.Sprint(err), "only the outputs"), true)

		plan.finish(planned(run.Change{Address: "a.b", Action: run.Create}))
		w.take(protocol.JobApply, "app").apply()
		_, err = w.Workspaces.StartSync(ctx, admin, ref("app"), true)
		must(t, err)
		checker, err := w.Authenticate(ctx, w.take(protocol.JobPlan, "app").Run.Token)
		must(t, err)
		download(checker, true)
		equal(t, "reveals on record after a check", w.audited("output.reveal"), 1)
	})
}
