package services_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
)

func (w *world) makeSet(name string, change protocol.VariableSetChange) authz.Ref {
	w.t.Helper()
	change.Name = &name
	set, err := w.Variables.CreateVariableSet(w.t.Context(), admin, org, change)
	must(w.t, err)
	return authz.Ref{ID: set.ID}
}

func (w *world) share(set authz.Ref, category variable.Category, key, value string) {
	w.t.Helper()
	_, err := w.Variables.AddSetVariable(
		w.t.Context(), admin, set, variable.Variable{Key: key, Value: value, Category: category}, true,
	)
	must(w.t, err)
}

func attached(names ...string) protocol.VariableSetChange {
	return protocol.VariableSetChange{Workspaces: protocol.TargetChange{Add: names}}
}

func TestASetReplansOnlyTheWorkspacesThatItChanges(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		own := module("own")
		own.Vars = map[string]json.RawMessage{"region": quoted("spec")}
		w.converge("own", own)
		w.converge("plain", module("plain"))
		w.converge("outside", module("outside"))
		set := w.makeSet("shared", attached("own", "plain"))

		w.share(set, variable.Terraform, "region", "first")
		w.pass(0)
		outdated := w.take(protocol.JobPlan, "plain")
		w.wantNoJob()
		w.share(set, variable.Terraform, "region", "second")
		outdated.finish(planned(created))
		equal(t, "the status of the plan with the old value", w.run(outdated.Run.RunID).Status, run.Discarded)
		w.pass(0)
		w.take(protocol.JobPlan, "plain").finish(planned(created))
		apply := w.take(protocol.JobApply, "plain")
		equal(t, "the region", string(apply.Run.Inputs.Vars["region"]), `"second"`)
		apply.apply()

		_, err := w.Variables.UpdateVariableSet(t.Context(), admin, set, protocol.VariableSetChange{Priority: new(true)})
		must(t, err)
		w.pass(0)
		equal(t, "the region over the spec's", string(w.take(protocol.JobPlan, "own").Run.Inputs.Vars["region"]), `"second"`)
		w.wantNoJob()

		must(t, w.Variables.DeleteVariableSet(t.Context(), admin, set))
		w.pass(0)
		equal(t, "the variables without the set", len(w.take(protocol.JobPlan, "plain").Run.Inputs.Vars), 0)
	})
}

func TestAGlobalSetIsWorkedOffInBatchesAndUpstreamFirst(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("up", module("up"))
		down := module("down")
		down.DependsOn = []string{"up"}
		w.converge("down", down)
		var docs protocol.Documents
		for i := range 220 {
			docs.Workspaces = append(docs.Workspaces, document(fmt.Sprint("idle-", i), workspace.Spec{}))
		}
		must(t, w.tryApply(docs))

		w.share(w.makeSet("all", protocol.VariableSetChange{Global: new(true)}), variable.Env, "REGION", "x")
		w.wantNoJob()
		wait, err := w.Lifecycle.ReconcileDue(t.Context())
		must(t, err)
		equal(t, "whether more are due after one batch", wait <= 0, true)
		w.pass(0)
		w.take(protocol.JobPlan, "up").finish(planned())
		w.take(protocol.JobApply, "up").apply()
		w.pass(0)
		equal(t, "the environment", w.take(protocol.JobPlan, "down").Run.Inputs.Env["REGION"], "x")
	})
}

func TestASetsNewCredentialsOutdateATrace(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		// Under create-only, new credentials start no run.
		spec := synced("1m")
		spec.Policy = workspace.CreateOnly
		w.traced(spec)
		w.share(w.makeSet("shared", attached("a")), variable.Env, "AWS_REGION", "other")
		w.pass(time.Minute)
		w.trace(run.InputsChanged)
	})
}

func TestASetOutdatesAPersonsPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("cli", workspace.Spec{})
		set := w.makeSet("shared", attached("cli"))
		id := w.upload("cli", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "cli").finish(planned(created))
		w.share(set, variable.Terraform, "region", "new")
		refused(t, "the approval", w.Runs.ActOnRun(t.Context(), admin, id, protocol.Approve), fault.Conflict)
	})
}

func TestDestroyUsesTheSetsPresentCredentials(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		set := w.makeSet("all", protocol.VariableSetChange{Global: new(true)})
		w.share(set, variable.Env, "KEY", "old")
		w.share(set, variable.Terraform, "size", "old")
		w.converge("app", module("app"))
		w.share(set, variable.Env, "KEY", "new")
		w.share(set, variable.Terraform, "size", "new")
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{})
		must(t, err)
		job := w.take(protocol.JobPlan, "app").Run
		equal(
			t, "the destroy's inputs",
			fmt.Sprint(job.Options.Destroy, job.Inputs.Env, string(job.Inputs.Vars["size"])),
			`true map[KEY:new]"old"`,
		)
	})
}

func TestSetsRefuseWhatWouldBeAmbiguousOrReachTooFar(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.declare("app", workspace.Spec{})
		first := w.makeSet("first", protocol.VariableSetChange{Global: new(true)})
		secret, err := w.Variables.AddSetVariable(ctx, admin, first, variable.Variable{
			Key:       "K",
			Value:     "hunter2",
			Category:  variable.Env,
			Sensitive: true,
		}, false)
		must(t, err)
		_, err = w.Variables.EditSetVariable(ctx, admin, first, secret.ID, func(v *variable.Variable) error {
			v.Sensitive = false
			return nil
		})
		refused(t, "making a value readable", err, fault.Invalid)

		ws, err := w.Workspaces.Workspace(ctx, admin, ref("app"))
		must(t, err)
		lead := access.Caller{
			Kind:   access.KindUser,
			Name:   "lead",
			Member: []string{ws.OrgID},
			Levels: map[string]access.Level{ws.ProjectID: access.LevelAdmin},
		}
		for what, c := range map[string]struct {
			caller access.Caller
			change protocol.VariableSetChange
			want   fault.Code
		}{
			"a taken name": {admin, protocol.VariableSetChange{Name: new("first")}, fault.Invalid},
			"no name":      {admin, protocol.VariableSetChange{Name: new("")}, fault.Invalid},
			"a second global value": {
				admin,
				protocol.VariableSetChange{Global: new(true), Variables: []variable.Variable{{Key: "K", Category: variable.Env}}},
				fault.Invalid,
			},
			"a missing workspace": {admin, attached("absent"), fault.NotFound},
			"a project's global set": {
				lead, protocol.VariableSetChange{Owner: ws.ProjectID, Global: new(true)}, fault.Invalid,
			},
			"a project's admin, beyond": {lead, attached("app"), fault.Forbidden},
			"too much": {admin, protocol.VariableSetChange{Variables: []variable.Variable{
				{Key: "A", Category: variable.Env, Value: strings.Repeat("x", variable.MaxSetSize)},
				{Key: "B", Category: variable.Env, Value: "x"},
			}}, fault.TooLarge},
		} {
			if c.change.Name == nil {
				c.change.Name = new("second")
			}
			_, err := w.Variables.CreateVariableSet(ctx, c.caller, org, c.change)
			refused(t, what, err, c.want)
		}
		_, err = w.Variables.CreateVariableSet(ctx, lead, org, protocol.VariableSetChange{
			Name:       new("own"),
			Owner:      access.DefaultProject,
			Workspaces: protocol.TargetChange{Add: []string{"app"}},
		})
		must(t, err)
		visible, err := w.Variables.VariableSets(ctx, lead, org)
		must(t, err)
		equal(t, "what a project's admin sees",
			fmt.Sprint(len(visible), visible[0].Name, visible[0].Workspaces[0].Name), "1ownapp")
	})
}
