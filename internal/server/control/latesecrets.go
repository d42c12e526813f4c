package control

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

// recentRuns is how many runs, beside the last apply, are searched for a value that has become a secret.
const recentRuns = 10

func lateSecretsOf(workspaceID string) store.Value[run.LateSecrets] {
	return store.Value[run.LateSecrets]{Owner: workspaceID, Name: "late-secrets"}
}

// noteLateSecrets hides each value that has become a secret since runs were given it in the open. It goes by what
// the workspace is given, so it covers variables, sets, Secrets and upstream outputs alike.
func noteLateSecrets(u *unit) error {
	secrets := u.materials.Given().Secrets
	digest := ""
	if len(secrets) > 0 {
		digest = u.s.store.Fingerprint("secrets", []byte(strings.Join(secrets, "\x00")))
	}
	if digest == u.ws.SecretsDigest {
		return nil
	}
	u.ws.SecretsDigest = digest
	exposed, err := givenOpenlyBefore(u, secrets)
	if err != nil || len(exposed) == 0 {
		return err
	}
	late, err := optional(lateSecretsOf(u.ws.ID).Get(u.tx))
	if err != nil {
		return fmt.Errorf("read the late secrets: %w", err)
	}
	late = run.LateSecrets{Values: distinct(exposed, late.Values), Until: u.Now}
	if err := lateSecretsOf(u.ws.ID).Put(u.tx, late); err != nil {
		return fmt.Errorf("save the late secrets: %w", err)
	}
	masker := late.Masker()
	u.ws.Mask(masker)
	return maskRunMessages(u, masker)
}

// givenOpenlyBefore returns the secrets that the last apply or a recent run had in the open.
func givenOpenlyBefore(u *unit, secrets []string) ([]string, error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	recent, err := u.tx.Runs(u.ws.ID, store.Window{Limit: recentRuns})
	if err != nil {
		return nil, fmt.Errorf("list the recent runs: %w", err)
	}
	ids := []string{u.ws.AttemptedRunID}
	for _, r := range recent {
		ids = append(ids, r.ID)
	}
	var exposed []string
	for _, id := range distinct(ids) {
		in, err := optional(inputsOf(id).Get(u.tx))
		if err != nil {
			return nil, fmt.Errorf("read the inputs of run %s: %w", id, err)
		}
		exposed = distinct(exposed, except(in.GivenOpenly(secrets), in.FormerSecrets))
	}
	return exposed, nil
}

// maskRunMessages rewrites the rows of finished runs, which lists show without reading anything else.
func maskRunMessages(u *unit, m *mask.Masker) error {
	return eachRun(u.tx, u.ws.ID, func(r *run.Run) error {
		err := maskFindings(u.tx, r, m)
		if err != nil {
			return err
		}
		message := m.Text(r.Message)
		assertions := run.MaskAssertions(r.Assertions, m)
		_, inStages := run.MaskStages(r.Stages, m)
		if message == r.Message && slices.Equal(assertions, r.Assertions) && !inStages {
			return nil
		}
		if open := u.openRun(r.ID); open != nil {
			r = open
		}
		r.Message = message
		r.Assertions = assertions
		r.Stages, _ = run.MaskStages(r.Stages, m)
		return u.tx.SaveRun(r)
	})
}

// maskFindings rewrites what a run's tasks have reported.
func maskFindings(tx *store.Tx, r *run.Run, m *mask.Masker) error {
	for _, stage := range r.Stages {
		for i := range stage.Tasks {
			stored := findingsOf(r.ID, run.TaskRef{Stage: stage.Name, Index: i})
			findings, err := optional(stored.Get(tx))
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

// lateMasker hides what became a secret after the run began. For most runs it is nil.
func lateMasker(tx *store.Tx, r *run.Run) (*mask.Masker, error) {
	late, err := optional(lateSecretsOf(r.WorkspaceID).Get(tx))
	if err != nil {
		return nil, fmt.Errorf("read the late secrets: %w", err)
	}
	if !late.Concern(r) {
		return nil, nil
	}
	return late.Masker(), nil
}

// shownChanges is keptChanges for a person.
func shownChanges(tx *store.Tx, r *run.Run) (changes, asides []run.Change, err error) {
	masker, err := lateMasker(tx, r)
	if err != nil {
		return nil, nil, err
	}
	changes, asides, err = keptChanges(tx, r.ID)
	return run.MaskChanges(changes, masker), run.MaskChanges(asides, masker), err
}

// shownLog is ReadLog for a person.
func shownLog(tx *store.Tx, r *run.Run, phase run.Phase, offset, limit int64) ([]byte, error) {
	masker, err := lateMasker(tx, r)
	if err != nil {
		return nil, err
	}
	if masker == nil {
		return tx.ReadLog(r.ID, phase, offset, limit)
	}
	// Lines are masked whole, so that a secret cannot be read in pieces.
	const margin = 256 << 10
	lead := min(offset, margin)
	around, err := tx.ReadLog(r.ID, phase, offset-lead, lead+limit+margin)
	if err != nil {
		return nil, err
	}
	size := int64(len(around))
	return masker.Log(around)[min(lead, size):min(lead+limit, size)], nil
}
