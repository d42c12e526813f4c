package gate

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/drift"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// ordinary is an edit of a variable in a workspace that has been applied.
func ordinary() Snapshot {
	inputs := func(value string) Inputs {
		return Inputs{
			Inputs: run.Inputs{TypedDigits: true, Vars: map[string]json.RawMessage{"v": []byte(value)}, OwnVars: []string{"v"}},
			Evidence: run.Evidence{
				Variables: map[string]run.Input{"v": {Digest: value}},
				Environment: []run.Setting{
					{Name: "AWS_REGION", Digest: "a", Place: true},
					{Name: "AWS_SECRET_ACCESS_KEY", Digest: "a", Secret: true},
				},
				Providers: []run.Setting{{Name: "default_tags of provider aws", Digest: "a"}},
			},
		}
	}
	return Snapshot{
		Workspace: &workspace.Workspace{
			Name: "app", Spec: workspace.Spec{Module: "#"}.WithDefaults(), AttemptedRunID: "run-1",
			Applied: &workspace.Applied{}, State: workspace.State{Resources: 2},
		},
		Run:    &run.Run{Origin: run.FromReconciler, Operation: run.OpDeploy, Fingerprint: "now"},
		Plan:   run.Plan{Counts: run.Counts{Add: 1}, Changes: []run.Change{{Address: "x.a", Action: run.Create}}},
		Before: inputs("1"), Now: inputs("2"),
	}
}

type edit func(*Snapshot)

func first(f *Snapshot) {
	f.Workspace.AttemptedRunID, f.Workspace.State.Resources, f.Before = "", 0, Inputs{}
}

func noChanges(f *Snapshot) { f.Plan = run.Plan{} }

func onlyOutputs(f *Snapshot) {
	f.Plan = run.Plan{Counts: run.Counts{Outputs: 1}, Changes: []run.Change{{Address: "output.o", Action: run.Update}}}
}

func gone(all bool) edit {
	return func(f *Snapshot) { f.Now.Evidence.Gone = []run.Gone{{Addresses: []string{"x.a"}, All: all}} }
}

func newRegion(f *Snapshot) { f.Now.Evidence.Environment[0].Digest = "b" }

func newKey(f *Snapshot) { f.Now.Evidence.Environment[1].Digest = "b" }

func dropped(f *Snapshot) {
	f.Now.Vars, f.Now.Evidence.Variables["v"] = nil, run.Input{Digest: "default", Defaulted: true}
}

func fromSet(f *Snapshot) { f.Before.OwnVars = nil }

func mistyped(f *Snapshot) { f.Now.Evidence.Undeclared = []string{"vv"} }

func oldRelease(f *Snapshot) { f.Before.TypedDigits, f.Before.Evidence = false, run.Evidence{} }

func sameVars(f *Snapshot) { f.Now.Vars = f.Before.Vars }

func guard(approval workspace.Approval, policy workspace.Policy, fingerprint string) edit {
	return func(f *Snapshot) {
		f.Workspace.Spec.Approval = workspace.ApproveAuto
		f.Workspace.FormerGuard = &workspace.Guard{Approval: approval, Policy: policy, Fingerprint: fingerprint}
	}
}

func synced(policy workspace.Policy, ignored ...string) edit {
	return func(f *Snapshot) {
		f.Sync = &workspace.Sync{Enabled: new(true), Policy: policy}
		if len(ignored) > 0 {
			f.Sync.Ignore = []drift.Pattern{{Attributes: ignored}}
		}
	}
}

func undone(f *Snapshot) {
	f.Now.Evidence.Undone = []run.Change{{
		Address:    "x.a",
		Action:     run.Update,
		Attributes: []run.AttributeChange{{Path: "size"}},
	}}
}

func TestEachGateFiresOnItsMistakeAndIsQuietOnOrdinaryWork(t *testing.T) {
	stateFile := func(f *Snapshot) { f.Now.Evidence.StateFiles = []string{"terraform.tfstate"} }
	ownBlock := func(f *Snapshot) { f.Now.Evidence.ModuleBackend = "s3" }
	key := func(f *Snapshot) { f.Workspace.Spec.StateKey = "k" }
	translated := func(f *Snapshot) { f.Workspace.Translated = true }
	adopted := func(f *Snapshot) { f.Workspace.State.Adopted = true }
	restored := func(f *Snapshot) { f.Workspace.MayLackSince = time.Unix(1, 0) }
	wentBack := func(f *Snapshot) { f.Workspace.State.WentBack = true }
	upstreamBack := func(f *Snapshot) {
		f.WentBack = []string{"net"}
		f.Workspace.Spec.VarsFrom = map[string]workspace.Ref{"v": {Workspace: "net", Output: "o"}}
	}
	reread := func(f *Snapshot) { f.Now.Evidence.Reread = []string{"v"} }
	for _, c := range []struct {
		name, want string
		edits      []edit
	}{
		{"an edit", "", nil},
		{"a first apply", "", []edit{first}},
		{"a state file", ExistingState, []edit{first, stateFile}},
		{"a state file that was left after the first apply", "", []edit{stateFile}},
		{"a state file, and nothing to create", "", []edit{first, stateFile, onlyOutputs}},
		{"another host", ExistingState, []edit{first, func(f *Snapshot) { f.Now.Evidence.ModuleHost = "h" }}},
		{"an orphan", ExistingState, []edit{first, func(f *Snapshot) { f.Orphan = &workspace.Workspace{} }}},
		{"a backend that is replaced", ExistingState, []edit{first, ownBlock}},
		{"a new module's own backend", "", []edit{first, ownBlock, func(f *Snapshot) {
			f.Now.Backend = backend.Target{Type: "s3", FromModule: true}
		}}},
		{"a key that names nothing", ExistingState, []edit{first, key}},
		{"a CLI workspace that names nothing", ExistingState, []edit{first, func(f *Snapshot) {
			f.Workspace.Spec.TerraformWorkspace = "prdo"
		}}},
		{"a converge uid that names nothing", ExistingState, []edit{first, translated, func(f *Snapshot) {
			f.Workspace.Spec.StateID = "u"
		}}},
		{"a new Firestartr claim", "", []edit{first, key, ownBlock, translated}},
		{"an adopted state that differs", AdoptedState, []edit{adopted}},
		{"an adopted state with a new output", "", []edit{adopted, onlyOutputs}},
		{"a new region", ResourcesVanished, []edit{gone(false), newRegion}},
		{"a new region, and nothing to do", ResourcesVanished, []edit{gone(true), newRegion, noChanges}},
		{"a new region with nothing gone", "", []edit{newRegion}},
		{"everything deleted by hand", "", []edit{gone(true)}},
		{"a rotated key, and one resource deleted by hand", "", []edit{gone(false), newKey}},
		{"a key of another account", ResourcesVanished, []edit{gone(true), newKey}},
		{"credentials taken away", ResourcesVanished, []edit{gone(false), func(f *Snapshot) {
			f.Now.Evidence.Environment = f.Now.Evidence.Environment[:1]
		}}},
		{"new tags, and one resource deleted by hand", "", []edit{gone(false), func(f *Snapshot) {
			f.Now.Evidence.Providers[0].Digest = "b"
		}}},
		{"the first edit after an upgrade finds resources gone", ResourcesVanished, []edit{oldRelease, gone(false)}},
		{"the first repair after an upgrade", "", []edit{oldRelease, gone(true), sameVars}},
		{"a restore", Restored, []edit{restored}},
		{"a restore, and nothing to do", "", []edit{restored, noChanges}},
		{"a rollback", StateWentBack, []edit{wentBack, adopted}},
		{"a rollback, and nothing to do", "", []edit{wentBack, noChanges}},
		{"an upstream's older output", StateWentBack, []edit{upstreamBack}},
		{"an upstream that went back with the same output", "", []edit{upstreamBack, sameVars}},
		{"a key dropped from the document", "", []edit{dropped}},
		{"a mistyped key", InputLost, []edit{dropped, mistyped}},
		{"a key mistyped in a variable file", InputLost, []edit{dropped, mistyped, func(f *Snapshot) {
			f.Before.Vars = nil
		}}},
		{"a key dropped beside one that was always undeclared", "", []edit{dropped, mistyped, func(f *Snapshot) {
			f.Before.Evidence.Undeclared = []string{"vv"}
		}}},
		{"a deleted set", InputLost, []edit{dropped, fromSet}},
		{"a -var of a destroy", "", []edit{dropped, fromSet, func(f *Snapshot) {
			f.Workspace.Applied, f.Workspace.State.Empty = nil, true
		}}},
		{"a deleted set that changes nothing", "", []edit{dropped, fromSet, noChanges}},
		{"a value moved from a set to a file", "", []edit{fromSet, func(f *Snapshot) {
			f.Now.Vars, f.Now.Evidence.Variables["v"] = nil, run.Input{Digest: "1"}
		}}},
		{
			"manual taken away with an edit", GuardWeakened,
			[]edit{guard(workspace.ApproveManual, workspace.FullControl, "before")},
		},
		{"manual taken away alone", "", []edit{guard(workspace.ApproveManual, workspace.FullControl, "now")}},
		{
			"destructive taken away from a plan that only adds", "",
			[]edit{guard(workspace.ApproveDestructive, workspace.FullControl, "before")},
		},
		{"observe taken away with an edit", GuardWeakened, []edit{guard(workspace.ApproveAuto, workspace.Observe, "before")}},
		{"1.10 after an upgrade", Upgraded, []edit{oldRelease, reread, sameVars}},
		{"1.10 newly typed after an upgrade", "", []edit{oldRelease, reread}},
		{"1.10 as ever", "", []edit{reread, sameVars}},
		{"a fix by hand where sync reports", UndoesDrift, []edit{undone, synced(workspace.Observe)}},
		{"a fix by hand where sync repairs", "", []edit{undone, synced(workspace.ApplyOnly, "other")}},
		{"a fix by hand that sync ignores", UndoesDrift, []edit{undone, synced(workspace.ApplyOnly, "size")}},
		{"a fix by hand with no sync", "", []edit{undone}},
		{"a fix by hand under auto", "", []edit{undone, synced(workspace.Observe), func(f *Snapshot) {
			f.Workspace.Spec.Approval = workspace.ApproveAuto
		}}},
		{"a repair that was asked for", "", []edit{undone, synced(workspace.Observe), func(f *Snapshot) {
			f.Run.RepairAsked = true
		}}},
	} {
		f := ordinary()
		for _, change := range c.edits {
			change(&f)
		}
		var reasons []string
		for _, g := range Judge(f) {
			reasons = append(reasons, g.Reason)
			if g.Message == "" || g.Remedy == "" {
				t.Errorf("%s: the gate does not say why, or what to do: %+v", c.name, g)
			}
		}
		if got := strings.Join(reasons, " "); got != c.want {
			t.Errorf("%s waits for %q, want %q", c.name, got, c.want)
		}
	}
}
