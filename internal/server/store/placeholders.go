package store

import (
	"database/sql"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// The placeholders of damaged rows: what their plain columns and links still tell. See Tx.Damage.

func (tx *Tx) workspacePlaceholder(id string) (*workspace.Workspace, error) {
	ws := &workspace.Workspace{ID: id, Spec: workspace.Spec{}.WithDefaults(), Generation: 1}
	var name, currentRun sql.NullString
	var deleting bool
	const query = `SELECT org_id, project_id, name, stack, apply_set, deleting, ` +
		`current_run_id FROM workspaces WHERE id = $1`
	err := tx.scanRow(query, id, &ws.OrgID, &ws.ProjectID, &name, &ws.Stack, &ws.ApplySet, &deleting, &currentRun)
	if err != nil {
		return nil, err
	}
	ws.Name = name.String
	ws.Removed = !name.Valid
	ws.CurrentRunID = currentRun.String
	if deleting {
		ws.Deletion = &workspace.Deletion{}
	}
	if err := tx.restoreLabels(ws); err != nil {
		return nil, err
	}
	if err := tx.restoreLinks(ws); err != nil {
		return nil, err
	}
	tx.notePlaceholder(id, "workspace "+ws.Name)
	damage := tx.Damage(id)
	ws.StopForDamage(damage, time.Time{})
	return ws, nil
}

func (tx *Tx) restoreLabels(ws *workspace.Workspace) error {
	ws.Labels = map[string]string{}
	_, err := collect(tx, func(rows *resultRows) (name string, err error) {
		var value string
		err = rows.Scan(&name, &value)
		ws.Labels[name] = value
		return name, err
	}, `SELECT name, value FROM workspace_tags WHERE workspace_id = $1`, ws.ID)
	return err
}

func (tx *Tx) restoreLinks(ws *workspace.Workspace) error {
	links, err := collect(tx, func(rows *resultRows) (l Link, err error) {
		err = rows.Scan(&l.Kind, &l.Name)
		return l, err
	}, `SELECT kind, name FROM links WHERE workspace_id = $1 ORDER BY kind, name`, ws.ID)
	for _, link := range links {
		switch link.Kind {
		case ToWorkspace:
			ws.Uses = append(ws.Uses, link.Name)
		case ToKeeper:
			ws.KeptBy = append(ws.KeptBy, link.Name)
		case ToFirstName:
			ws.Naming.First = link.Name
		case ToFormerName:
			ws.Naming.Former = append(ws.Naming.Former, link.Name)
		case OwnUID:
			ws.UID = link.Name
		case ToPool:
			ws.Settings.PoolID = link.Name
		}
	}
	return err
}

func (tx *Tx) runPlaceholder(id string) (*run.Run, error) {
	r := &run.Run{ID: id, Mode: run.Writing}
	created := run.Event{Status: run.Pending}
	var at sql.NullInt64
	var trigger run.Trigger
	var operation run.HCPOperation
	const query = `SELECT workspace_id, status, source, operation, created_by, created_at, ` +
		`revision FROM runs WHERE id = $1`
	err := tx.scanRow(query, id, &r.WorkspaceID, &r.Status, &trigger, &operation, &created.By, &at, &r.Revision)
	if err != nil {
		return nil, err
	}
	r.Origin = trigger.UsualOrigin()
	r.Operation = trigger.Operation()
	if operation == run.HCPPlanOnly {
		r.Mode = run.Speculative
	}
	created.At = fromMillis(at)
	r.Timeline = []run.Event{created}
	if r.Status == run.Applied {
		r.Timeline = append(r.Timeline, run.Event{Status: run.Applying, At: created.At})
	}
	r.Timeline = append(r.Timeline, run.Event{Status: r.Status, At: created.At})
	tx.notePlaceholder(id, "")
	r.Message = workspace.DamageMessage(tx.Damage(id))
	return r, nil
}

func (tx *Tx) stateVersionPlaceholder(id string) (*state.Version, error) {
	v := &state.Version{ID: id}
	err := tx.scanRow(`SELECT workspace_id, pending FROM state_versions WHERE id = $1`, id, &v.WorkspaceID, &v.Pending)
	tx.notePlaceholder(id, "")
	v.Note = tx.Damage(id).Error()
	return v, err
}

func (tx *Tx) configVersionPlaceholder(id string) (*run.ConfigVersion, error) {
	cv := &run.ConfigVersion{ID: id}
	var at sql.NullInt64
	err := tx.scanRow(`SELECT workspace_id, created_at FROM config_versions WHERE id = $1`, id, &cv.WorkspaceID, &at)
	cv.CreatedAt = fromMillis(at)
	tx.notePlaceholder(id, "")
	cv.Refusal = tx.Damage(id).Error()
	return cv, err
}

func (tx *Tx) documentPlaceholder(id string) (*Document, error) {
	d := &Document{ID: id, Labels: map[string]string{protocol.DamagedLabel: "true"}}
	var defaultFor string
	const query = `SELECT org_id, kind, name, apply_set, default_for FROM documents WHERE id = $1`
	if err := tx.scanRow(query, id, &d.OrgID, &d.Kind, &d.Name, &d.Set, &defaultFor); err != nil {
		return nil, err
	}
	d.Spec = emptySpec(d.Kind)
	if d.Spec.Profile != nil {
		d.Spec.Profile.DefaultFor = defaultFor
	}
	tx.notePlaceholder(id, string(d.Kind)+" "+d.Name)
	return d, nil
}

// intactDocuments fails if any of a query's documents is a placeholder.
func (tx *Tx) intactDocuments(docs []*Document, err error) ([]*Document, error) {
	if i := slices.IndexFunc(docs, func(d *Document) bool { return tx.Damage(d.ID) != nil }); i >= 0 {
		return nil, tx.Damage(docs[i].ID)
	}
	return docs, err
}

// intactWorkspaces fails if any of a query's workspaces is a placeholder.
func (tx *Tx) intactWorkspaces(found []*workspace.Workspace, err error) ([]*workspace.Workspace, error) {
	if i := slices.IndexFunc(found, func(ws *workspace.Workspace) bool { return tx.Damage(ws.ID) != nil }); i >= 0 {
		return nil, tx.Damage(found[i].ID)
	}
	return found, err
}

func (tx *Tx) variableSetPlaceholder(id string) (*variable.Set, error) {
	set := &variable.Set{ID: id}
	const query = `SELECT org_id, COALESCE(owner_id, ''), name, is_global FROM variable_sets WHERE id = $1`
	err := tx.scanRow(query, id, &set.OrgID, &set.OwnerID, &set.Name, &set.Global)
	tx.notePlaceholder(id, "variable set "+set.Name)
	set.Description = workspace.DamageMessage(tx.Damage(id))
	return set, err
}

// poolPlaceholder admits no workspace.
func (tx *Tx) poolPlaceholder(id string) (*pool.Pool, error) {
	p := &pool.Pool{ID: id}
	err := tx.scanRow(`SELECT org_id, name FROM pools WHERE id = $1`, id, &p.OrgID, &p.Name)
	tx.notePlaceholder(id, "pool "+p.Name)
	return p, err
}

// sourcePlaceholder has no organization if no workspace uses the source.
func (tx *Tx) sourcePlaceholder(id string) (*Source, error) {
	orgID, err := tx.SourceOrganization(id)
	tx.notePlaceholder(id, "")
	return &Source{ID: id, OrgID: orgID}, err
}

// SourceOrganization returns the organization that uses a source, or "" if none does.
func (tx *Tx) SourceOrganization(id string) (string, error) {
	const query = `SELECT COALESCE(MAX(org_id), '') FROM (SELECT org_id FROM links WHERE kind = $1 AND name = $2
		UNION SELECT org_id FROM repositories WHERE source_id = $2) users`
	return first(column[string](tx, query, string(ToSource), id))
}

func (tx *Tx) eventPlaceholder(id string) (*access.Event, error) {
	e := &access.Event{ID: id}
	var at sql.NullInt64
	const query = `SELECT org_id, at, actor, action, target FROM audit_events WHERE id = $1`
	err := tx.scanRow(query, id, &e.Scope.Org, &at, &e.Actor, &e.Action, &e.Target)
	e.At = fromMillis(at)
	tx.notePlaceholder(id, "")
	e.Detail = tx.Damage(id).Error()
	return e, err
}

// logPlaceholder takes the place of a damaged log chunk. It has the same size, so that offsets still hold.
func logPlaceholder(size int64) []byte {
	filler := slices.Repeat([]byte{' '}, int(min(max(size, 1), logChunkSize)))
	copy(filler, "\n[A part of this log was damaged in the database, and is lost.]")
	filler[len(filler)-1] = '\n'
	return filler
}
