package results

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// evidenceOf returns the evidence of a run's plan or of a workspace's last apply, which is empty if there is none.
func evidenceOf(tx *store.Tx, ownerID string) (run.Evidence, error) {
	evidence, err := usecase.Optional(blob.Evidence(ownerID).Get(tx))
	if err != nil {
		return evidence, fmt.Errorf("read the evidence of %s: %w", ownerID, err)
	}
	return evidence, nil
}

func saveEvidence(tx *store.Tx, ownerID string, evidence run.Evidence) error {
	if err := blob.Evidence(ownerID).Put(tx, evidence); err != nil {
		return fmt.Errorf("save the evidence of %s: %w", ownerID, err)
	}
	return nil
}

// withServerSettings adds to a worker's evidence the settings that only the server knows.
func withServerSettings(wtx *lifecycle.WorkspaceTx, reported *run.Evidence) run.Evidence {
	if reported == nil {
		return run.Evidence{}
	}
	var secrets []string
	for _, p := range wtx.Sources.Profiles {
		for _, key := range p.PlanSecretKeys() {
			secrets = append(secrets, key.Secret)
		}
	}
	slices.Sort(secrets)
	evidence := *reported
	evidence.Environment = append(slices.Clip(evidence.Environment),
		run.Setting{Name: "the pool", Digest: wtx.Workspace.PoolID, Place: true},
		run.Setting{Name: "the Secrets of its profiles", Digest: strings.Join(slices.Compact(secrets), " "), Place: true},
	)
	return evidence
}

// updateEvidence records the settings of a check that found every resource, since those settings are proven right.
func updateEvidence(wtx *lifecycle.WorkspaceTx, res *run.Result) error {
	if res.Evidence == nil || len(res.Evidence.Gone) > 0 || wtx.Workspace.AttemptedRunID == "" {
		return nil
	}
	last, err := evidenceOf(wtx.Tx, wtx.Workspace.ID)
	if err != nil {
		return err
	}
	now := withServerSettings(wtx, res.Evidence)
	if now.Providers == nil {
		now.Providers = last.Providers
	}
	if slices.Equal(last.Environment, now.Environment) && slices.Equal(last.Providers, now.Providers) {
		return nil
	}
	last.Environment = now.Environment
	last.Providers = now.Providers
	return saveEvidence(wtx.Tx, wtx.Workspace.ID, last)
}

// AcceptEvidence makes a run's evidence the workspace's, now that the run's plan is being applied.
func AcceptEvidence(wtx *lifecycle.WorkspaceTx, r *run.Run) error {
	ws := wtx.Workspace
	evidence, err := evidenceOf(wtx.Tx, r.ID)
	if err != nil {
		return err
	}
	if ws.AttemptedRunID == "" || ws.AttemptedRunID == r.ID {
		// Whoever approved this plan has been told of any resources that an earlier workspace of the name left behind.
		if err := wtx.Tx.ForgetOrphans(ws.OrgID, ws.Name); err != nil {
			return fmt.Errorf("forget the orphans of %s: %w", ws.Name, err)
		}
	}
	return saveEvidence(wtx.Tx, ws.ID, evidence)
}
