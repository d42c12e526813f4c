package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// checkHosted refuses the state of a workspace that keeps it elsewhere. "Not found" would make
// the stock CLI believe that there is none.
func checkHosted(ws *workspace.Workspace) error {
	if ws.State.Hosted() {
		return nil
	}
	return fault.New(fault.Forbidden, "the state of workspace %s is in %s, not in Furrow; use the engine with that backend", ws.Name, ws.State.Pinned)
}

func currentVersion(tx *store.Tx, ws *workspace.Workspace) (*state.Version, error) {
	if ws.State.VersionID == "" {
		return nil, nil
	}
	return tx.StateVersion(ws.State.VersionID)
}

// CurrentState reads the workspace's current state version.
func (s *Service) CurrentState(ctx context.Context, c access.Caller, ref Ref) (*state.Version, error) {
	return readAs(ctx, s, c, access.ReadState, ref, func(tx *store.Tx, ws *workspace.Workspace) (*state.Version, error) {
		v, err := currentVersion(tx, ws)
		if err := cmp.Or(checkHosted(ws), err); err != nil || v != nil {
			return v, err
		}
		return nil, fault.New(fault.NotFound, "workspace %s has no state yet", ws.Name)
	})
}

// CurrentStateForCLI is CurrentState for a stock CLI, which may go on to apply on its own machine.
func (s *Service) CurrentStateForCLI(ctx context.Context, c access.Caller, ref Ref) (*state.Version, error) {
	found, err := s.Workspace(ctx, c, ref)
	if err == nil && c.Kind != access.KindRun {
		err = found.LocalRestoredError()
	}
	if err != nil {
		return nil, err
	}
	return s.CurrentState(ctx, c, ref)
}

// readVersion checks the caller's right, and reads something of a state version.
func readVersion[T any](ctx context.Context, s *Service, c access.Caller, id string, fn func(*store.Tx, *state.Version) (T, error)) (T, error) {
	return view(ctx, s, func(tx *store.Tx) (none T, err error) {
		v, err := tx.StateVersion(id)
		if err == nil {
			_, err = authorizeID(tx, c, access.ReadState, v.WorkspaceID)
		}
		if err == nil {
			none, err = fn(tx, v)
		}
		return none, named(err, "state version %q", id)
	})
}

// StateVersion reads a state version.
func (s *Service) StateVersion(ctx context.Context, c access.Caller, id string) (*state.Version, error) {
	return readVersion(ctx, s, c, id, func(_ *store.Tx, v *state.Version) (*state.Version, error) { return v, nil })
}

// StateFile reads a state version's file, even if its workspace is gone.
func (s *Service) StateFile(ctx context.Context, c access.Caller, id string) ([]byte, error) {
	return readVersion(ctx, s, c, id, func(tx *store.Tx, _ *state.Version) ([]byte, error) { return tx.Blob(stateBlob(id)) })
}

// PullState reads the workspace's current state file, or else that of the version with the ID.
// The name then need not be a workspace's any more, but must be that of the version's.
func (s *Service) PullState(ctx context.Context, c access.Caller, ref Ref, versionID string) ([]byte, error) {
	if versionID == "" {
		current, err := s.CurrentState(ctx, c, ref)
		if err != nil {
			return nil, err
		}
		versionID = current.ID
	}
	return readVersion(ctx, s, c, versionID, func(tx *store.Tx, v *state.Version) ([]byte, error) {
		ws, err := tx.Workspace(v.WorkspaceID)
		if err != nil || ws.Name != ref.Name {
			return nil, cmp.Or(err, store.ErrNotFound)
		}
		return tx.Blob(stateBlob(v.ID))
	})
}

// StateOutputs reads the outputs in a state version, or in the state that a workspace with this ID
// keeps in its own backend. Sensitive ones are in clear.
func (s *Service) StateOutputs(ctx context.Context, c access.Caller, ownerID string) (state.Outputs, error) {
	return view(ctx, s, func(tx *store.Tx) (state.Outputs, error) {
		v, err := optional(tx.StateVersion(ownerID))
		if err != nil || ownerID == "" {
			return nil, err
		}
		if _, err := authorizeID(tx, c, access.ReadState, cmp.Or(v, &state.Version{WorkspaceID: ownerID}).WorkspaceID); err != nil {
			return nil, named(err, "state %q", ownerID)
		}
		summary, err := optional(summaryOf(ownerID).Get(tx))
		return summary.Outputs, err
	})
}

// StateOwner returns the ID under which StateOutputs finds the workspace's latest state, or "".
func StateOwner(ws *workspace.Workspace) string {
	if ws.State.Hosted() {
		return ws.State.VersionID
	}
	return ws.ID
}

func latestSummary(tx *store.Tx, ws *workspace.Workspace) (state.Summary, error) {
	return optional(summaryOf(StateOwner(ws)).Get(tx))
}

// Outputs reads a workspace's published outputs. Sensitive ones are in clear.
func (s *Service) Outputs(ctx context.Context, c access.Caller, ref Ref) (protocol.Outputs, error) {
	return read(ctx, s, c, ref, func(_ *store.Tx, ws *workspace.Workspace) (protocol.Outputs, error) {
		if ws.Outputs == nil {
			return protocol.Outputs{Outputs: state.Outputs{}}, nil
		}
		return protocol.Outputs{Outputs: ws.Outputs}, nil
	})
}

// Resources lists what is in a workspace's state.
func (s *Service) Resources(ctx context.Context, c access.Caller, ref Ref) (protocol.Resources, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (protocol.Resources, error) {
		summary, err := latestSummary(tx, ws)
		return protocol.Resources{Resources: append([]state.Resource{}, summary.Resources...)}, err
	})
}

// StateVersions reads a part of a workspace's state versions, newest first.
func (s *Service) StateVersions(ctx context.Context, c access.Caller, ref Ref, offset, limit int) (Slice[*state.Version], error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (found Slice[*state.Version], err error) {
		if found.Items, err = tx.StateVersions(ws.ID, store.Window{Offset: offset, Limit: limit}); err == nil {
			found.Total, err = tx.CountStateVersions(ws.ID)
		}
		return found, err
	})
}

// ListStateVersions reads a page of a workspace's state versions in their native form, newest first.
func (s *Service) ListStateVersions(ctx context.Context, c access.Caller, ref Ref, after string) (protocol.Page[protocol.StateVersion], error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (protocol.Page[protocol.StateVersion], error) {
		versions, err := tx.StateVersions(ws.ID, store.Window{After: after, Limit: pageSize})
		if err == nil && len(versions) == 0 && after == "" {
			err = checkHosted(ws)
		}
		if err != nil {
			return protocol.Page[protocol.StateVersion]{}, err
		}
		return page(versions, func(v *state.Version) string { return v.ID }, nil,
			func(v *state.Version) (protocol.StateVersion, error) { return describeVersion(v, ws), nil })
	})
}

func describeVersion(v *state.Version, ws *workspace.Workspace) protocol.StateVersion {
	return protocol.StateVersion{
		ID: v.ID, Serial: v.Serial, Lineage: v.Lineage, Resources: v.Resources, Size: v.Size, Current: v.ID == ws.State.VersionID,
		RunID: v.RunID, CreatedBy: v.CreatedBy, CreatedAt: v.CreatedAt, Note: v.Note,
	}
}
