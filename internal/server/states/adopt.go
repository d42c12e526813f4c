package states

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
)

// AdoptState gives an existing state to a workspace that manages nothing. The state is either the file raw, or the
// version with the ID, which a deleted workspace left behind.
func (s *Service) AdoptState(
	ctx context.Context, c access.Caller, ref authz.Ref, raw []byte, versionID string,
) (described protocol.StateVersion, err error) {
	if (len(raw) == 0) == (versionID == "") {
		return described, fault.New(fault.Invalid, "give a state file that is not empty, or else the ID of a state version")
	}
	err = lifecycle.Change(ctx, s.Env, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		content, note := raw, "adopted from a file"
		if versionID != "" {
			note = "adopted from " + versionID
			content, err = orphanedState(wtx, c, versionID)
			if err != nil {
				return err
			}
		}
		file, err := lifecycle.ParseState(content)
		if err != nil {
			return err
		}
		v, err := adopt(wtx, c, file, note)
		if err != nil {
			return err
		}
		described = describeVersion(v, wtx.Workspace)
		return wtx.Audit(c, "state.adopt", "%s, with %d resources", note, v.Resources)
	})
	return described, err
}

// orphanedState reads the file of a state version whose workspace has been deleted.
func orphanedState(wtx *lifecycle.WorkspaceTx, c access.Caller, versionID string) ([]byte, error) {
	v, err := wtx.Tx.StateVersion(versionID)
	if err != nil {
		return nil, authz.NameNotFound(err, "state version %q", versionID)
	}
	owner, err := authz.AuthorizeID(wtx.Tx, c, access.ReadState, v.WorkspaceID)
	if err != nil {
		return nil, authz.NameNotFound(err, "state version %q", versionID)
	}
	if !owner.Removed {
		return nil, fault.New(fault.Conflict,
			"%s is a state of workspace %s, and two workspaces must not manage the same resources; "+
				"first run `furrow delete workspace %[2]s --orphan`",
			versionID, owner.Name)
	}
	if err := wtx.Tx.ForgetOrphans(owner.OrgID, owner.Name); err != nil {
		return nil, fmt.Errorf("forget the orphaned state: %w", err)
	}
	raw, given, err := rawState(wtx.Tx, owner, v)
	if err != nil {
		return nil, err
	}
	detail := given.Detail + ", to adopt it in " + wtx.Workspace.Name
	return raw, wtx.Env.RecordAudit(wtx.Tx, c, owner.Scope(), given.Action, owner.Name, detail)
}

func adopt(wtx *lifecycle.WorkspaceTx, c access.Caller, file lifecycle.StateFile, note string) (*state.Version, error) {
	ws := wtx.Workspace
	if !ws.NothingToDestroy() && ws.State.VersionID != "" {
		return nil, fault.New(fault.Conflict,
			"workspace %s already manages resources, and adopting would lose track of them; "+
				"to replace its state all the same, use `state push -force` from the stock CLI",
			ws.Name)
	}
	if file.Summary.Empty() {
		return nil, fault.New(fault.Invalid,
			"that state has no resources, so there is nothing to adopt; check that it is the right one")
	}
	if err := wtx.SupersedePlans(c.Name + " gave the workspace a state."); err != nil {
		return nil, fmt.Errorf("end the outdated plans: %w", err)
	}
	current, err := checkWrite(wtx, "")
	if err != nil {
		return nil, err
	}
	v := wtx.StateVersions().New("", c.Name)
	v.Describe(file.Raw, file.Summary)
	v.Force = true
	v.Note = note
	if err := writeState(wtx, v, current, file); err != nil {
		return nil, err
	}
	ws.State.WentBack = false
	ws.Retry(wtx.Now)
	return v, wtx.Tx.ForgetOrphans(ws.OrgID, ws.Name)
}
