package lifecycle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// maxFormerSecrets bounds what is masked for a state that Furrow cannot look into.
const maxFormerSecrets = 200

// secrets finds the values that a workspace's state may contain and that must stay masked,
// although today's inputs no longer name them.
type secrets struct {
	tx      *store.Tx
	ws      *workspace.Workspace
	sources *resolve.InputSources
}

func (wtx *WorkspaceTx) secrets() secrets {
	return secrets{tx: wtx.Tx, ws: wtx.Workspace, sources: &wtx.Sources}
}

// AttemptedInputs returns the inputs of the last apply, which are empty if there was no apply.
func (wtx *WorkspaceTx) AttemptedInputs() (run.Inputs, error) {
	return optionalInputs(wtx.Tx, wtx.Workspace.AttemptedRunID)
}

// LatestOutputs returns the outputs in the latest state. An output that contains a secret, of these inputs
// or of earlier inputs, is marked as sensitive whatever the module says.
func (wtx *WorkspaceTx) LatestOutputs(in run.Inputs) (state.Outputs, error) {
	summary, err := inputs.LatestSummary(wtx.Tx, wtx.Workspace)
	if err != nil {
		return nil, fmt.Errorf("read the state's summary: %w", err)
	}
	others, err := wtx.secrets().unknownToLastApply(in)
	if err != nil {
		return nil, err
	}
	masker := mask.New(slices.Concat(in.Secrets, in.FormerSecrets, others))
	marked := state.Outputs{}
	for name, output := range summary.Outputs {
		output.Sensitive = output.Sensitive || masker.Contains(output.Value)
		marked[name] = output
	}
	return marked, nil
}

// former returns the secrets of earlier applies that the state may still contain, newest first.
// A value that the inputs now give in the open is no longer a secret.
func (s secrets) former(in run.Inputs) ([]string, error) {
	earlier, err := optionalInputs(s.tx, s.ws.AttemptedRunID)
	if err != nil {
		return nil, err
	}
	former := except(distinct(earlier.Secrets, earlier.FormerSecrets), in.Secrets)
	former = except(former, in.GivenOpenly(former))
	if len(former) > 0 {
		stored, err := usecase.Optional(s.tx.Blob(blob.State(s.ws.State.VersionID)))
		if err != nil {
			return nil, fmt.Errorf("read the state: %w", err)
		}
		former = possiblyIn(stored, former)
	}
	unknown, err := s.unknownToLastApply(in)
	if err != nil {
		return nil, err
	}
	return distinct(except(unknown, in.Secrets), former), nil
}

// unknownToLastApply returns the secrets that the last apply's inputs cannot name: those in a state that a person
// has put back, and the values that have become secrets since.
func (s secrets) unknownToLastApply(in run.Inputs) ([]string, error) {
	written, err := s.inWrittenState()
	if err != nil {
		return nil, err
	}
	written = except(written, in.GivenOpenly(written))
	late, err := lateSecrets(s.tx, s.ws.ID)
	if err != nil {
		return nil, err
	}
	if len(late) == 0 {
		return written, nil
	}
	// A check repeats the inputs of the last apply, so only today's inputs say whether a value is still a secret.
	open := s.sources.Given().GivenOpenly(late)
	return distinct(except(late, open), written), nil
}

// inWrittenState returns the secrets in the current state if a person wrote that state, and stores them for next time.
func (s secrets) inWrittenState() ([]string, error) {
	if s.ws.AttemptedRunID == "" {
		return nil, nil
	}
	v, err := usecase.Optional(inputs.CurrentVersion(s.tx, s.ws))
	if err != nil {
		return nil, fmt.Errorf("read the current state version: %w", err)
	}
	if v == nil || v.RunID != "" {
		return nil, nil
	}
	found, stored, err := writtenSecrets(s.tx, v)
	if err != nil || stored {
		return found, err
	}
	if err := secretsOf(v.ID).Put(s.tx, found); err != nil {
		return nil, fmt.Errorf("save the secrets of state version %s: %w", v.ID, err)
	}
	return found, nil
}

// VersionSecrets returns what to mask in a state version, beside the secrets in the inputs of its run.
func VersionSecrets(tx *store.Tx, v *state.Version) ([]string, error) {
	late, err := lateSecrets(tx, v.WorkspaceID)
	if err != nil || v.RunID != "" {
		return late, err
	}
	written, _, err := writtenSecrets(tx, v)
	if err != nil {
		return nil, err
	}
	return distinct(late, written), nil
}

// secretsOf lists the secrets in a state version that a person wrote. Such a version has no run whose inputs name them.
func secretsOf(versionID string) store.Value[[]string] {
	return store.Value[[]string]{Owner: versionID, Name: "secrets"}
}

// writtenSecrets returns the secrets in a version that a person wrote, and whether that list was stored already.
func writtenSecrets(tx *store.Tx, v *state.Version) (found []string, stored bool, err error) {
	found, err = secretsOf(v.ID).Get(tx)
	if errors.Is(err, store.ErrNotFound) {
		found, err = searchState(tx, v)
		return found, false, err
	}
	if err != nil {
		return nil, false, fmt.Errorf("read the secrets of state version %s: %w", v.ID, err)
	}
	return found, true, nil
}

// searchState searches a state for the secrets of all its workspace's applies, because a rollback or a push
// can bring back any of them.
func searchState(tx *store.Tx, v *state.Version) ([]string, error) {
	var used []string
	err := EachRun(tx, v.WorkspaceID, func(r *run.Run) error {
		if r.Mode == run.Speculative {
			return nil
		}
		in, err := optionalInputs(tx, r.ID)
		used = append(used, in.Secrets...)
		return err
	})
	if err != nil || len(used) == 0 {
		return nil, err
	}
	stored, err := tx.Blob(blob.State(v.ID))
	if err != nil {
		return nil, fmt.Errorf("read state version %s: %w", v.ID, err)
	}
	return possiblyIn(stored, distinct(used)), nil
}

// possiblyIn returns the values that a state may contain. An encrypted state may contain anything,
// and so may a state in the user's own backend, of which Furrow stores nothing.
func possiblyIn(stored []byte, values []string) []string {
	if bytes.Contains(stored, []byte(`"resources"`)) {
		return mask.Within(values, string(stored))
	}
	return values[:min(len(values), maxFormerSecrets)]
}

// optionalInputs returns a run's inputs, which are empty if there is no such run or they have been deleted.
func optionalInputs(tx *store.Tx, runID string) (run.Inputs, error) {
	in, err := usecase.Optional(blob.RunInputs(runID).Get(tx))
	if err != nil {
		return in, fmt.Errorf("read the inputs of run %s: %w", runID, err)
	}
	return in, nil
}

// EachRun visits all of a workspace's runs but its checks, newest first.
func EachRun(tx *store.Tx, workspaceID string, visit func(*run.Run) error) error {
	window := store.Window{Limit: usecase.PageSize}
	for {
		runs, err := tx.Runs(workspaceID, window)
		if err != nil {
			return fmt.Errorf("list the runs: %w", err)
		}
		if len(runs) == 0 {
			return nil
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
