package store

import (
	"encoding/json"
	"errors"
	"fmt"

	"furrow/internal/core/run"
)

// LostNote stands in for what a mended record said.
const LostNote = "The record was damaged in the database, and was rebuilt without its details."

// OverwriteBody is OverwriteRecord for a value that is stored as JSON.
func OverwriteBody[T any](tx *Tx, r Record, body T) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return fmt.Errorf("encode %s: %w", r.Label, err)
	}
	return tx.OverwriteRecord(r, encoded)
}

// Salvage replaces a damaged configuration version, variable set, pool or audit event with what its plain columns tell.
func (tx *Tx) Salvage(r Record) error {
	defer tx.Replace(r.Label)
	switch r.Table {
	case TableConfigVersions:
		cv, err := tx.configVersionPlaceholder(r.Label)
		if err != nil {
			return err
		}
		cv.Refusal = LostNote
		return OverwriteBody(tx, r, cv)
	case TableVariableSets:
		set, err := tx.variableSetPlaceholder(r.Label)
		if err != nil {
			return err
		}
		set.Description = ""
		return OverwriteBody(tx, r, set)
	case TablePools:
		p, err := tx.poolPlaceholder(r.Label)
		if err != nil {
			return err
		}
		return OverwriteBody(tx, r, p)
	case TableAuditEvents:
		event, err := tx.eventPlaceholder(r.Label)
		if err != nil {
			return err
		}
		event.Detail = LostNote
		return OverwriteBody(tx, r, event)
	default:
		return fmt.Errorf("a row of %s cannot be salvaged", r.Table)
	}
}

// RunOrPlaceholder is Run, but has a placeholder for one that is damaged.
func (tx *Tx) RunOrPlaceholder(id string) (*run.Run, error) {
	return first(listed(tx, tx.runPlaceholder, `SELECT id, body FROM runs WHERE id = $1`, id))
}

// SetUsers lists the IDs of the workspaces that a variable set applies to, whether or not it can be read.
func (tx *Tx) SetUsers(setID string) ([]string, error) {
	return column[string](tx, `SELECT w.id FROM variable_sets s JOIN workspaces w ON w.org_id = s.org_id
		WHERE s.id = $1 AND w.name IS NOT NULL AND COALESCE(s.owner_id, w.project_id) = w.project_id AND (s.is_global
			OR EXISTS (SELECT 1 FROM variable_set_targets t WHERE t.set_id = s.id AND t.target_id IN (w.id, w.project_id)))
		ORDER BY w.name`, setID)
}

// DropChecks deletes the jobs of a workspace's replays.
func (tx *Tx) DropChecks(workspaceID string) error {
	return tx.exec(`DELETE FROM jobs WHERE workspace_id = $1 AND kind = 'replay'`, workspaceID)
}

// Contain runs fn. If that meets damage, it undoes what fn wrote, so that the transaction can go on.
func (tx *Tx) Contain(fn func() error) (damage, err error) {
	if err := tx.exec(`SAVEPOINT contain`); err != nil {
		return nil, err
	}
	hooks := len(tx.after)
	err = fn()
	if err != nil && !IsDamage(err) {
		return nil, err
	}
	damage = err
	if damage != nil {
		tx.after = tx.after[:hooks]
		tx.locations = nil
		tx.key = nil
		err = tx.exec(`ROLLBACK TO SAVEPOINT contain`)
	}
	return damage, errors.Join(err, tx.exec(`RELEASE SAVEPOINT contain`))
}
