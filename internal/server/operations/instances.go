package operations

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/mask"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/planjson"
)

// Resources lists what is in a workspace's state, with secrets in instance keys hidden.
func (s *Service) Resources(ctx context.Context, c access.Caller, ref authz.Ref) (protocol.Resources, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (protocol.Resources, error) {
			summary, err := inputs.LatestSummary(tx, ws)
			if err != nil {
				return protocol.Resources{}, fmt.Errorf("read the state's summary: %w", err)
			}
			masker, err := stateMasker(tx, ws)
			if err != nil {
				return protocol.Resources{}, err
			}
			shown := append([]state.Resource{}, summary.Resources...)
			for i, resource := range shown {
				shown[i].Address = planjson.MaskAddress(resource.Address, masker)
			}
			return protocol.Resources{Resources: shown}, nil
		})
}

// Instances lists the resource instances in a workspace's hosted state, with secrets in their keys hidden.
func (s *Service) Instances(ctx context.Context, c access.Caller, ref authz.Ref) ([]state.Instance, error) {
	var masker *mask.Masker
	raw, err := authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) ([]byte, error) {
		err := states.CheckHosted(ws)
		if err != nil {
			return nil, err
		}
		masker, err = stateMasker(tx, ws)
		if err != nil {
			return nil, err
		}
		return usecase.Optional(tx.Blob(blob.State(ws.State.VersionID)))
	})
	if err != nil || raw == nil {
		return nil, err
	}
	instances, err := state.Instances(raw)
	for i, instance := range instances {
		instances[i].Module = planjson.MaskAddress(instance.Module, masker)
		instances[i].Key = planjson.MaskAddress(instance.Key, masker)
	}
	return instances, err
}

// stateMasker hides the secrets that a workspace's latest state may contain.
func stateMasker(tx *store.Tx, ws *workspace.Workspace) (*mask.Masker, error) {
	v, err := inputs.CurrentVersion(tx, ws)
	if err != nil {
		return nil, fmt.Errorf("read the current state version: %w", err)
	}
	secrets, err := states.SecretsInState(tx, ws, v)
	return mask.New(secrets), err
}
