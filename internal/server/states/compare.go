package states

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/terraform/planjson"
)

// StateComparison is how a state version differs from an earlier one.
type StateComparison struct {
	// Base is nil for a workspace's first version.
	Version, Base *state.Version
	planjson.StateDiff
	// Refusal says why the files could not be compared.
	Refusal string
	// Withheld says that values must be left out, because secrets among them may not be marked.
	Withheld bool
}

// CompareStates compares one of a workspace's state versions with another, by default the one before it.
// With reveal, values are shown even if secrets among them may not be marked, which is as good as reading the state.
func (s *Service) CompareStates(
	ctx context.Context, c access.Caller, ref authz.Ref, id, baseID string, reveal bool,
) (StateComparison, error) {
	return authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) (StateComparison, authz.Disclosure, error) {
		ws, err := ref.FindFor(tx, c, access.Read, tx.Workspace)
		if err != nil {
			return StateComparison{}, authz.Disclosure{}, err
		}
		compared, err := compareStates(tx, ws, id, baseID)
		if err != nil || !compared.Unmarked || !reveal {
			compared.Withheld = compared.Unmarked
			return compared, authz.Disclosure{}, err
		}
		err = c.Require(access.ReadState, ws.Scope())
		if err != nil {
			return StateComparison{}, authz.Disclosure{}, err
		}
		return compared, authz.Disclosure{Of: ws, Action: authz.StateCompared, Detail: id + ", with its values"}, nil
	})
}

func compareStates(tx *store.Tx, ws *workspace.Workspace, id, baseID string) (compared StateComparison, err error) {
	if baseID == "" {
		earlier, err := tx.StateVersions(ws.ID, store.Window{After: id, Limit: 1})
		if err != nil {
			return compared, fmt.Errorf("find the previous state version: %w", err)
		}
		if len(earlier) > 0 {
			baseID = earlier[0].ID
		}
	}
	after, err := loadVersion(tx, ws, id)
	if err != nil {
		return compared, err
	}
	var before loadedVersion
	if baseID != "" {
		before, err = loadVersion(tx, ws, baseID)
		if err != nil {
			return compared, err
		}
	}
	compared.Version = after.version
	compared.Base = before.version
	compared.StateDiff, err = planjson.CompareStates(before.file, after.file, slices.Concat(after.secrets, before.secrets))
	if fault.Is(err, fault.Invalid) {
		compared.Refusal = fault.Message(err)
		err = nil
	}
	return compared, err
}

// loadedVersion is a state version with its file, and the secrets to mask in that file.
type loadedVersion struct {
	version *state.Version
	file    []byte
	secrets []string
}

func loadVersion(tx *store.Tx, ws *workspace.Workspace, id string) (loadedVersion, error) {
	v, err := tx.StateVersion(id)
	if err == nil && (v.WorkspaceID != ws.ID || v.Pending) {
		err = store.ErrNotFound
	}
	if err != nil {
		return loadedVersion{}, authz.NameNotFound(err, "state version %q", id)
	}
	secrets, err := SecretsInState(tx, ws, v)
	if err != nil {
		return loadedVersion{}, err
	}
	file, err := tx.Blob(blob.State(id))
	if err != nil {
		return loadedVersion{}, authz.NameNotFound(err, "the file of state version %q", id)
	}
	return loadedVersion{version: v, file: file, secrets: secrets}, nil
}
