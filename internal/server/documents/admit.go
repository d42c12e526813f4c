package documents

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
)

// fieldDeletion is listed among the changed fields when an apply calls off a delete.
const fieldDeletion = "deletion"

// admit finds or makes the draft's workspace, and puts it in the project that the spec names.
// It returns an error unless the caller may declare the workspace as wanted.
func (a *applier) admit(draft *workspaceDraft) (err error) {
	draft.ws, err = a.lockNamed(draft.want.Name)
	if err != nil {
		return err
	}
	if draft.ws == nil {
		draft.ws = newWorkspace(a.orgID, draft.want.Name, a.now)
	} else {
		draft.old = new(*draft.ws)
	}
	projectID, err := a.wantedProject(draft)
	if err != nil {
		return err
	}
	// A stored workspace has its project's ID, and not the name.
	draft.want.Spec.Project = ""
	if draft.old == nil {
		return a.admitNew(draft, projectID)
	}
	return a.admitEdit(draft, projectID)
}

// wantedProject returns the ID of the project that the spec names, or else that of the workspace's present project.
func (a *applier) wantedProject(draft *workspaceDraft) (string, error) {
	name := draft.want.Spec.Project
	if name == "" && draft.old == nil && a.commit != nil {
		return a.commit.Repository.Spec.ProjectIDs[0], nil
	}
	if name == "" {
		return draft.ws.ProjectID, nil
	}
	project, err := account.ProjectFor(a.tx, a.caller, access.OrgMember, authz.Ref{Org: a.orgName, Name: name})
	if fault.Is(err, fault.NotFound) {
		message := fmt.Sprintf("there is no project %q; see `furrow project list`", name)
		a.refuse(protocol.KindWorkspace, draft.ws.Name, message, "spec", "project")
		return "", a.problems.Err()
	}
	if err != nil {
		return "", err
	}
	return project.ID, nil
}

func (a *applier) admitNew(draft *workspaceDraft, projectID string) error {
	ws := draft.ws
	ws.ProjectID = projectID
	if err := RequireNew(a.tx, a.caller, ws); err != nil {
		return err
	}
	ws.Spec = draft.want.Spec
	ws.Stack = draft.stack
	return a.renamer.inheritName(ws)
}

// admitEdit demands write access for a change of code, and admin access for any other change.
func (a *applier) admitEdit(draft *workspaceDraft, projectID string) error {
	ws, want := draft.ws, draft.want
	draft.changed = changedFields(ws.Spec, want.Spec)
	for name, differs := range map[string]bool{
		"labels":         !maps.Equal(ws.DeclaredLabels(), want.Labels),
		"stack":          ws.Stack != draft.stack,
		"project":        ws.ProjectID != projectID,
		fieldDeletion:    ws.Deletion != nil,
		"kind of source": ws.Spec.Declared() != want.Spec.Declared(),
		"name":           a.renamer.renamed[ws.Name] != "",
	} {
		if differs {
			draft.changed = append(draft.changed, name)
		}
	}
	slices.Sort(draft.changed)
	if a.needsOnlyPlan(draft) {
		return a.require(protocol.KindWorkspace, ws.Name, access.Plan, ws.Scope())
	}
	if err := a.require(protocol.KindWorkspace, ws.Name, access.Write, ws.Scope()); err != nil {
		return err
	}
	settings := slices.DeleteFunc(slices.Clone(draft.changed), isCode)
	if len(settings) > 0 {
		what := ws.Name + ", to change its " + strings.Join(settings, ", ")
		if err := a.require(protocol.KindWorkspace, what, access.Admin, ws.Scope()); err != nil {
			return err
		}
	}
	if projectID == ws.ProjectID {
		return nil
	}
	return authz.MoveToProject(a.tx, a.caller, ws, projectID)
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
// Every other field says how it is applied, and is for the workspace's admins.
func isCode(field string) bool {
	return slices.Contains([]string{
		"source", "upload", "module", "files", "vars", "varFiles", "textVars", "varsFrom", "refs", "dependsOn",
		"paths",
	}, field)
}
