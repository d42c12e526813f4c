package states

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CheckHosted refuses the state of a workspace that keeps it elsewhere. "Not found" would make
// the stock CLI believe that there is none.
func CheckHosted(ws *workspace.Workspace) error {
	if ws.State.Hosted() {
		return nil
	}
	return fault.New(fault.Forbidden,
		"the state of workspace %s is in %s, not in Furrow; use the engine with that backend", ws.Name, ws.State.Pinned)
}

// CurrentState reads the workspace's current state version.
func (s *Service) CurrentState(ctx context.Context, c access.Caller, ref authz.Ref) (*state.Version, error) {
	return authz.ReadWorkspaceAs(ctx, s.Env, c, access.ReadOutputs, ref, requireCurrent)
}

func requireCurrent(tx *store.Tx, ws *workspace.Workspace) (*state.Version, error) {
	err := CheckHosted(ws)
	if err != nil {
		return nil, err
	}
	v, err := inputs.CurrentVersion(tx, ws)
	if err == nil && v == nil {
		return nil, fault.New(fault.NotFound, "workspace %s has no state yet", ws.Name)
	}
	return v, err
}

// CurrentStateForCLI is CurrentState for a stock CLI, which goes on to download the file, and perhaps to apply on
// its own machine. It takes "not found" to mean that there is no state, so no refusal may say that.
func (s *Service) CurrentStateForCLI(ctx context.Context, c access.Caller, ref authz.Ref) (*state.Version, error) {
	return s.currentForCLI(ctx, c, ref, requireCurrent)
}

func (s *Service) currentForCLI(
	ctx context.Context, c access.Caller, ref authz.Ref,
	current func(*store.Tx, *workspace.Workspace) (*state.Version, error),
) (*state.Version, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (*state.Version, error) {
		right := access.ReadState
		if c.Kind == access.KindRun {
			right = access.ReadOutputs
		}
		ws, err := ref.FindFor(tx, c, right, tx.Workspace)
		if fault.Is(err, fault.NotFound) {
			return nil, fault.New(fault.Forbidden, "there is no workspace %s whose state %s may read; "+
				"that needs plan access to it", ref.Name+ref.ID, c.Name)
		}
		if err == nil && c.Kind != access.KindRun {
			err = ws.LocalRestoredError()
		}
		if err != nil {
			return nil, err
		}
		return current(tx, ws)
	})
}

// authorizeVersion returns a version's workspace, unless the caller may not know of the version. The right to read
// outputs covers only the current version, except for runs: a run may be reading a version just as it is replaced.
func authorizeVersion(tx *store.Tx, c access.Caller, v *state.Version) (*workspace.Workspace, error) {
	ws, err := authz.AuthorizeID(tx, c, access.ReadOutputs, v.WorkspaceID)
	if err != nil || c.Kind == access.KindRun || v.ID == ws.State.VersionID && !ws.Removed {
		return ws, err
	}
	return ws, c.Require(access.Read, ws.Scope())
}

// findVersion finds a state version that the caller may know of, and its workspace, which may be gone.
func findVersion(tx *store.Tx, c access.Caller, id string) (*state.Version, *workspace.Workspace, error) {
	v, err := tx.StateVersion(id)
	if err != nil {
		return nil, nil, authz.NameNotFound(err, "state version %q", id)
	}
	ws, err := authorizeVersion(tx, c, v)
	return v, ws, authz.NameNotFound(err, "state version %q", id)
}

// StateVersion reads a state version.
func (s *Service) StateVersion(ctx context.Context, c access.Caller, id string) (*state.Version, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (*state.Version, error) {
		v, _, err := findVersion(tx, c, id)
		return v, err
	})
}

// StateFile reads a state version's file, even if its workspace is gone. The run of another workspace
// gets only what terraform_remote_state reads of it.
func (s *Service) StateFile(ctx context.Context, c access.Caller, id string) ([]byte, error) {
	return authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) ([]byte, authz.Disclosure, error) {
		v, ws, err := findVersion(tx, c, id)
		if fault.Is(err, fault.NotFound) {
			file, given, err := standInFile(tx, c, id)
			return file, given, authz.NameNotFound(err, "state version %q", id)
		} else if err != nil {
			return nil, authz.Disclosure{}, err
		}
		if c.Kind == access.KindRun && c.Run.Workspace != ws.ID {
			return remoteState(tx, c, v)
		}
		err = c.Require(access.ReadState, ws.Scope())
		if err != nil {
			return nil, authz.Disclosure{}, err
		}
		return rawState(tx, ws, v)
	})
}

// rawState reads a version's file, for a caller whose right to it has been checked.
func rawState(tx *store.Tx, ws *workspace.Workspace, v *state.Version) ([]byte, authz.Disclosure, error) {
	raw, err := tx.Blob(blob.State(v.ID))
	given := authz.Disclosure{Of: ws, Action: authz.StateRead, Detail: fmt.Sprintf("%s, of serial %d", v.ID, v.Serial)}
	if !v.Pending {
		err = usecase.MustExist(err, blob.State(v.ID).Label())
	}
	return raw, given, authz.NameNotFound(err, "state version %q", v.ID)
}

// remoteState returns a file with only the outputs of a version that another workspace's run may read.
func remoteState(tx *store.Tx, c access.Caller, v *state.Version) ([]byte, authz.Disclosure, error) {
	summary, err := blob.StateSummary(v.ID).Get(tx)
	if err != nil {
		if !v.Pending {
			err = usecase.MustExist(err, store.Blob(blob.StateSummary(v.ID)).Label())
		}
		return nil, authz.Disclosure{}, authz.NameNotFound(err, "state version %q", v.ID)
	}
	set, err := outputsInState(tx, c, v.ID)
	if err != nil {
		return nil, authz.Disclosure{}, err
	}
	if summary.Encrypted {
		// Only the reader's own key can get the outputs out of it.
		if set.refusal != nil {
			return nil, authz.Disclosure{}, fault.New(fault.Forbidden, "the state is encrypted, and %s",
				fault.Message(set.refusal))
		}
		return rawState(tx, set.ws, v)
	}
	shown, given, err := set.show(protocol.OutputQuery{})
	if err != nil {
		return nil, authz.Disclosure{}, err
	}
	file, err := state.OutputsOnly(v, shown.Outputs)
	return file, given, err
}

// PullState reads the workspace's current state file, or with an ID, the file of that version. The version's workspace
// may have been deleted, but ref must have its name.
func (s *Service) PullState(ctx context.Context, c access.Caller, ref authz.Ref, versionID string) ([]byte, error) {
	if versionID == "" {
		current, err := authz.ReadWorkspaceAs(ctx, s.Env, c, access.ReadState, ref, requireCurrent)
		if err != nil {
			return nil, err
		}
		versionID = current.ID
	}
	return authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) ([]byte, authz.Disclosure, error) {
		v, ws, err := findVersion(tx, c, versionID)
		if err != nil {
			return nil, authz.Disclosure{}, err
		}
		err = authz.Authorize(tx, c, access.ReadState, ws)
		if ws.Name != ref.Name {
			err = store.ErrNotFound
		}
		if err != nil {
			return nil, authz.Disclosure{}, authz.NameNotFound(err, "state version %q", versionID)
		}
		return rawState(tx, ws, v)
	})
}

// StateVersions reads a part of a workspace's state versions, newest first.
func (s *Service) StateVersions(
	ctx context.Context, c access.Caller, ref authz.Ref, offset, limit int,
) (usecase.Slice[*state.Version], error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (found usecase.Slice[*state.Version], err error) {
			found.Items, err = tx.StateVersions(ws.ID, store.Window{Offset: offset, Limit: limit})
			if err != nil {
				return found, fmt.Errorf("list the state versions: %w", err)
			}
			found.Total, err = tx.CountStateVersions(ws.ID)
			if err != nil {
				return found, fmt.Errorf("count the state versions: %w", err)
			}
			return found, nil
		})
}

// ListStateVersions reads a page of a workspace's state versions in their native form, newest first.
func (s *Service) ListStateVersions(
	ctx context.Context, c access.Caller, ref authz.Ref, after string,
) (protocol.Page[protocol.StateVersion], error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (protocol.Page[protocol.StateVersion], error) {
			versions, err := tx.StateVersions(ws.ID, store.Window{After: after, Limit: usecase.PageSize})
			if err == nil && len(versions) == 0 && after == "" {
				err = CheckHosted(ws)
			}
			if err != nil {
				return protocol.Page[protocol.StateVersion]{}, err
			}
			return usecase.Page(versions, func(v *state.Version) string { return v.ID }, nil,
				func(v *state.Version) (protocol.StateVersion, error) { return describeVersion(v, ws), nil })
		})
}

func describeVersion(v *state.Version, ws *workspace.Workspace) protocol.StateVersion {
	return protocol.StateVersion{
		ID:        v.ID,
		Serial:    v.Serial,
		Lineage:   v.Lineage,
		Resources: v.Resources,
		Size:      v.Size,
		Current:   v.ID == ws.State.VersionID,
		RunID:     v.RunID,
		CreatedBy: v.CreatedBy,
		CreatedAt: v.CreatedAt,
		Note:      v.Note,
	}
}
