package documents

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// rightOver returns what it takes, on the organization, to change a document that is no workspace and no stack.
func rightOver(kind protocol.Kind) access.Right {
	switch kind {
	case protocol.KindPolicySet:
		return access.ManagePolicies
	case protocol.KindRunTask:
		return access.ManageRunTasks
	}
	return access.Admin
}

// seesDocument reports whether the caller may read a document. A stack holds the specs of all its workspaces.
func seesDocument(tx *store.Tx, c access.Caller, doc *store.Document) (bool, error) {
	org := access.Scope{Org: doc.OrgID}
	switch {
	case c.Can(access.Read, org) || c.Can(rightOver(doc.Kind), org):
		return true, nil
	case doc.Kind == protocol.KindStack:
		children, err := tx.StackWorkspaces(doc.OrgID, doc.Name)
		return len(children) > 0 && !slices.ContainsFunc(children, func(ws *workspace.Workspace) bool {
			return !c.Can(access.Read, ws.Scope())
		}), err
	case doc.Kind == protocol.KindProfile || doc.Kind == protocol.KindSecret:
		return slices.ContainsFunc(doc.Spec.ProjectIDs, func(id string) bool {
			return c.Can(access.Read, access.Scope{Org: doc.OrgID, Project: id})
		}), nil
	}
	return false, nil
}

// documentFor finds a document that the caller may read with read, which may lock it.
func documentFor(
	tx *store.Tx, c access.Caller, orgID string, kind protocol.Kind, name string,
	read func(string, protocol.Kind, string) (*store.Document, error),
) (*store.Document, error) {
	doc, err := read(orgID, kind, name)
	if err == nil {
		var seen bool
		seen, err = seesDocument(tx, c, doc)
		if err == nil && !seen {
			err = access.ErrHidden
		}
	}
	return doc, authz.NameNotFound(err, "%s %q", kind.Noun(), name)
}

// documentsAfter reads a page of the documents that the caller may read, so that no cursor names a hidden one.
func documentsAfter(
	tx *store.Tx, c access.Caller, orgID string, kind protocol.Kind, after string,
) (found []*store.Document, err error) {
	for {
		docs, err := tx.DocumentsAfter(orgID, kind, after, usecase.PageSize)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			if seen, err := seesDocument(tx, c, doc); err != nil {
				return nil, err
			} else {
				after = doc.Name
				if seen {
					found = append(found, doc)
				}
			}
		}
		if len(docs) < usecase.PageSize || len(found) >= usecase.PageSize {
			return found[:min(len(found), usecase.PageSize)], nil
		}
	}
}

// require returns a refusal that names the document, unless the caller has the right.
func (b *Batch) require(kind protocol.Kind, name string, right access.Right, scope access.Scope) error {
	if b.caller.Can(right, scope) {
		return nil
	}
	return fault.New(fault.Forbidden, "%s %s: %v", kind.Noun(), name, b.caller.Lacks(right, scope))
}

func (b *Batch) orgScope() access.Scope { return access.Scope{Org: b.OrgID} }

// takenByHidden refuses a name that belongs to something hidden. That a name is in use cannot be kept secret.
func (b *Batch) takenByHidden(kind protocol.Kind, name string) error {
	return fault.New(fault.Forbidden, "the %s name %s is not available to %s; choose another, or ask for access",
		kind.Noun(), name, b.caller.Name)
}

// allowDocument returns an error unless the caller may store a document in place of old, which may be nil.
// The rights to a stack are those to its workspaces.
func (b *Batch) allowDocument(h protocol.Header, spec store.Spec, old *store.Document) error {
	if spec.Stack == nil || len(spec.Stack.Workspaces) == 0 {
		return b.require(h.Kind, h.Metadata.Name, rightOver(h.Kind), b.orgScope())
	}
	if old == nil {
		return nil
	}
	seen, err := seesDocument(b.Tx, b.caller, old)
	if err == nil && !seen {
		err = b.takenByHidden(h.Kind, old.Name)
	}
	return err
}

// putSharedDocument is putDocument for a Profile or a Secret, which some projects may use.
func (b *Batch) putSharedDocument(h protocol.Header, spec store.Spec, projects []string) error {
	for i, name := range projects {
		project, err := usecase.Optional(b.Tx.ProjectByName(b.OrgID, name))
		if err != nil {
			return err
		}
		spec.ProjectIDs = append(spec.ProjectIDs, project.ID)
		if project.ID == "" {
			b.refuse(
				h.Kind, h.Metadata.Name, fmt.Sprintf("there is no project %q; create it first", name), "spec",
				"projects", strconv.Itoa(i),
			)
		}
	}
	return b.putDocument(h, spec)
}

// changedFields names the JSON fields in which two values differ.
func changedFields[T any](a, b T) []string {
	var fields [2]map[string]json.RawMessage
	for i, value := range []T{a, b} {
		// Both were decoded from JSON objects.
		encoded, _ := json.Marshal(value)
		_ = json.Unmarshal(encoded, &fields[i])
	}
	all := map[string]json.RawMessage{}
	maps.Copy(all, fields[0])
	maps.Copy(all, fields[1])
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		return string(fields[0][name]) == string(fields[1][name])
	})
}

// isCode reports whether a field of a spec says what is applied, which write access may change.
// Every other says how, and is for the workspace's admins.
func isCode(field string) bool {
	return slices.Contains([]string{
		"source", "upload", "module", "files", "vars", "varFiles", "textVars", "varsFrom", "refs", "dependsOn",
	}, field)
}

// admit returns an error unless the caller may declare a workspace as wanted, and puts it in the
// project that is named. It returns the names of what will differ.
func (b *Batch) admit(
	ws *workspace.Workspace, isNew bool, want workspace.Child, stack, project string,
) (changed []string, err error) {
	c, kind := b.caller, protocol.KindWorkspace
	if !isNew && !c.Can(access.Read, ws.Scope()) {
		return nil, b.takenByHidden(kind, ws.Name)
	}
	projectID := ws.ProjectID
	if project != "" {
		p, err := account.ProjectFor(b.Tx, c, access.OrgMember, authz.Ref{Org: b.orgName, Name: project})
		if fault.Is(err, fault.NotFound) {
			b.refuse(kind, ws.Name, fmt.Sprintf("there is no project %q; see `furrow project list`", project), "spec", "project")
			return nil, b.problems.Err()
		} else if err != nil {
			return nil, err
		}
		projectID = p.ID
	}
	if isNew {
		ws.ProjectID = projectID
		return nil, b.RequireNew(ws)
	}
	changed = changedFields(ws.Spec, want.Spec)
	for name, differs := range map[string]bool{
		"labels":         !maps.Equal(ws.DeclaredLabels(), want.Labels),
		"stack":          ws.Stack != stack,
		"project":        ws.ProjectID != projectID,
		"deletion":       ws.Deletion != nil,
		"kind of source": ws.Spec.Declared() != want.Spec.Declared(),
		"name":           b.renamed[ws.Name] != "",
	} {
		if differs {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	if err := b.require(kind, ws.Name, access.Write, ws.Scope()); err != nil {
		return nil, err
	}
	if settings := slices.DeleteFunc(slices.Clone(changed), isCode); len(settings) > 0 {
		if err := b.require(
			kind, ws.Name+", to change its "+strings.Join(settings, ", "), access.Admin, ws.Scope(),
		); err != nil {
			return nil, err
		}
	}
	if projectID != ws.ProjectID {
		err = authz.MoveToProject(b.Tx, c, ws, projectID)
	}
	return changed, err
}

// auditResults records what an apply has changed.
func (b *Batch) auditResults() error {
	verbs := map[protocol.Effect]string{
		protocol.Created:    ".create",
		protocol.Configured: ".update",
		protocol.Pruned:     ".delete",
	}
	scopes := map[string]access.Scope{}
	for _, ws := range b.touched {
		scopes[ws.Name] = ws.Scope()
	}
	for _, result := range b.Results {
		verb, changed := verbs[result.Effect]
		if !changed {
			continue
		}
		scope, detail := b.orgScope(), "by a document"
		if fields := b.changed[result.Name]; result.Kind == protocol.KindWorkspace {
			scope = scopes[result.Name]
			if len(fields) > 0 {
				detail += ": " + strings.Join(fields, ", ")
			}
		}
		if err := b.Env.RecordAudit(b.Tx, b.caller, scope, result.Kind.Noun()+verb, result.Name, detail); err != nil {
			return err
		}
	}
	return nil
}

// cycleText describes a cycle, without the workspaces that the caller may not read.
func (b *Batch) cycleText(cycle workspace.Cycle) (string, error) {
	members, err := b.Tx.WorkspacesNamed(b.OrgID, cycle)
	if slices.ContainsFunc(members, func(ws *workspace.Workspace) bool { return !b.caller.Can(access.Read, ws.Scope()) }) {
		return "its dependencies lead back to it, through workspaces that you cannot see", err
	}
	return cycle.String(), err
}
