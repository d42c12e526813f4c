package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
)

// AdoptState gives a workspace that manages nothing a state that exists: the file raw, or else
// the version with the ID, which a deleted workspace left behind.
func (s *Service) AdoptState(ctx context.Context, c access.Caller, ref Ref, raw []byte, versionID string) (described protocol.StateVersion, err error) {
	if (len(raw) == 0) == (versionID == "") {
		return described, fault.New(fault.Invalid, "give a state file that is not empty, or else the ID of a state version")
	}
	err = s.change(ctx, c, access.Write, ref, func(u *unit) error {
		content, note := raw, "adopted from a file"
		if versionID != "" {
			note = "adopted from " + versionID
			if content, err = u.orphanedState(c, versionID); err != nil {
				return err
			}
		}
		file, err := parseState(content)
		if err != nil {
			return err
		}
		v, err := u.adopt(c, file, note)
		if err != nil {
			return err
		}
		described = describeVersion(v, u.ws)
		return u.audit(c, "state.adopt", "%s, with %d resources", note, v.Resources)
	})
	return described, err
}

func (u *unit) orphanedState(c access.Caller, versionID string) ([]byte, error) {
	v, err := u.tx.StateVersion(versionID)
	if err != nil {
		return nil, named(err, "state version %q", versionID)
	}
	owner, err := authorizeID(u.tx, c, access.ReadState, v.WorkspaceID)
	if err != nil {
		return nil, named(err, "state version %q", versionID)
	}
	if !owner.Removed {
		return nil, fault.New(fault.Conflict, "%s is a state of workspace %s, and two workspaces must not manage the same resources; first run `furrow delete workspace %[2]s --orphan`", versionID, owner.Name)
	}
	if err := u.tx.ForgetOrphans(owner.OrgID, owner.Name); err != nil {
		return nil, err
	}
	raw, given, err := rawState(u.tx, owner, v)
	if err != nil {
		return nil, err
	}
	return raw, u.s.audit(u.tx, c, owner.Scope(), given.action, owner.Name, given.detail+", to adopt it in "+u.ws.Name)
}

func (u *unit) adopt(c access.Caller, file stateFile, note string) (*state.Version, error) {
	ws := u.ws
	if !ws.NothingToDestroy() && ws.State.VersionID != "" {
		return nil, fault.New(fault.Conflict, "workspace %s already manages resources, and adopting would lose track of them; to replace its state all the same, use `state push -force` from the stock CLI", ws.Name)
	}
	if file.summary.Empty() {
		return nil, fault.New(fault.Invalid, "that state has no resources, so there is nothing to adopt; check that it is the right one")
	}
	if err := u.supersedePlans(c.Name + " gave the workspace a state."); err != nil {
		return nil, err
	}
	current, err := u.checkWrite("")
	if err != nil {
		return nil, err
	}
	v := u.newVersion("", c.Name)
	v.Describe(file.raw, file.summary)
	v.Force, v.Note = true, note
	err = u.writeState(v, current, file)
	ws.State.WentBack = false
	ws.Retry(u.Now)
	return v, cmp.Or(err, u.tx.ForgetOrphans(ws.OrgID, ws.Name))
}
