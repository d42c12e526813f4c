package states

import (
	"cmp"
	"context"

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
			return compared, err
		}
		baseID = append(earlier, &state.Version{})[0].ID
	}
	var secrets []string
	load := func(id string) (*state.Version, []byte, error) {
		v, err := tx.StateVersion(id)
		if err != nil || v.WorkspaceID != ws.ID || v.Pending {
			return nil, nil, authz.NameNotFound(cmp.Or(err, store.ErrNotFound), "state version %q", id)
		}
		held, err := SecretsInState(tx, ws, v)
		if err != nil {
			return nil, nil, err
		}
		secrets = append(secrets, held...)
		raw, err := tx.Blob(blob.State(id))
		return v, raw, authz.NameNotFound(err, "the file of state version %q", id)
	}
	var before, after []byte
	compared.Version, after, err = load(id)
	if err == nil && baseID != "" {
		compared.Base, before, err = load(baseID)
	}
	if err != nil {
		return compared, err
	}
	compared.StateDiff, err = planjson.CompareStates(before, after, secrets)
	if fault.Is(err, fault.Invalid) {
		compared.Refusal = fault.Message(err)
		err = nil
	}
	return compared, err
}
