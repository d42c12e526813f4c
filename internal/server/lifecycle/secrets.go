package lifecycle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// maxFormerSecrets bounds what is masked for a state that Furrow cannot look into.
const maxFormerSecrets = 200

// AttemptedInputs returns those of the last apply, which are empty if there was none.
func (wtx *WorkspaceTx) AttemptedInputs() (run.Inputs, error) {
	return usecase.Optional(blob.RunInputs(wtx.Workspace.AttemptedRunID).Get(wtx.Tx))
}

// formerSecrets returns the secrets of earlier applies that the state may still hold, newest first.
// One that the inputs now give in the open is a secret no more.
func (wtx *WorkspaceTx) formerSecrets(in run.Inputs) ([]string, error) {
	earlier, err := wtx.AttemptedInputs()
	if err != nil {
		return nil, fmt.Errorf("read the inputs of the last apply: %w", err)
	}
	former := except(distinct(earlier.Secrets, earlier.FormerSecrets), in.Secrets)
	former = except(former, in.GivenOpenly(former))
	if len(former) > 0 {
		stored, err := usecase.Optional(wtx.Tx.Blob(blob.State(wtx.Workspace.State.VersionID)))
		if err != nil {
			return nil, fmt.Errorf("read the state: %w", err)
		}
		former = heldIn(stored, former)
	}
	unknown, err := secretsBeyond(wtx, in)
	return distinct(except(unknown, in.Secrets), former), err
}

// secretsBeyond returns the secrets that the last apply cannot have passed on: those of a state that a person
// has put back, and values that have become secrets since.
func secretsBeyond(wtx *WorkspaceTx, in run.Inputs) ([]string, error) {
	written, err := writtenSecrets(wtx)
	if err != nil {
		return nil, err
	}
	written = except(written, in.GivenOpenly(written))
	late, err := usecase.Optional(blob.LateSecrets(wtx.Workspace.ID).Get(wtx.Tx))
	if err != nil {
		return nil, fmt.Errorf("read the late secrets: %w", err)
	}
	if len(late.Values) == 0 {
		return written, nil
	}
	// A check repeats the inputs of the last apply, so only today's say whether a value is still a secret.
	open := wtx.Sources.Given().GivenOpenly(late.Values)
	return distinct(except(late.Values, open), written), nil
}

// heldIn returns the secrets that a state may hold. An encrypted one, like one in the user's own backend,
// may hold anything.
func heldIn(stored []byte, secrets []string) []string {
	if bytes.Contains(stored, []byte(`"resources"`)) {
		return mask.Within(secrets, string(stored))
	}
	return secrets[:min(len(secrets), maxFormerSecrets)]
}

// secretsOf belongs to a state version that a person wrote, and so has no run's inputs to name its secrets.
func secretsOf(versionID string) store.Value[[]string] {
	return store.Value[[]string]{Owner: versionID, Name: "secrets"}
}

// writtenSecrets returns the secrets in the current state, if a person wrote it. It keeps them for the next time.
func writtenSecrets(wtx *WorkspaceTx) ([]string, error) {
	if wtx.Workspace.AttemptedRunID == "" {
		return nil, nil
	}
	v, err := usecase.Optional(inputs.CurrentVersion(wtx.Tx, wtx.Workspace))
	if err != nil || v == nil || v.RunID != "" {
		return nil, err
	}
	secrets, err := secretsOf(v.ID).Get(wtx.Tx)
	if !errors.Is(err, store.ErrNotFound) {
		return secrets, err
	}
	secrets, err = findSecrets(wtx.Tx, v)
	if err != nil {
		return nil, err
	}
	return secrets, secretsOf(v.ID).Put(wtx.Tx, secrets)
}

// findSecrets searches a state for the secrets of all its workspace's applies: a rollback or a push
// can bring back any of them.
func findSecrets(tx *store.Tx, v *state.Version) ([]string, error) {
	var used []string
	err := EachRun(tx, v.WorkspaceID, func(r *run.Run) error {
		if r.Mode == run.Speculative {
			return nil
		}
		in, err := usecase.Optional(blob.RunInputs(r.ID).Get(tx))
		used = append(used, in.Secrets...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the secrets of earlier runs: %w", err)
	}
	if len(used) == 0 {
		return nil, nil
	}
	stored, err := tx.Blob(blob.State(v.ID))
	if err != nil {
		return nil, fmt.Errorf("read state version %s: %w", v.ID, err)
	}
	return heldIn(stored, distinct(used)), nil
}

// VersionSecrets returns what to mask in a state version, beside the secrets in the inputs of its run.
func VersionSecrets(tx *store.Tx, v *state.Version) ([]string, error) {
	late, err := usecase.Optional(blob.LateSecrets(v.WorkspaceID).Get(tx))
	if err != nil || v.RunID != "" {
		return late.Values, err
	}
	written, err := secretsOf(v.ID).Get(tx)
	if errors.Is(err, store.ErrNotFound) {
		written, err = findSecrets(tx, v)
	}
	return distinct(late.Values, written), err
}

// LatestOutputs returns the outputs in the latest state. Each that holds a secret, of the inputs
// or of earlier ones, is marked as sensitive, whatever the module says.
func (wtx *WorkspaceTx) LatestOutputs(in run.Inputs) (state.Outputs, error) {
	summary, err := inputs.LatestSummary(wtx.Tx, wtx.Workspace)
	if err != nil {
		return state.Outputs{}, err
	}
	others, err := secretsBeyond(wtx, in)
	masker := mask.New(slices.Concat(in.Secrets, in.FormerSecrets, others))
	marked := state.Outputs{}
	for name, output := range summary.Outputs {
		output.Sensitive = output.Sensitive || masker.Contains(output.Value)
		marked[name] = output
	}
	return marked, err
}

// EachRun visits all of a workspace's runs but its checks, newest first.
func EachRun(tx *store.Tx, workspaceID string, visit func(*run.Run) error) error {
	window := store.Window{Limit: usecase.PageSize}
	for {
		runs, err := tx.Runs(workspaceID, window)
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, r := range runs {
			if err := visit(r); err != nil {
				return err
			}
		}
		window.After = runs[len(runs)-1].ID
	}
}

// distinct joins lists, and keeps the first of equal values.
func distinct(lists ...[]string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(value string) bool {
		repeated := seen[value]
		seen[value] = true
		return repeated
	})
}

func except(values, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(unwanted, value) })
}
