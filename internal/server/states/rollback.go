package states

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
)

// Rollback makes a copy of an earlier state version current, with the next serial.
func (s *Service) Rollback(
	ctx context.Context, c access.Caller, ref authz.Ref, versionID string,
) (described protocol.StateVersion, err error) {
	err = lifecycle.Change(ctx, s.Env, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		old, err := usecase.Optional(wtx.Tx.StateVersion(versionID))
		if err != nil {
			return fmt.Errorf("read the state version: %w", err)
		}
		if old == nil || old.WorkspaceID != wtx.Workspace.ID || old.Pending {
			return fault.New(fault.NotFound, "workspace %s has no state version %q; see `furrow state list %[1]s`",
				wtx.Workspace.Name, versionID)
		}
		v, err := rollBack(wtx, old, c.Name)
		if err != nil {
			return err
		}
		described = describeVersion(v, wtx.Workspace)
		return wtx.Audit(c, "state.rollback", "to %s, of serial %d", old.ID, old.Serial)
	})
	return described, err
}

func rollBack(wtx *lifecycle.WorkspaceTx, old *state.Version, by string) (*state.Version, error) {
	if err := wtx.SupersedePlans(by + " rolled the state back."); err != nil {
		return nil, fmt.Errorf("end the outdated plans: %w", err)
	}
	// With no caller's ID, every lock stops the rollback. Even the caller's own lock belongs to another process.
	current, err := checkWrite(wtx, "")
	if err != nil {
		return nil, err
	}
	raw, err := wtx.Tx.Blob(blob.State(old.ID))
	if err != nil {
		return nil, fmt.Errorf("read the file of state version %s: %w", old.ID, err)
	}
	base := current
	if base == nil {
		base = old
	}
	file, err := renumberAfter(raw, base)
	if err != nil {
		return nil, err
	}
	v := wtx.StateVersions().New("", by)
	v.Describe(file.Raw, file.Summary)
	v.Force = file.Summary.Encrypted
	v.Note = fmt.Sprintf("rolled back to serial %d", old.Serial)
	// Taking a state that arrived too late to become current is a step forward.
	forward := old.SetAside && (current == nil || old.Serial > current.Serial)
	if forward {
		v.Note = "taken from " + old.ID
	}
	return v, replaceState(wtx, v, current, file, !forward)
}

// renumberAfter gives a state file the lineage of base and the serial after it. An encrypted file stays as it is, since
// OpenTofu refuses one whose outer serial differs from the serial inside.
func renumberAfter(raw []byte, base *state.Version) (lifecycle.StateFile, error) {
	file, err := lifecycle.ParseState(raw)
	if err != nil || file.Summary.Encrypted {
		return file, err
	}
	renumbered, err := state.Renumber(raw, base.Serial+1, base.Lineage)
	if err != nil {
		return file, fmt.Errorf("renumber the state: %w", err)
	}
	return lifecycle.ParseState(renumbered)
}
