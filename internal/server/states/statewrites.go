package states

import (
	"cmp"
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// CreateStateVersion takes a state from a person. Without raw, it only announces a version for UploadState to complete.
func (s *Service) CreateStateVersion(
	ctx context.Context, c access.Caller, ref authz.Ref, announced state.Version, raw []byte, byCLI bool,
) (v *state.Version, err error) {
	var file lifecycle.StateFile
	if raw != nil {
		file, err = lifecycle.ParseState(raw)
		if err != nil {
			return nil, err
		}
	}
	err = lifecycle.Change(ctx, s.Env, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		if err := wtx.Audit(c, "state.write", "serial %d, outside any run, so no policy judged it",
			announced.Serial); err != nil {
			return err
		}
		v = pendingVersion(wtx, c, announced, byCLI)
		current, err := checkWrite(wtx, c.ID)
		if err != nil {
			return err
		}
		if byCLI {
			if err := wtx.Workspace.LocalRestoredError(); err != nil {
				return err
			}
		}
		sameFile := current != nil && current.MD5 == v.MD5
		switch {
		case raw != nil && sameFile && current.ShownSerial() == v.Serial:
			// The request is being repeated.
			v = current
			return current.Matches(raw, file.Summary)
		case raw != nil:
			return writeState(wtx, v, current, file)
		case !sameFile:
			if err := v.Follows(current); err != nil {
				return err
			}
		}
		return wtx.Tx.SaveStateVersion(v)
	})
	return v, err
}

// pendingVersion returns a new version with what the caller has announced of it.
func pendingVersion(wtx *lifecycle.WorkspaceTx, c access.Caller, announced state.Version, byCLI bool) *state.Version {
	v := wtx.StateVersions().New("", c.Name)
	v.CreatorID = c.ID
	v.Pending = true
	v.Serial = announced.Serial
	v.Lineage = announced.Lineage
	v.MD5 = announced.MD5
	v.Force = announced.Force
	// The stock CLIs never send -force. Without that flag they check serial and lineage themselves, and their check is
	// sound if they have owned the lock since they read this very state.
	if lock := wtx.Workspace.Lock; byCLI && lock != nil && lock.StateVersionID == wtx.Workspace.State.VersionID {
		v.Presumed = !announced.Force
		v.Force = true
	}
	return v
}

// CheckStateUpload returns an error unless the caller may complete an announced state version.
func (s *Service) CheckStateUpload(ctx context.Context, c access.Caller, id string) error {
	return s.Store.View(ctx, func(tx *store.Tx) error {
		v, err := tx.StateVersion(id)
		if err == nil {
			_, err = authz.AuthorizeID(tx, c, access.Write, v.WorkspaceID)
		}
		return authz.NameNotFound(err, "state version %q", id)
	})
}

// UploadState completes an announced state version with the file that body reads. The right is checked only at the
// start: the file was fixed by its checksum when it was announced, and may be the only record of an apply.
func (s *Service) UploadState(ctx context.Context, c access.Caller, id string, body func() ([]byte, error)) error {
	if err := s.CheckStateUpload(ctx, c, id); err != nil {
		return err
	}
	raw, err := body()
	if err != nil {
		return err
	}
	file, err := lifecycle.ParseState(raw)
	if err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		v, err := tx.StateVersion(id)
		if err != nil {
			return authz.NameNotFound(err, "state version %q", id)
		}
		ws, err := authz.Ref{ID: v.WorkspaceID}.Find(tx, tx.LockWorkspace)
		if err != nil {
			return err
		}
		// Read again under the lock: a repeat of this request may have got there first.
		v, err = tx.StateVersion(id)
		if err != nil {
			return err
		}
		if !v.Pending {
			return v.Matches(raw, file.Summary)
		}
		return lifecycle.WithLockedWorkspace(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			current, err := checkWrite(wtx, v.CreatorID)
			if err != nil {
				return err
			}
			v.Force = v.Force || current != nil && current.MD5 == v.MD5
			return writeState(wtx, v, current, file)
		})
	})
}

// checkWrite returns the current state version, or an error if the caller with the ID may not replace it now.
// An unlocked workspace takes writes, which is what -lock=false asks for.
func checkWrite(wtx *lifecycle.WorkspaceTx, callerID string) (*state.Version, error) {
	var credentials run.Inputs
	if wtx.Workspace.State.Pinned == nil && wtx.Sources.Credentials(&credentials) == nil && !credentials.Backend.Hosted() {
		return nil, fault.New(fault.Forbidden,
			"workspace %s keeps its state in %s, not in Furrow; use the engine with that backend", wtx.Workspace.Name,
			credentials.Backend)
	}
	if err := CheckHosted(wtx.Workspace); err != nil {
		return nil, err
	}
	if err := wtx.Workspace.LockedError(callerID); err != nil {
		return nil, err
	}
	return inputs.CurrentVersion(wtx.Tx, wtx.Workspace)
}

// writeState makes a person's state current.
func writeState(wtx *lifecycle.WorkspaceTx, v, current *state.Version, file lifecycle.StateFile) error {
	return replaceState(wtx, v, current, file, false)
}

// replaceState is writeState for a caller that may know that the state goes back, whatever its serial says.
func replaceState(
	wtx *lifecycle.WorkspaceTx, v, current *state.Version, file lifecycle.StateFile, goesBack bool,
) error {
	if err := v.Relabel(current, file.Summary); err != nil {
		return err
	}
	if err := v.Matches(file.Raw, file.Summary); err != nil {
		return err
	}
	v.Lineage = file.Summary.Lineage
	if err := v.Follows(current); err != nil {
		return err
	}
	unforced := &state.Version{Serial: v.Serial, Lineage: v.Lineage}
	if unforced.Follows(current) != nil && current.MD5 != v.MD5 {
		if v.Presumed {
			if err := checkPresumedForce(wtx, v, current, file); err != nil {
				return err
			}
		}
		goesBack = true
		v.Note = cmp.Or(v.Note, fmt.Sprintf("forced over serial %d of lineage %s", current.Serial, current.Lineage))
		wtx.Env.Log.Warn("a state was forced", "workspace", wtx.Workspace.Name, "by", v.CreatedBy, "replaced", current.ID)
	}
	ws := wtx.Workspace
	ws.State.Pinned = &backend.Target{}
	ws.State.Unpublished = true
	if err := noteWrite(wtx, v, current, file, goesBack); err != nil {
		return err
	}
	if !ws.Spec.Declared() && ws.Applied != nil {
		ws.Applied.Partial = true
	}
	if err := wtx.StateVersions().MakeCurrent(v, file); err != nil {
		return fmt.Errorf("make the state current: %w", err)
	}
	return lifecycle.PublishWritten(wtx)
}
