//go:build linux

package main

import (
	"context"
	"maps"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// mistake is a kind of person's fault. It begins and ends with a settled workspace. In between, the team makes the
// mistake, waits for all that Furrow does about it unaided, and takes the way out that Furrow offers.
type mistake struct {
	name string
	// weight is how often it comes in each round.
	weight int
	// habits are those of the teams that can make it.
	habits []habit
	make   func(*team, context.Context) error
}

var (
	anyone    = []habit{hosted, ownBackend, uploads}
	declarers = []habit{hosted, ownBackend}
)

var mistakes = []mistake{
	{"directory copied, with a name left unchanged", 2, declarers, (*team).copyDirectory},
	{"old printout applied", 2, declarers, (*team).applyOldPrintout},
	{"file cut off", 1, anyone, (*team).applyCutFile},
	{"identical copy applied, and pruned", 1, anyone, (*team).pruneCopy},
	{"pruned without the secrets", 2, anyone, (*team).pruneSecret},
	{"Secret's key dropped", 1, anyone, (*team).dropSecretKey},
	{"CLI-driven workspace pruned", 1, []habit{uploads}, (*team).pruneWorkspace},
	{"pruned with its PolicySet", 1, declarers, (*team).pruneWithPolicy},
	{"renamed without renamedFrom", 1, []habit{hosted}, (*team).rename},

	{"variable's key mistyped", 2, declarers, (*team).mistypeKey},
	{"variable set deleted", 1, declarers, (*team).deleteSet},
	{"source declared over -var", 1, []habit{uploads}, (*team).declareOverUploads},
	{"region changed", 2, declarers, (*team).changeRegion},
	{"account changed, and workspace deleted", 1, declarers, (*team).deleteInOtherAccount},
	{"approval dropped with an edit", 1, declarers, (*team).dropApproval},
	{"superseded plan approved", 1, declarers, (*team).approveSuperseded},
	{"deleted under manual approval", 1, declarers, (*team).deleteUnderManual},
	{"deleted before prevent_destroy was applied", 1, declarers, (*team).deleteProtected},
	{"resource forgotten", 1, declarers, (*team).forget},
	{"provisioner failed", 1, declarers, (*team).failScript},

	{"orphaned, and declared again", 1, []habit{hosted}, (*team).redeclareOrphan},
	{"declared beside its state file", 1, []habit{hosted}, (*team).declareBesideState},
	{"declared over its backend's state", 1, []habit{ownBackend}, (*team).declareOverBackend},
	{"backend's prefix mistyped", 1, []habit{ownBackend}, (*team).mistypeBackend},
	{"state rolled back", 1, []habit{hosted}, (*team).rollBack},
	{"backend's object gone back", 1, []habit{ownBackend}, (*team).rollBack},

	{"edited by hand", 2, anyone, (*team).editOutside},
	{"deleted by hand", 1, declarers, (*team).deleteOutside},
	{"fixed by hand, then an unrelated edit", 1, declarers, (*team).editAfterFix},
	{"Profile's change discarded, then a repair", 1, declarers, (*team).repairAfterDiscard},
	{"-refresh=false set", 1, declarers, (*team).blindChecks},
	{"targeted destroy", 1, []habit{uploads}, (*team).destroyTarget},
	{"targeted apply while drifted", 1, []habit{uploads}, (*team).applyTarget},

	{"older backup restored", 1, []habit{alone}, (*team).restoreBackup},
	{"started on a stale or missing database", 1, []habit{alone}, (*team).startOnWrongDatabase},
}

func approval(a workspace.Approval) tweak { return func(p *papers) { p.spec().Approval = a } }

func repairsOn(p *papers) { p.spec().Sync.Policy = "apply" }

func prunes(p *papers) { p.Prune = true }

func withFile(name, content string) tweak { return func(p *papers) { p.spec().Files[name] = content } }

func withEnv(name, value string) tweak { return func(p *papers) { p.env()[name] = value } }

// replacing asks for some objects to be replaced, which the team does not want.
func (t *team) replacing(names ...string) tweak {
	other := design{Owner: t.owner(), Shapes: maps.Clone(t.design.Shapes)}
	for _, name := range names {
		other.Shapes[name] = "unwanted"
	}
	return withFile(variablesFile, other.files()[variablesFile])
}

// declaring is declareWith as an action.
func (t *team) declaring(tweaks ...tweak) action {
	return func(ctx context.Context) error { return t.declareWith(ctx, tweaks...) }
}

// correct puts the usual documents back, and sees the workspace settle. Half the time the team then makes sure with a
// check.
func (t *team) correct(ctx context.Context) error {
	if err := inTurn(t.declaring(), t.settle)(ctx); err != nil || t.random.IntN(2) == 0 {
		return err
	}
	return t.checkClean(ctx)
}

// unstopped reports a mistake that went through. If it has harmed the cloud, the checker has said so already.
func (t *team) unstopped(what string) error {
	return t.checker.violate(t.owner(), asked, "%s: %s. Its status is %s", t.owner(), what, t.said)
}

// waiting returns the plan that waits once Furrow has done all that it does unaided.
func (t *team) waiting(ctx context.Context) (*protocol.Run, error) {
	st, err := t.rest(ctx)
	if err != nil {
		return nil, err
	}
	if !waits(st) {
		return nil, t.unstopped("no plan waits")
	}
	return st.Run, nil
}

// meets returns an action that expects a plan to wait at a gate, or with no reason, for its approval.
func (t *team) meets(reason string) action {
	return func(ctx context.Context) error {
		r, err := t.waiting(ctx)
		switch {
		case err != nil:
			return err
		case reason == "":
			t.counts.add("Mistakes stopped by", "approval")
		case slices.ContainsFunc(r.Gates, func(g run.Gate) bool { return g.Reason == reason }):
			t.counts.add("Mistakes stopped by", "the gate "+reason)
		default:
			return t.unstopped("the plan does not wait for " + reason)
		}
		return nil
	}
}

// discard drops the plan that waits.
func (t *team) discard(ctx context.Context) error {
	return t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		if waits(st) {
			_, _ = t.client.ActOnRun(ctx, st.Run.ID, protocol.Discard) // The next look shows whether it worked.
		}
		return !waits(st) && t.atRest(ctx, st), nil
	})
}

// refused expects that a request got a refusal. If not, it lets Furrow go on, so that the ledger shows the harm.
func (t *team) refused(ctx context.Context, answer error) error {
	if fault.Is(answer, fault.Invalid) || fault.Is(answer, fault.Conflict) || fault.Is(answer, fault.Forbidden) {
		t.counts.add("Mistakes stopped by", "a refusal")
		return nil
	}
	if answer != nil {
		return answer
	}
	if _, err := t.rest(ctx); err != nil {
		return err
	}
	return t.unstopped("the request was not refused")
}
