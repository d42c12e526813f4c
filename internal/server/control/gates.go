package control

import (
	"errors"
	"slices"
	"strings"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

// evidenceOf belongs to a run until its apply begins. From then on it is the workspace's, for later plans to be compared with.
func evidenceOf(id string) store.Value[run.Evidence] {
	return store.Value[run.Evidence]{Owner: id, Name: "evidence"}
}

// judgePlan finds the reasons for which a plan must wait. A person's run gets them as warnings.
func (u *unit) judgePlan(r *run.Run, in run.Inputs, res *run.Result) error {
	seen := u.withServerSettings(res.Evidence)
	if r.Converges() {
		u.ws.Undeclared = slices.DeleteFunc(slices.Clone(seen.Undeclared), func(name string) bool { return !slices.Contains(in.OwnVars, name) })
	}
	if r.Mode == run.Speculative && r.Managed() {
		return nil
	}
	facts, err := u.gateFacts(r, gate.Inputs{Inputs: in, Evidence: seen})
	if err != nil {
		return err
	}
	facts.Plan = *res.Plan
	gates := gate.Judge(facts)
	if r.Mode != run.Speculative {
		if err := evidenceOf(r.ID).Put(u.tx, seen); err != nil {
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
		if err := u.tx.AppendNote(r.ID, run.PlanPhase, "Warning: "+warning); err != nil {
			return err
		}
	}
	return nil
}

func (u *unit) gateFacts(r *run.Run, now gate.Inputs) (f gate.Facts, err error) {
	f = gate.Facts{Workspace: u.ws, Sync: u.Sync, EngineNamed: u.materials.NamedEngine().Binary != "", Run: r, Now: now}
	for _, up := range u.Upstreams {
		if up.WentBack {
			f.WentBack = append(f.WentBack, up.Name)
		}
	}
	if u.ws.AttemptedRunID == "" {
		f.Orphan, err = optional(u.tx.Orphan(u.ws.OrgID, u.ws.Name))
		return f, err
	}
	if f.Before.Inputs, err = u.attemptedInputs(); err != nil {
		return f, err
	}
	if f.Before.Evidence, err = optional(evidenceOf(u.ws.ID).Get(u.tx)); err != nil {
		return f, err
	}
	if !f.Before.TypedDigits {
		f.Before.OwnVars, err = u.formerOwnVars(f.Before.Inputs)
	}
	return f, err
}

// formerOwnVars works out what the first release did not record: which of an apply's variables were the workspace's own.
// They may have been if Furrow started it, and the document has changed since.
func (u *unit) formerOwnVars(in run.Inputs) ([]string, error) {
	r, err := u.tx.Run(u.ws.AttemptedRunID)
	if err != nil || !r.Managed() || r.Generation == u.ws.Generation {
		return nil, err
	}
	in.Env = nil
	return in.VariableNames(), nil
}

// withServerSettings adds to a worker's evidence the settings that only the server knows.
func (u *unit) withServerSettings(reported *run.Evidence) run.Evidence {
	if reported == nil {
		return run.Evidence{}
	}
	var secrets []string
	for _, p := range u.materials.Profiles {
		secrets = append(secrets, p.SecretNames()...)
	}
	slices.Sort(secrets)
	seen := *reported
	seen.Environment = append(slices.Clip(seen.Environment),
		run.Setting{Name: "the pool", Digest: u.ws.PoolID, Place: true},
		run.Setting{Name: "the Secrets of its profiles", Digest: strings.Join(slices.Compact(secrets), " "), Place: true},
	)
	return seen
}

// noteSeen records, after a check that found every resource, the settings with which it did.
func (u *unit) noteSeen(res *run.Result) error {
	if res.Evidence == nil || len(res.Evidence.Gone) > 0 || u.ws.AttemptedRunID == "" {
		return nil
	}
	last, err := optional(evidenceOf(u.ws.ID).Get(u.tx))
	now := u.withServerSettings(res.Evidence)
	if err != nil || slices.Equal(last.Environment, now.Environment) && (now.Providers == nil || slices.Equal(last.Providers, now.Providers)) {
		return err
	}
	last.Environment = now.Environment
	if now.Providers != nil {
		last.Providers = now.Providers
	}
	return evidenceOf(u.ws.ID).Put(u.tx, last)
}

// acceptEvidence makes a run's evidence the workspace's, now that its plan is being applied.
func (u *unit) acceptEvidence(r *run.Run) error {
	seen, err := optional(evidenceOf(r.ID).Get(u.tx))
	if err != nil {
		return err
	}
	if u.ws.AttemptedRunID == "" || u.ws.AttemptedRunID == r.ID {
		// Whoever applied this has seen that there is an orphan.
		err = u.tx.ForgetOrphans(u.ws.OrgID, u.ws.Name)
	}
	return errors.Join(err, evidenceOf(u.ws.ID).Put(u.tx, seen))
}

// supersedePlans ends the plans that Furrow started and no engine is working on. They hold the lock,
// and so would stand in the way of the very command that their gate advises.
func (u *unit) supersedePlans(why string) error {
	for _, r := range slices.Clone(u.Runs) {
		if !r.Managed() || !r.NeedsLock() || !r.Discardable() {
			continue
		}
		if err := u.Expire(r, "Superseded: "+why); err != nil {
			return err
		}
	}
	return nil
}
