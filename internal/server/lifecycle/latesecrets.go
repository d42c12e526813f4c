package lifecycle

import (
	"fmt"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// recentRuns is how many runs, beside the last apply, are searched for a value that has become a secret.
const recentRuns = 10

// hideLateSecrets hides each value that has become a secret since runs were given it in the open. It goes by what
// the workspace is given, so it covers variables, sets, Secrets and upstream outputs alike.
func (wtx *WorkspaceTx) hideLateSecrets() error {
	ws := wtx.Workspace
	given := wtx.Sources.Given().Secrets
	digest := ""
	if len(given) > 0 {
		digest = wtx.Env.Store.Fingerprint("secrets", []byte(strings.Join(given, "\x00")))
	}
	if digest == ws.SecretsDigest {
		return nil
	}
	ws.SecretsDigest = digest
	exposed, err := givenOpenlyBefore(wtx.Tx, ws, given)
	if err != nil || len(exposed) == 0 {
		return err
	}
	late, err := addLateSecrets(wtx.Tx, ws.ID, run.LateSecrets{Values: exposed, Until: wtx.Now})
	if err != nil {
		return err
	}
	masker := late.Masker()
	ws.Mask(masker)
	return wtx.maskRuns(masker)
}

// MaskInState hides secrets of a worker's own, which a job has left in the state or its outputs. No run's inputs name
// them. Workers have already masked them in every log and diff, so earlier runs need no second look.
func MaskInState(tx *store.Tx, workspaceID string, values []string) error {
	if len(values) == 0 {
		return nil
	}
	_, err := addLateSecrets(tx, workspaceID, run.LateSecrets{Values: values})
	return err
}

// addLateSecrets stores more late secrets, and returns them all. None is ever dropped, since an old state may hold it.
func addLateSecrets(tx *store.Tx, workspaceID string, more run.LateSecrets) (run.LateSecrets, error) {
	late, err := usecase.Optional(blob.LateSecrets(workspaceID).Get(tx))
	if err != nil {
		return late, fmt.Errorf("read the late secrets: %w", err)
	}
	late.Values = distinct(more.Values, late.Values)
	if more.Until.After(late.Until) {
		late.Until = more.Until
	}
	if err := blob.LateSecrets(workspaceID).Put(tx, late); err != nil {
		return late, fmt.Errorf("save the late secrets: %w", err)
	}
	return late, nil
}

// lateSecrets returns the values that have become secrets after a run of the workspace was given them in the open.
func lateSecrets(tx *store.Tx, workspaceID string) ([]string, error) {
	late, err := usecase.Optional(blob.LateSecrets(workspaceID).Get(tx))
	if err != nil {
		return nil, fmt.Errorf("read the late secrets: %w", err)
	}
	return late.Values, nil
}

// givenOpenlyBefore returns the values that the last apply or a recent run had in the open.
func givenOpenlyBefore(tx *store.Tx, ws *workspace.Workspace, values []string) ([]string, error) {
	if len(values) == 0 {
		return nil, nil
	}
	recent, err := tx.Runs(ws.ID, store.Window{Limit: recentRuns})
	if err != nil {
		return nil, fmt.Errorf("list the recent runs: %w", err)
	}
	ids := []string{ws.AttemptedRunID}
	for _, r := range recent {
		ids = append(ids, r.ID)
	}
	var exposed []string
	for _, id := range distinct(ids) {
		in, err := optionalInputs(tx, id)
		if err != nil {
			return nil, err
		}
		exposed = distinct(exposed, except(in.GivenOpenly(values), in.FormerSecrets))
	}
	return exposed, nil
}

// maskRuns rewrites the records of the workspace's runs, because lists show those without reading the late secrets.
func (wtx *WorkspaceTx) maskRuns(m *mask.Masker) error {
	return EachRun(wtx.Tx, wtx.Workspace.ID, func(r *run.Run) error {
		if err := maskFindings(wtx.Tx, r, m); err != nil {
			return err
		}
		if loaded := findRun(wtx.loadedRuns, r.ID); loaded != nil {
			loaded.Mask(m)
			return nil
		}
		r.Mask(m)
		return SaveEndedRun(wtx.Tx, r)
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
			if err := stored.Put(tx, run.MaskFindings(findings, m)); err != nil {
				return fmt.Errorf("save the findings of run %s: %w", r.ID, err)
			}
		}
	}
	return nil
}
