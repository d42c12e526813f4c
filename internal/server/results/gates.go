package results

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
)

// reasonMayBeProtected is the reason of a destroy plan that waits because newer code could not be read.
const reasonMayBeProtected = "MayBeProtected"

// judgePlan finds the reasons for which a plan must wait. A person's run gets those reasons as warnings.
func judgePlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	evidence := withServerSettings(wtx, res.Evidence)
	if r.Converges() {
		wtx.Workspace.Undeclared = slices.DeleteFunc(slices.Clone(evidence.Undeclared), func(name string) bool {
			return !slices.Contains(in.OwnVars, name)
		})
	}
	if r.Mode == run.Speculative && r.Managed() {
		return nil
	}
	snapshot, err := gateSnapshot(wtx, r, gate.Inputs{Inputs: in, Evidence: evidence})
	if err != nil {
		return err
	}
	snapshot.Plan = *res.Plan
	gates := gate.Judge(snapshot)
	if r.Mode != run.Speculative {
		if err := saveEvidence(wtx.Tx, r.ID, evidence); err != nil {
			return err
		}
	}
	if r.Managed() || r.Origin == run.FromRunTrigger {
		r.Gates = gates
		r.AutoApply = r.AutoApply && len(gates) == 0
		return nil
	}
	for _, g := range gates {
		warning := g.Reason + ": " + g.Message + " " + g.Remedy
		r.Warnings = append(r.Warnings, warning)
		if err := note(wtx.Tx, r, run.PlanPhase, "Warning: "+warning); err != nil {
			return err
		}
	}
	return nil
}

// gateSnapshot gathers what the gates compare a plan with.
func gateSnapshot(wtx *lifecycle.WorkspaceTx, r *run.Run, now gate.Inputs) (s gate.Snapshot, err error) {
	ws := wtx.Workspace
	s = gate.Snapshot{
		Workspace:   ws,
		Sync:        wtx.Sync,
		EngineNamed: wtx.Sources.NamedEngine().Binary != "",
		Run:         r,
		Now:         now,
	}
	for _, up := range wtx.Upstreams {
		if up.WentBack {
			s.WentBack = append(s.WentBack, up.Name)
		}
	}
	if ws.AttemptedRunID == "" {
		s.Orphan, err = usecase.Optional(wtx.Tx.Orphan(ws.OrgID, ws.Name))
		if err != nil {
			return s, fmt.Errorf("look for an orphan of the same name: %w", err)
		}
		return s, nil
	}
	s.Before.Inputs, err = wtx.AttemptedInputs()
	if err != nil {
		return s, err
	}
	s.Before.Evidence, err = evidenceOf(wtx.Tx, ws.ID)
	if err != nil {
		return s, err
	}
	if !s.Before.TypedDigits {
		s.Before.OwnVars, err = formerOwnVars(wtx, s.Before.Inputs)
	}
	return s, err
}

// formerOwnVars works out what the first release did not record: which of the last apply's variables were the
// workspace's own. Any of them may have been, if Furrow started that apply and the document has changed since.
func formerOwnVars(wtx *lifecycle.WorkspaceTx, in run.Inputs) ([]string, error) {
	r, err := wtx.Run(wtx.Workspace.AttemptedRunID)
	if err != nil || !r.Managed() || r.Generation == wtx.Workspace.Generation {
		return nil, err
	}
	in.Env = nil
	return in.VariableNames(), nil
}

// judgeDestroy fails a destroy's plan that the workspace's newer code forbids. If the newer code may forbid it,
// the plan waits for a person.
func judgeDestroy(ws *workspace.Workspace, r *run.Run, in run.Inputs, res *run.Result) {
	if !r.Options.Destroy || in.Newer == nil || res.Evidence == nil {
		return
	}
	var destroyed []string
	for _, change := range res.Plan.Changes {
		if change.Destroys() {
			destroyed = append(destroyed, change.Address)
		}
	}
	first := func(rule run.ProtectionRule) string {
		return run.FirstProtected(res.Evidence.Protected, rule, destroyed)
	}
	if why := cmp.Or(first(run.PreventDestroy), first(run.ForgetOnly)); why != "" {
		res.Outcome = run.Failed
		res.Terminal = true
		res.Message = "The destroy is refused, and nothing was destroyed: in code that has not been applied yet, " + why + "."
		return
	}
	why := first(run.MayProtect)
	if why == "" {
		return
	}
	doubt := run.Gate{
		Reason:  reasonMayBeProtected,
		Message: "In code that has not been applied yet, " + why + ".",
		Remedy:  "To keep the resources, run " + ws.CancelDeleteCommand() + ".",
	}
	if r.Managed() {
		r.Gates = append(r.Gates, doubt)
	} else {
		r.Warnings = append(r.Warnings, doubt.Reason+": "+doubt.Message)
	}
}
