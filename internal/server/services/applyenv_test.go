package services_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

func (w *world) tryProfile(name string, spec workspace.Profile) error {
	return w.tryApply(protocol.Documents{Profiles: []protocol.Profile{{Header: header(protocol.KindProfile, name),
		Spec: spec}}})
}

// cloudProfile lets plans read, and applies write with the key in Secret writer.
func cloudProfile() workspace.Profile {
	return workspace.Profile{
		Env:          map[string]string{"CLOUD_KEY": "reads"},
		ApplyEnv:     map[string]string{"CLOUD_ROLE": "writes-role"},
		ApplyEnvFrom: map[string]workspace.SecretKey{"CLOUD_KEY": {Secret: "writer", Key: "key"}},
	}
}

func (j *job) wantOnlyReads() *job {
	j.w.t.Helper()
	whole, err := json.Marshal(j.Job)
	must(j.w.t, err)
	equal(j.w.t, "whether the "+string(j.Kind)+" has what is for applies", strings.Contains(string(whole), "writes-"),
		false)
	return j
}

func (j *job) wantKey(key string) *job {
	j.w.t.Helper()
	equal(j.w.t, "the apply's key", j.Run.Inputs.Env["CLOUD_KEY"], key)
	return j
}

func TestOnlyAppliesGetTheirCredentialsAndNewOnesStartNoRun(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.putSecret("writer", map[string]string{"key": "writes-1"})
		must(t, w.tryProfile("cloud", cloudProfile()))
		w.declare("app", synced("1m", "cloud"))
		w.take(protocol.JobPlan, "app").wantOnlyReads().finish(planned(created))
		apply := w.take(protocol.JobApply, "app").wantKey("writes-1")
		equal(t, "what the apply masks", strings.Join(apply.Run.Inputs.Secrets, " "), "writes-1")
		apply.apply()

		w.putSecret("writer", map[string]string{"key": "writes-2"})
		w.pass(0)
		w.wantNoJob()
		w.pass(2 * time.Minute)
		w.takeCheck("app").wantOnlyReads().finish(planned())
		w.upload("app", lifecycle.RunRequest{PlanOnly: true})
		w.take(protocol.JobPlan, "app").wantOnlyReads().finish(planned())

		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindSecret, "writer", protocol.DeleteRequest{})
		refused(t, "deleting the Secret", err, fault.Conflict)
		_, err = w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{})
		must(t, err)
		w.take(protocol.JobPlan, "app").wantOnlyReads().finish(planned(run.Change{Address: "x.a", Action: run.Delete}))
		w.take(protocol.JobApply, "app").wantKey("writes-2")
	})
}

func TestAddingCredentialsForAppliesStartsNoRunAndTripsNoGate(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		plan := planned(created)
		plan.Evidence = &run.Evidence{Providers: []run.Setting{}}
		must(t, w.tryProfile("cloud", workspace.Profile{Env: cloudProfile().Env}))
		w.declare("app", workspace.Spec{Module: "# 1", Profiles: []string{"cloud"}})
		w.take(protocol.JobPlan, "app").finish(plan)
		w.take(protocol.JobApply, "app").wantKey("reads").apply()

		w.putSecret("writer", map[string]string{"key": "writes-1"})
		must(t, w.tryProfile("cloud", cloudProfile()))
		w.pass(0)
		w.wantNoJob()
		w.declare("app", workspace.Spec{Module: "# 2", Profiles: []string{"cloud"}})
		plan.Evidence.Gone = []run.Gone{{Addresses: []string{"x.a"}, All: true}}
		w.take(protocol.JobPlan, "app").finish(plan)
		w.take(protocol.JobApply, "app").wantKey("writes-1")
	})
}

func TestAnApplyNeverUsesTheCredentialsOfAnAccountThatItsPlanOverrode(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.putSecret("writer", map[string]string{"key": "writes-1"})
		must(t, w.tryProfile("cloud", cloudProfile()))
		must(t, w.tryProfile("other", workspace.Profile{Env: map[string]string{"CLOUD_KEY": "other account"}}))
		w.declare("app", workspace.Spec{Module: "#", Profiles: []string{"cloud", "other"}})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		w.take(protocol.JobApply, "app").wantKey("other account")

		err := w.tryProfile("late", workspace.Profile{ApplyEnv: map[string]string{"TF_VAR_role": "admin"}})
		refused(t, "an input variable for applies only", err, fault.Invalid)
	})
}

func TestADestroyWhoseCredentialsAreGoneSaysSoAndAppliesNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.putSecret("writer", map[string]string{"key": "writes-1"})
		must(t, w.tryProfile("cloud", cloudProfile()))
		w.converge("app", workspace.Spec{Module: "#", Profiles: []string{"cloud"}})
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{})
		must(t, err)
		plan := w.take(protocol.JobPlan, "app")
		_, err = w.Documents.Delete(t.Context(), admin, org, protocol.KindSecret, "writer",
			protocol.DeleteRequest{DespiteUse: true})
		must(t, err)
		plan.finish(planned(run.Change{Address: "x.a", Action: run.Delete}))
		w.wantNoJob()
		w.wantTexts(w.run(plan.Run.RunID).Message, []string{"Nothing was applied", "Secret writer"})
	})
}
