package verify

import (
	"encoding/json"
	"errors"
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

const missingProblem = "It is missing."

// examine returns the flaws of a record, and of the references that it holds.
func examine(tx *store.Tx, r store.Record, code censuses) ([]Flaw, error) {
	e := &examiner{tx: tx, record: r, censuses: code}
	switch {
	case r.Damaged:
		e.flawed("It does not match its seal.")
	case r.Table == store.TableWorkspaces:
		e.workspace()
	case r.Table == store.TableRuns:
		e.run()
	case r.Table == store.TableStateVersions:
		e.stateVersion()
	case r.Table == store.TableDocuments:
		e.document()
	case r.Table == store.TableBlobs:
		e.blob()
	}
	return e.flaws, e.err
}

// examiner gathers one record's flaws, and the errors of the reads that it makes for them.
type examiner struct {
	tx       *store.Tx
	record   store.Record
	censuses censuses
	flaws    []Flaw
	err      error
}

func (e *examiner) flawed(problem string) {
	e.flaws = append(e.flaws, Flaw{Record: e.record, Problem: problem})
}

func (e *examiner) structural(format string, args ...any) {
	e.flaws = append(e.flaws, Flaw{Record: e.record, Problem: fmt.Sprintf(format, args...), Structural: true})
}

// decode returns nil if the record holds no T.
func decode[T any](e *examiner) *T {
	value := new(T)
	if err := json.Unmarshal(e.record.Data, value); err != nil {
		// The error is left out, since it may quote a secret.
		e.structural("It opens, but this version of Furrow cannot decode it.")
		return nil
	}
	return value
}

func (e *examiner) wantColumn(name, want string) {
	if got := e.record.Text(name); got != want {
		e.structural("Its column %s is %q, but its sealed body says %q.", name, got, want)
	}
}

func (e *examiner) wantRow(table store.Table, id string) {
	if id == "" {
		return
	}
	has, err := e.tx.Has(table, id)
	e.err = errors.Join(e.err, err)
	if !has {
		e.structural("It refers to %s, which table %s lacks.", id, table)
	}
}

func (e *examiner) wantBlob(b store.Blob) {
	has, err := e.tx.HasBlob(b)
	e.err = errors.Join(e.err, err)
	if !has {
		e.flaws = append(e.flaws, Flaw{Record: store.MissingBlob(b), Problem: missingProblem})
	}
}

func (e *examiner) workspace() {
	ws := decode[workspace.Workspace](e)
	if ws == nil {
		return
	}
	e.wantColumn("org_id", ws.OrgID)
	e.wantRow(store.TableStateVersions, ws.State.VersionID)
	if ws.Removed {
		return
	}
	e.wantColumn("name", ws.Name)
	e.wantRow(store.TableConfigVersions, ws.ConfigVersionID)
	e.wantRow(store.TableRuns, ws.AttemptedRunID)
	if ws.AttemptedRunID != "" {
		e.wantBlob(store.Blob{Owner: ws.AttemptedRunID, Name: store.BlobInputs})
	}
	if ws.Applied != nil && ws.Applied.RunID != ws.AttemptedRunID && ws.Applied.RunID != "" {
		e.wantRow(store.TableRuns, ws.Applied.RunID)
		e.wantBlob(store.Blob{Owner: ws.Applied.RunID, Name: store.BlobInputs})
	}
	// A workspace can do without its earlier archives, and nothing could bring one back.
	if ws.Archive != "" {
		e.wantBlob(store.Blob{Owner: ws.OrgID, Name: ws.Archive, Kind: store.ArchiveBlob})
	}
}

func (e *examiner) run() {
	if r := decode[run.Run](e); r != nil {
		e.wantColumn("workspace_id", r.WorkspaceID)
	}
}

func (e *examiner) document() {
	if d := decode[store.Document](e); d != nil {
		e.wantColumn("org_id", d.OrgID)
		e.wantColumn("kind", string(d.Kind))
		e.wantColumn("name", d.Name)
	}
}

func (e *examiner) stateVersion() {
	v := decode[state.Version](e)
	if v == nil {
		return
	}
	e.wantColumn("workspace_id", v.WorkspaceID)
	if !v.Pending {
		e.wantBlob(store.Blob{Owner: v.ID, Name: store.BlobState})
		e.wantBlob(store.Blob{Owner: v.ID, Name: store.BlobSummary})
	}
}

func (e *examiner) blob() {
	switch b := e.record.Blob(); {
	case b.Kind == store.ArchiveBlob:
		e.tree(b)
	case b.Kind == store.PackedBlob:
		e.packed(b)
	case b.Name == store.BlobState:
		v, err := e.tx.StateVersion(b.Owner)
		switch {
		case store.IsDamage(err):
			// The version is reported in its own turn.
		case errors.Is(err, store.ErrNotFound):
			e.wantRow(store.TableStateVersions, b.Owner)
		case err != nil:
			e.err = err
		case state.Checksum(e.record.Data) != v.MD5:
			e.flawed("It does not have the checksum that its version records.")
		}
	}
}
