package control

import (
	"cmp"
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// stateFile is a state that has been parsed, outside any transaction.
type stateFile struct {
	raw     []byte
	summary state.Summary
}

func parseState(raw []byte) (stateFile, error) {
	summary, err := state.Parse(raw)
	return stateFile{raw, summary}, err
}

func (u *unit) newVersion(runID, by string) *state.Version {
	return &state.Version{ID: ident.New("sv"), WorkspaceID: u.ws.ID, RunID: runID, CreatedBy: by, CreatedAt: u.Now.UTC()}
}

// keepState stores a state version without making it current.
func (u *unit) keepState(v *state.Version, file stateFile) error {
	v.Describe(file.raw, file.summary)
	if err := u.tx.PutBlob(stateBlob(v.ID), file.raw); err != nil {
		return err
	}
	if err := summaryOf(v.ID).Put(u.tx, file.summary); err != nil {
		return err
	}
	return u.tx.SaveStateVersion(v)
}

func (u *unit) makeCurrent(v *state.Version, file stateFile) error {
	u.ws.State.VersionID = v.ID
	u.ws.State.Observe(file.summary)
	u.ws.Checks.Disown()
	return u.keepState(v, file)
}

// CreateStateVersion takes a state from a person: whole if raw is given, or else its announcement.
func (s *Service) CreateStateVersion(ctx context.Context, c access.Caller, ref Ref, announced state.Version, raw []byte, byCLI bool) (v *state.Version, err error) {
	var file stateFile
	if raw != nil {
		if file, err = parseState(raw); err != nil {
			return nil, err
		}
	}
	err = s.change(ctx, c, access.Write, ref, func(u *unit) error {
		v = u.newVersion("", c.Name)
		v.CreatorID = c.ID
		if err := u.audit(c, "state.write", "serial %d", announced.Serial); err != nil {
			return err
		}
		v.Pending, v.Serial, v.Lineage, v.MD5, v.Force = true, announced.Serial, announced.Lineage, announced.MD5, announced.Force
		// The stock CLIs never send -force. They check serial and lineage themselves, unless it is
		// given, and that check is sound if they have held the lock since they read this very state.
		if lock := u.ws.Lock; byCLI && lock != nil && lock.StateVersionID == u.ws.State.VersionID {
			v.Force, v.Presumed = true, !v.Force
		}
		current, err := u.checkWrite(c.ID)
		if byCLI && err == nil {
			err = u.ws.LocalRestoredError()
		}
		switch {
		case err != nil:
			return err
		case raw != nil && current != nil && current.MD5 == v.MD5 && current.ShownSerial() == v.Serial:
			// The request is being repeated.
			v, err = current, current.Matches(raw, file.summary)
			return err
		case raw != nil:
			return u.writeState(v, current, file)
		case current == nil || current.MD5 != v.MD5:
			if err := v.Follows(current); err != nil {
				return err
			}
		}
		return u.tx.SaveStateVersion(v)
	})
	return v, err
}

// CheckStateUpload returns an error unless the caller may complete an announced state version.
func (s *Service) CheckStateUpload(ctx context.Context, c access.Caller, id string) error {
	return s.store.View(ctx, func(tx *store.Tx) error {
		v, err := tx.StateVersion(id)
		if err == nil {
			_, err = authorizeID(tx, c, access.Write, v.WorkspaceID)
		}
		return named(err, "state version %q", id)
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
	file, err := parseState(raw)
	if err != nil {
		return err
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		v, err := tx.StateVersion(id)
		if err != nil {
			return named(err, "state version %q", id)
		}
		ws, err := Ref{ID: v.WorkspaceID}.find(tx, tx.LockWorkspace)
		if err != nil {
			return err
		}
		// Read again under the lock: a repeat of this request may have got there first.
		if v, err = tx.StateVersion(id); err != nil {
			return err
		}
		if !v.Pending {
			return v.Matches(raw, file.summary)
		}
		return s.with(tx, ws, func(u *unit) error {
			current, err := u.checkWrite(v.CreatorID)
			if err != nil {
				return err
			}
			v.Force = v.Force || current != nil && current.MD5 == v.MD5
			return u.writeState(v, current, file)
		})
	})
}

// checkWrite returns the current state version, or an error if the caller with the ID may not replace it now.
// An unlocked workspace takes writes, which is what -lock=false asks for.
func (u *unit) checkWrite(callerID string) (*state.Version, error) {
	var credentials run.Inputs
	if u.ws.State.Pinned == nil && u.materials.Credentials(&credentials) == nil && !credentials.Backend.Hosted() {
		return nil, fault.New(fault.Forbidden, "workspace %s keeps its state in %s, not in Furrow; use the engine with that backend", u.ws.Name, credentials.Backend)
	}
	if err := cmp.Or(checkHosted(u.ws), u.ws.LockedError(callerID)); err != nil {
		return nil, err
	}
	return currentVersion(u.tx, u.ws)
}

// writeState makes a person's state current.
func (u *unit) writeState(v, current *state.Version, file stateFile) error {
	return u.replaceState(v, current, file, false)
}

// replaceState is writeState for a caller that may know that the state goes back, whatever its serial says.
func (u *unit) replaceState(v, current *state.Version, file stateFile, goesBack bool) error {
	if err := v.Relabel(current, file.summary); err != nil {
		return err
	}
	if err := v.Matches(file.raw, file.summary); err != nil {
		return err
	}
	v.Lineage = file.summary.Lineage
	if err := v.Follows(current); err != nil {
		return err
	}
	if refusal := (&state.Version{Serial: v.Serial, Lineage: v.Lineage}).Follows(current); refusal != nil && current.MD5 != v.MD5 {
		if v.Presumed {
			if err := u.checkPresumedForce(v, current, file); err != nil {
				return err
			}
		}
		goesBack = true
		v.Note = cmp.Or(v.Note, fmt.Sprintf("forced over serial %d of lineage %s", current.Serial, current.Lineage))
		u.s.Log.Warn("a state was forced", "workspace", u.ws.Name, "by", v.CreatedBy, "replaced", current.ID)
	}
	ws := u.ws
	ws.State.Pinned = &backend.Target{}
	ws.State.Unpublished = true
	if err := u.noteWrite(v, current, file, goesBack); err != nil {
		return err
	}
	if !ws.Spec.Declared() && ws.Applied != nil {
		ws.Applied.Partial = true
	}
	if err := u.makeCurrent(v, file); err != nil {
		return err
	}
	return u.publishWritten()
}

// publishWritten publishes the outputs of a person's write, once they have let go of the lock.
func (u *unit) publishWritten() error {
	ws := u.ws
	if !ws.State.Unpublished || ws.Lock != nil {
		return nil
	}
	in, err := u.attemptedInputs()
	if err != nil {
		return err
	}
	ws.State.Unpublished = false
	ws.Outputs, err = u.latestOutputs(in)
	return err
}

// Rollback makes a copy of an earlier state version current, with the next serial.
func (s *Service) Rollback(ctx context.Context, c access.Caller, ref Ref, versionID string) (described protocol.StateVersion, err error) {
	err = s.change(ctx, c, access.Write, ref, func(u *unit) error {
		old, err := optional(u.tx.StateVersion(versionID))
		if err != nil || old == nil || old.WorkspaceID != u.ws.ID || old.Pending {
			return cmp.Or(err, fault.New(fault.NotFound, "workspace %s has no state version %q; see `furrow state list %[1]s`", u.ws.Name, versionID))
		}
		if err := u.supersedePlans(c.Name + " rolled the state back."); err != nil {
			return err
		}
		// Nobody's lock is passed, not even that of the caller's other CLI.
		current, err := u.checkWrite("")
		if err != nil {
			return err
		}
		raw, err := u.tx.Blob(stateBlob(old.ID))
		if err != nil {
			return err
		}
		base := cmp.Or(current, old)
		file, err := parseState(raw)
		// OpenTofu refuses an encrypted state whose serial differs from the one inside, so that goes back as it is.
		if err == nil && !file.summary.Encrypted {
			if raw, err = state.Renumber(raw, base.Serial+1, base.Lineage); err == nil {
				file, err = parseState(raw)
			}
		}
		if err != nil {
			return err
		}
		v := u.newVersion("", c.Name)
		v.Describe(raw, file.summary)
		v.Force, v.Note = file.summary.Encrypted, fmt.Sprintf("rolled back to serial %d", old.Serial)
		// A state that arrived too late to become current is a step forward.
		forward := old.SetAside && (current == nil || old.Serial > current.Serial)
		if forward {
			v.Note = "taken from " + old.ID
		}
		err = u.replaceState(v, current, file, !forward)
		described = describeVersion(v, u.ws)
		return cmp.Or(err, u.audit(c, "state.rollback", "to %s, of serial %d", old.ID, old.Serial))
	})
	return described, err
}
