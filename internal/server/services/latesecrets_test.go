package services_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

func (w *world) setPassword(value string, sensitive bool) {
	w.t.Helper()
	v := variable.Variable{Key: "password", Category: variable.Terraform, Value: value, Sensitive: sensitive}
	_, err := w.Variables.AddVariable(w.t.Context(), admin, ref("app"), v, true)
	must(w.t, err)
}

// applyOutput applies a state whose output has the value.
func (w *world) applyOutput(value string) {
	w.t.Helper()
	w.upload("app", lifecycle.RunRequest{AutoApply: new(true)})
	w.take(protocol.JobPlan, "app").finish(planned(created))
	w.saveOutput(value)
}

func (w *world) saveOutput(value string) {
	w.t.Helper()
	apply := w.take(protocol.JobApply, "app")
	apply.save(stateFile(w.status("app").State.Serial+1, value))
	apply.finish(succeeded)
}

// comparison draws how a state version differs from the one before.
func (w *world) comparison(versionID string) (drawn []run.Change) {
	w.t.Helper()
	compared, err := w.States.CompareStates(w.t.Context(), admin, ref("app"), versionID, "", true)
	must(w.t, err)
	for _, change := range compared.Changes {
		drawn = append(drawn, change.Draw(false))
	}
	equal(w.t, "whether the versions differ", len(drawn) > 0, true)
	return drawn
}

func TestAWorkersOwnSecretIsMaskedInTheState(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		const key = "key-of-the-worker"
		w.declare("app", workspace.Spec{})
		w.applyOutput("first")
		w.upload("app", lifecycle.RunRequest{AutoApply: new(true)})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		apply := w.take(protocol.JobApply, "app")
		apply.save(stateFile(w.status("app").State.Serial+1, key))
		apply.finish(run.Result{Outcome: run.Succeeded, SecretsInState: []string{key}})

		outputs, err := w.States.Outputs(t.Context(), admin, ref("app"), protocol.OutputQuery{Masked: true})
		must(t, err)
		version, err := w.States.CurrentState(t.Context(), admin, ref("app"))
		must(t, err)
		views := map[string]any{"status": w.status("app"), "outputs": outputs, "comparison": w.comparison(version.ID)}
		for name, view := range views {
			encoded, err := json.Marshal(view)
			must(t, err)
			equal(t, "whether the key is in the "+name, strings.Contains(string(encoded), key), false)
		}
	})
}

// views returns, by name, what a page or the API shows of a run and of its workspace.
func (w *world) views(runID string) map[string]string {
	w.t.Helper()
	ctx, shown := w.t.Context(), map[string]string{}
	note := func(name string, view any, err error) {
		must(w.t, err)
		encoded, err := json.Marshal(view)
		must(w.t, err)
		shown[name] = string(encoded)
	}
	note("status", w.status("app"), nil)
	note("run", w.run(runID), nil)
	note("log", w.logAs(admin, runID, run.PlanPhase), nil)
	diff, err := w.Runs.ChangeDiff(ctx, admin, runID, created.Address, false)
	note("diff", diff, err)
	excerpt, err := w.Runs.LogExcerpt(ctx, admin, runID, run.PlanPhase, 0, 100)
	note("excerpt", string(excerpt.Data), err)
	rendered, err := w.Runs.PlanDocument(ctx, admin, runID, protocol.RenderedPlan)
	note("rendered plan", string(rendered), err)
	version, err := w.States.CurrentState(ctx, admin, ref("app"))
	must(w.t, err)
	note("comparison", w.comparison(version.ID), nil)
	return shown
}

func TestAStateThatIsPutBackKeepsItsSecrets(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{})
		w.setPassword("first-secret", true)
		w.applyOutput("first-secret")
		first, err := w.States.CurrentState(t.Context(), admin, ref("app"))
		must(t, err)
		w.setPassword("second-secret", true)
		w.applyOutput("second-secret")
		w.applyOutput("second-secret")
		back, err := w.States.Rollback(t.Context(), admin, ref("app"), first.ID)
		must(t, err)

		for name, view := range map[string]any{"status": w.status("app"), "comparison": w.comparison(back.ID)} {
			encoded, err := json.Marshal(view)
			must(t, err)
			equal(t, "whether the "+name+" shows a secret", strings.Contains(string(encoded), "-secret"), false)
		}
		w.upload("app", lifecycle.RunRequest{PlanOnly: true})
		masked := w.take(protocol.JobPlan, "app").Run.Inputs.Secrets
		equal(t, "whether the next plan masks the first secret", slices.Contains(masked, "first-secret"), true)
	})
}

func TestAValueThatIsMadeSensitiveIsHiddenInEarlierRuns(t *testing.T) {
	const value = "open-sesame"
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.declare("app", workspace.Spec{})
		w.setPassword(value, false)
		id := w.upload("app", lifecycle.RunRequest{AutoApply: new(true)})
		plan := w.take(protocol.JobPlan, "app")
		must(t, w.Dispatch.AppendLog(ctx, plan.lease, 0, []byte("password = "+value+"\n")))
		must(
			t,
			w.Dispatch.Upload(ctx, plan.lease, protocol.RenderedPlan, bytes.NewReader(fmt.Appendf(nil, `{"after":%q}`, value))),
		)
		change := created
		change.Attributes = []run.AttributeChange{{Path: "password", After: value}}
		plan.finish(planned(change))
		w.saveOutput(value)
		for name, view := range w.views(id) {
			equal(t, "whether the "+name+" shows the plain value", strings.Contains(view, value), true)
		}

		w.setPassword(value, true)
		for name, view := range w.views(id) {
			if strings.Contains(view, value) {
				t.Errorf("the %s still shows the value: %s", name, view)
			}
		}
		var pieces []byte
		for offset := range int64(len(w.logAs(admin, id, run.PlanPhase))) {
			rest, err := w.Runs.RunLog(ctx, admin, id, run.PlanPhase, offset, false)
			must(t, err)
			pieces = append(pieces, rest.Data[0])
		}
		equal(t, "whether the log shows it in pieces", strings.Contains(string(pieces), "sesame"), false)
	})
}
