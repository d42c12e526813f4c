package mend

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/uuid"

	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// workspace rebuilds a workspace from its plain columns, its runs and its states. Its spec is lost, so it is paused,
// and its state counts as adopted, which makes the next plan with changes wait.
func (m mender) workspace() (string, error) {
	ws, err := m.tx.LockWorkspaceOrPlaceholder(m.record.Label)
	if err != nil {
		return "", fmt.Errorf("lock the workspace: %w", err)
	}
	m.tx.Replace(ws.ID)
	ws.Name = cmp.Or(ws.Name, ws.ID)
	ws.CreatedAt = m.env.Now().UTC()
	ws.Deletion = nil
	ws.Paused = true
	last, err := recallRuns(m.tx, ws)
	if err == nil {
		err = recallState(m.tx, ws, last)
	}
	if err != nil {
		return "", mendFirst(err)
	}
	if err := m.tx.DropChecks(ws.ID); err != nil {
		return "", fmt.Errorf("drop the checks: %w", err)
	}
	done := "Rebuilt workspace " + ws.Name + ", paused. Apply its document or make its settings again, and resume it."
	err = lifecycle.WithoutInputs(m.env, m.tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
		for _, r := range slices.Clone(wtx.Runs) {
			if _, err := endDamagedRun(wtx, r.ID); err != nil {
				return fmt.Errorf("end run %s: %w", r.ID, err)
			}
		}
		if err := recallOutputs(wtx); err != nil {
			return err
		}
		if last != nil && last.Status != run.Applied {
			wtx.Hold(last, "The workspace was rebuilt, and its last apply is not known to have ended well.", nil)
			done += " It is held, since its last apply is not known to have ended well: run `furrow recover " + ws.Name + "`."
		}
		return nil
	})
	return done, mendFirst(err)
}

// mendFirst turns the damage of a record from which a workspace is rebuilt into advice. Other errors stay as they are.
func mendFirst(err error) error {
	damage, ok := errors.AsType[*store.DamageError](err)
	if !ok {
		return err
	}
	return fault.New(fault.Conflict, "the workspace is rebuilt from %s, which is damaged too; mend that first",
		damage.Label)
}

// recallOutputs publishes the outputs in the workspace's state again, since no apply may ever come to do so.
func recallOutputs(wtx *lifecycle.WorkspaceTx) error {
	if wtx.Workspace.State.Pinned == nil {
		return nil
	}
	in, err := wtx.AttemptedInputs()
	if err != nil {
		return fmt.Errorf("read the inputs of the last apply: %w", err)
	}
	outputs, err := wtx.LatestOutputs(in)
	if err != nil {
		return fmt.Errorf("read the outputs: %w", err)
	}
	wtx.Workspace.PublishOutputs(outputs)
	return nil
}

// recallRuns fills in what a workspace's runs tell. It returns the last run whose apply or migration began, or nil.
func recallRuns(tx *store.Tx, ws *workspace.Workspace) (last *run.Run, err error) {
	err = lifecycle.EachRun(tx, ws.ID, func(r *run.Run) error {
		if damage := tx.Damage(r.ID); damage != nil {
			return damage
		}
		ws.CreatedAt = r.CreatedAt()
		ws.LatestRunID = cmp.Or(ws.LatestRunID, r.ID)
		ws.Generation = max(ws.Generation, r.Generation+1)
		moved := r.Operation == run.OpMigrate && r.Status == run.Applied && !r.DryRun
		applied := r.Reached(run.Applying) && !r.Unplanned()
		if last == nil && (moved || applied) {
			last = r
		}
		if !applied {
			return nil
		}
		kept, err := tx.HasBlob(store.Blob(blob.RunInputs(r.ID)))
		if kept && ws.AttemptedRunID == "" {
			ws.AttemptedRunID = r.ID
			ws.Dirty = r.Status != run.Applied
		}
		if kept && ws.Applied == nil && r.Status == run.Applied {
			ws.Applied = &workspace.Applied{RunID: r.ID, Revision: r.Revision, Engine: r.Engine, Partial: true}
		}
		return err
	})
	return last, err
}

// recallState finds a workspace's state again: where its last apply or migration wrote, or else the newest hosted
// version.
func recallState(tx *store.Tx, ws *workspace.Workspace, last *run.Run) error {
	location, err := tx.StateLocation(ws.ID)
	if err != nil {
		return fmt.Errorf("read the state's location: %w", err)
	}
	var in run.Inputs
	if last != nil {
		in, err = usecase.Optional(blob.RunInputs(last.ID).Get(tx))
	}
	if err != nil {
		return err
	}
	if ws.UID == "" {
		ws.UID = uidIn(in.Backend.Location + " " + location)
	}
	if !in.Backend.Hosted() {
		ws.State.Pinned = &in.Backend
	} else if location == "" {
		if err := recallHostedState(tx, ws); err != nil {
			return err
		}
	}
	summary, err := blob.StateSummary(blob.StateOwner(ws)).Get(tx)
	if err == nil {
		ws.State.Observe(summary)
	}
	ws.State.Adopted = ws.State.Pinned != nil
	_, err = usecase.Optional(summary, err)
	return err
}

func recallHostedState(tx *store.Tx, ws *workspace.Workspace) error {
	for window := (store.Window{Limit: usecase.PageSize}); ; window.Offset += usecase.PageSize {
		versions, err := tx.StateVersions(ws.ID, window)
		if err != nil || len(versions) == 0 {
			return err
		}
		for _, v := range versions {
			if damage := tx.Damage(v.ID); damage != nil {
				return damage
			}
			if !v.SetAside {
				ws.State.Pinned = &backend.Target{}
				ws.State.VersionID = v.ID
				return nil
			}
		}
	}
}

// uidIn finds the UID of a workspace that has not been saved since the upgrade from schema 9, and so has no link with
// its UID. It returns the last UID in the state's location, or a new UID if the location does not depend on one.
func uidIn(location string) string {
	found := regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`).FindAllString(location, -1)
	if len(found) == 0 {
		return uuid.NewString()
	}
	return found[len(found)-1]
}
