package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// recentRuns is how many runs, beside the last apply, are searched for a value that has become a secret.
const recentRuns = 10

// noteLateSecrets hides each value that has become a secret since runs were given it in the open. It goes by what
// the workspace is given, so it covers variables, sets, Secrets and upstream outputs alike.
func noteLateSecrets(wtx *WorkspaceTx) error {
	secrets := wtx.Sources.Given().Secrets
	digest := ""
	if len(secrets) > 0 {
		digest = wtx.Env.Store.Fingerprint("secrets", []byte(strings.Join(secrets, "\x00")))
	}
	if digest == wtx.Workspace.SecretsDigest {
		return nil
	}
	wtx.Workspace.SecretsDigest = digest
	exposed, err := givenOpenlyBefore(wtx, secrets)
	if err != nil || len(exposed) == 0 {
		return err
	}
	late, err := usecase.Optional(blob.LateSecrets(wtx.Workspace.ID).Get(wtx.Tx))
	if err != nil {
		return fmt.Errorf("read the late secrets: %w", err)
	}
	late = run.LateSecrets{Values: distinct(exposed, late.Values), Until: wtx.Now}
	if err := blob.LateSecrets(wtx.Workspace.ID).Put(wtx.Tx, late); err != nil {
		return fmt.Errorf("save the late secrets: %w", err)
	}
	masker := late.Masker()
	wtx.Workspace.Mask(masker)
	return maskRunMessages(wtx, masker)
}

// givenOpenlyBefore returns the secrets that the last apply or a recent run had in the open.
func givenOpenlyBefore(wtx *WorkspaceTx, secrets []string) ([]string, error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	recent, err := wtx.Tx.Runs(wtx.Workspace.ID, store.Window{Limit: recentRuns})
	if err != nil {
		return nil, fmt.Errorf("list the recent runs: %w", err)
	}
	ids := []string{wtx.Workspace.AttemptedRunID}
	for _, r := range recent {
		ids = append(ids, r.ID)
	}
	var exposed []string
	for _, id := range distinct(ids) {
		in, err := usecase.Optional(blob.RunInputs(id).Get(wtx.Tx))
		if err != nil {
			return nil, fmt.Errorf("read the inputs of run %s: %w", id, err)
		}
		exposed = distinct(exposed, except(in.GivenOpenly(secrets), in.FormerSecrets))
	}
	return exposed, nil
}

// maskRunMessages rewrites the rows of finished runs, which lists show without reading anything else.
func maskRunMessages(wtx *WorkspaceTx, m *mask.Masker) error {
	return EachRun(wtx.Tx, wtx.Workspace.ID, func(r *run.Run) error {
		err := maskFindings(wtx.Tx, r, m)
		if err != nil {
			return err
		}
		message := m.Text(r.Message)
		assertions := run.MaskAssertions(r.Assertions, m)
		_, inStages := run.MaskStages(r.Stages, m)
		if message == r.Message && slices.Equal(assertions, r.Assertions) && !inStages {
			return nil
		}
		if open := wtx.OpenRun(r.ID); open != nil {
			r = open
		}
		r.Message = message
		r.Assertions = assertions
		r.Stages, _ = run.MaskStages(r.Stages, m)
		return wtx.Tx.SaveRun(r)
	})
}

// maskFindings rewrites what a run's tasks have reported.
func maskFindings(tx *store.Tx, r *run.Run, m *mask.Masker) error {
	for _, stage := range r.Stages {
		for i := range stage.Tasks {
			stored := blob.Findings(r.ID, run.TaskRef{Stage: stage.Name, Index: i})
			findings, err := usecase.Optional(stored.Get(tx))
			if err != nil {
				return fmt.Errorf("read the findings of run %s: %w", r.ID, err)
			}
			if len(findings) == 0 {
				continue
			}
			err = stored.Put(tx, run.MaskFindings(findings, m))
			if err != nil {
				return fmt.Errorf("save the findings of run %s: %w", r.ID, err)
			}
		}
	}
	return nil
}
