package results

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
)

// maxEarlierStateSecrets bounds what a workspace remembers beside the values that its last plan could read.
const maxEarlierStateSecrets = 200

// rememberStateSecrets keeps the sensitive outputs that a real plan could read. The reader's state may hold them long
// after their owners have replaced them.
func rememberStateSecrets(wtx *lifecycle.WorkspaceTx, reads []run.RemoteState) error {
	current, err := stateSecrets(wtx, reads)
	if err != nil || len(current) == 0 {
		return err
	}
	stored := blob.LateSecrets(wtx.Workspace.ID)
	late, err := usecase.Optional(stored.Get(wtx.Tx))
	if err != nil {
		return fmt.Errorf("read the secrets of remote states: %w", err)
	}
	earlier := slices.DeleteFunc(slices.Clone(late.FromStates), func(value string) bool {
		return slices.Contains(current, value)
	})
	all := slices.Concat(current, earlier[:min(len(earlier), maxEarlierStateSecrets)])
	if slices.Equal(all, late.FromStates) {
		return nil
	}
	late.FromStates = all
	if err := stored.Put(wtx.Tx, late); err != nil {
		return fmt.Errorf("save the secrets of remote states: %w", err)
	}
	return nil
}

// stateSecretsMasker hides the sensitive outputs that a preview's plan has read, or that earlier plans have.
// terraform_remote_state drops their marks, and a preview is shown to people who may not read those states.
func stateSecretsMasker(wtx *lifecycle.WorkspaceTx, reads []run.RemoteState) (*mask.Masker, error) {
	current, err := stateSecrets(wtx, reads)
	if err != nil {
		return nil, err
	}
	late, err := usecase.Optional(blob.LateSecrets(wtx.Workspace.ID).Get(wtx.Tx))
	if err != nil {
		return nil, fmt.Errorf("read the secrets of remote states: %w", err)
	}
	return run.LateSecrets{Values: slices.Concat(current, late.FromStates)}.Masker(), nil
}

// stateSecrets returns the values of the sensitive outputs in the states that a plan has read.
func stateSecrets(wtx *lifecycle.WorkspaceTx, reads []run.RemoteState) (secrets []string, err error) {
	reader := *wtx.Workspace
	reader.RemoteStates = workspace.ReadsOf(reads)
	owners, err := inputs.StateOwners(wtx.Tx, &reader)
	if err != nil {
		return nil, err
	}
	for _, found := range owners {
		owner := found.Workspace
		place, err := wtx.Tx.KnownLocation(owner.ID)
		if err != nil {
			return nil, fmt.Errorf("read the location of a state: %w", err)
		}
		// Masking a value that the reader is not given would let it test guesses.
		if place == "" && !owner.SharesWith(&reader) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(owner.Outputs)) {
			if output := owner.Outputs[name]; output.Sensitive {
				secrets = append(secrets, mask.Values(output.Value)...)
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets), nil
}
