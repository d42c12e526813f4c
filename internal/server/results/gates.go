package results

import (
	"errors"
	"slices"
	"strings"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
)

// judgePlan finds the reasons for which a plan must wait. A person's run gets them as warnings.
func judgePlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	seen := withServerSettings(wtx, res.Evidence)
	if r.Converges() {
		wtx.Workspace.Undeclared = slices.DeleteFunc(slices.Clone(seen.Undeclared), func(name string) bool {
			return !slices.Contains(in.OwnVars, name)
		})
	}
	if r.Mode == run.Speculative && r.Managed() {
		return nil
	}
	facts, err := gateFacts(wtx, r, gate.Inputs{Inputs: in, Evidence: seen})
	if err != nil {
		return err
	}
	facts.Plan = *res.Plan
	gates := gate.Judge(facts)
	if r.Mode != run.Speculative {
		if err := blob.Evidence(r.ID).Put(wtx.Tx, seen); err != nil {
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
		r.Warnings = append(slices.Clip(r.Warnings), warning)
		if err := wtx.Tx.AppendNote(r.ID, run.PlanPhase, "Warning: "+warning); err != nil {
			return err
		}
	}
	return nil
}

func gateFacts(wtx *lifecycle.WorkspaceTx, r *run.Run, now gate.Inputs) (f gate.Snapshot, err error) {
	f = gate.Snapshot{
		Workspace:   wtx.Workspace,
		Sync:        wtx.Sync,
		EngineNamed: wtx.Sources.NamedEngine().Binary != "",
		Run:         r,
		Now:         now,
	}
	for _, up := range wtx.Upstreams {
		if up.WentBack {
			f.WentBack = append(f.WentBack, up.Name)
		}
	}
	if wtx.Workspace.AttemptedRunID == "" {
		f.Orphan, err = usecase.Optional(wtx.Tx.Orphan(wtx.Workspace.OrgID, wtx.Workspace.Name))
		return f, err
	}
	f.Before.Inputs, err = wtx.AttemptedInputs()
	if err != nil {
		return f, err
	}
	f.Before.Evidence, err = usecase.Optional(blob.Evidence(wtx.Workspace.ID).Get(wtx.Tx))
	if err != nil {
		return f, err
	}
	if !f.Before.TypedDigits {
		f.Before.OwnVars, err = formerOwnVars(wtx, f.Before.Inputs)
	}
	return f, err
}

// formerOwnVars works out what the first release did not record: which of an apply's variables were the workspace's
// own. They may have been if Furrow started it, and the document has changed since.
func formerOwnVars(wtx *lifecycle.WorkspaceTx, in run.Inputs) ([]string, error) {
	r, err := wtx.Tx.Run(wtx.Workspace.AttemptedRunID)
	if err != nil || !r.Managed() || r.Generation == wtx.Workspace.Generation {
		return nil, err
	}
	in.Env = nil
	return in.VariableNames(), nil
}

// withServerSettings adds to a worker's evidence the settings that only the server knows.
func withServerSettings(wtx *lifecycle.WorkspaceTx, reported *run.Evidence) run.Evidence {
	if reported == nil {
		return run.Evidence{}
	}
	var secrets []string
	for _, p := range wtx.Sources.Profiles {
		secrets = append(secrets, p.SecretNames()...)
	}
	slices.Sort(secrets)
	seen := *reported
	seen.Environment = append(slices.Clip(seen.Environment),
		run.Setting{Name: "the pool", Digest: wtx.Workspace.PoolID, Place: true},
		run.Setting{Name: "the Secrets of its profiles", Digest: strings.Join(slices.Compact(secrets), " "), Place: true},
	)
	return seen
}

// noteSeen records, after a check that found every resource, the settings with which it did.
func noteSeen(wtx *lifecycle.WorkspaceTx, res *run.Result) error {
	if res.Evidence == nil || len(res.Evidence.Gone) > 0 || wtx.Workspace.AttemptedRunID == "" {
		return nil
	}
	last, err := usecase.Optional(blob.Evidence(wtx.Workspace.ID).Get(wtx.Tx))
	now := withServerSettings(wtx, res.Evidence)
	if err != nil || slices.Equal(last.Environment, now.Environment) && (now.Providers == nil ||
		slices.Equal(last.Providers, now.Providers)) {
		return err
	}
	last.Environment = now.Environment
	if now.Providers != nil {
		last.Providers = now.Providers
	}
	return blob.Evidence(wtx.Workspace.ID).Put(wtx.Tx, last)
}

// AcceptEvidence makes a run's evidence the workspace's, now that its plan is being applied.
func AcceptEvidence(wtx *lifecycle.WorkspaceTx, r *run.Run) error {
	seen, err := usecase.Optional(blob.Evidence(r.ID).Get(wtx.Tx))
	if err != nil {
		return err
	}
	if wtx.Workspace.AttemptedRunID == "" || wtx.Workspace.AttemptedRunID == r.ID {
		// Whoever applied this has seen that there is an orphan.
		err = wtx.Tx.ForgetOrphans(wtx.Workspace.OrgID, wtx.Workspace.Name)
	}
	return errors.Join(err, blob.Evidence(wtx.Workspace.ID).Put(wtx.Tx, seen))
}
