package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// What is stored always calls a workspace by its present name. A rename rewrites the specs and scopes
// that have the old name, and each later apply does the same to its documents. So nothing else needs
// to know of former names, except requests that read a state by a former name.

// renamer renames workspaces, and keeps track of their former names during an apply.
type renamer struct {
	*batch
	req *request
	// renames has every former name in the organization.
	renames workspace.Renames
	// renamed has, by its new name, the name that each workspace has lost in this apply.
	renamed map[string]string
}

// renameAll makes each name in the request mean the workspace that it is to mean from now on.
func (r *renamer) renameAll() error {
	if err := r.renameWorkspaces(); err != nil {
		return err
	}
	if err := r.freeNames(); err != nil {
		return err
	}
	return r.problems.Err()
}

// renameWorkspaces carries out each renamedFrom that is new, before anything is looked up by name.
func (r *renamer) renameWorkspaces() (err error) {
	r.renames, err = r.tx.Renames(r.orgID)
	if err != nil {
		return fmt.Errorf("read the former names: %w", err)
	}
	wanted := r.req.wantedWorkspaces()
	declared := map[string]bool{}
	for _, want := range wanted {
		declared[want.Name] = true
	}
	for _, want := range wanted {
		from := want.Spec.RenamedFrom
		switch {
		case from == "":
		case from == want.Name:
			r.refuseRename(want.Name, "renamedFrom is the workspace's own name; give the one that it had before")
		case declared[from]:
			r.refuseRename(want.Name,
				"workspace %s is still declared, so it cannot also be %s; remove its document, or this line", from, want.Name)
		default:
			if err := r.rename(from, want.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *renamer) refuseRename(name, format string, args ...any) {
	r.refuse(protocol.KindWorkspace, name, fmt.Sprintf(format, args...), "spec", "renamedFrom")
}

func (r *renamer) rename(from, to string) error {
	target, err := r.lockNamed(to)
	if err != nil {
		return err
	}
	if target != nil && target.Spec.RenamedFrom == from || r.renames[from] == to {
		// An earlier apply has done it.
		return nil
	}
	if present := r.renames[from]; present != "" {
		if _, err := r.lockNamed(present); err != nil {
			return err
		}
		r.refuseRename(to, "workspace %s is now called %s; to rename it again, write `renamedFrom: "+
			"%[2]s`, or for a new workspace remove this line", from, present)
		return nil
	}
	ws, err := r.lockNamed(from)
	switch {
	case err != nil:
		return err
	case ws == nil && target == nil:
		// The same documents must work on a new server, where others may still have the old name too.
		r.warn("there is no workspace %s to rename, so %s is a new one", from, to)
		return r.redirect(from, to)
	case ws == nil:
		r.warn("there is no workspace %s to rename, so %s stays as it is", from, to)
		return nil
	case ws.TestedModule != nil:
		r.refuseRename(to, "workspace %s runs the tests of a module, and is named after that; remove this line", from)
		return nil
	}
	if err := r.require(protocol.KindWorkspace, from+", to rename it", access.Admin, ws.Scope()); err != nil {
		return err
	}
	if target != nil {
		gone, err := r.displace(target, from)
		if err != nil || !gone {
			return err
		}
	}
	if err := r.checkExceptions(ws, to); err != nil {
		return err
	}
	ws.Rename(to)
	if r.renames[to] == from {
		// It goes back to a name of its own.
		delete(r.renames, to)
	}
	if err := RequireNew(r.tx, r.caller, ws); err != nil {
		return err
	}
	r.renamed[to] = from
	if err := r.touch(ws); err != nil {
		return err
	}
	return r.redirect(from, to)
}

// displace removes the workspace that was made for the new name while renamedFrom was missing, if it has done nothing.
func (r *renamer) displace(ws *workspace.Workspace, from string) (gone bool, err error) {
	origin := r.req.originOf(workspaceKey(ws.Name))
	switch {
	case ws.AttemptedRunID != "" || ws.State.VersionID != "" || ws.Hold != nil || ws.Lock != nil && ws.Lock.RunID == "":
		r.refuseRename(ws.Name, "workspaces %s and %s both exist, and %[2]s may have state of its own; "+
			"delete the one that is not wanted, or choose another name", from, ws.Name)
		return false, nil
	case !setsOfWorkspace(ws).Admits(origin) && !r.req.TakeOver:
		r.refuseRename(ws.Name,
			"there is a workspace %s already, which belongs to the set %s; choose another name, or use --take-over",
			ws.Name, ws.ApplySet)
		return false, nil
	}
	if err := r.require(protocol.KindWorkspace, ws.Name+", to replace it", access.Admin, ws.Scope()); err != nil {
		return false, err
	}
	detail := "never applied, and " + from + " takes its name"
	if err := r.audit(ws.Scope(), "workspace.delete", ws.Name, detail); err != nil {
		return false, err
	}
	r.warn("workspace %s takes the place of the %s that was never applied", from, ws.Name)
	if err := lifecycle.WithLockedWorkspace(r.env, r.tx, ws, (*lifecycle.WorkspaceTx).Remove); err != nil {
		return false, err
	}
	return true, nil
}

// checkExceptions refuses a name under which a rule would stop judging the workspace.
func (r *renamer) checkExceptions(ws *workspace.Workspace, name string) error {
	rules, err := r.tx.Rules(r.orgID)
	if err != nil {
		return fmt.Errorf("read the rules: %w", err)
	}
	subject, err := inputs.RuleSubject(r.tx, ws)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if slices.Contains(rule.Scope().Except, name) && judges(rule, subject) {
			r.refuseRename(name, "the scope of %s leaves out the name %s, so it would no longer judge this workspace; "+
				"change that scope first, or choose another name", rule.Name, name)
		}
	}
	return nil
}

// redirect rewrites the stored specs and scopes to use a workspace's new name. That is no edit, so it starts no run.
func (r *renamer) redirect(from, to string) error {
	for former, present := range r.renames {
		if present == from {
			r.renames[former] = to
		}
	}
	r.renames[from] = to
	renames := workspace.Renames{from: to}
	for _, kind := range []store.LinkKind{store.ToWorkspace, store.ToConsumer} {
		users, err := r.tx.Dependents(r.orgID, store.Link{Kind: kind, Name: from})
		if err != nil {
			return fmt.Errorf("list the dependents: %w", err)
		}
		for _, user := range users {
			if err := r.amend(user.ID, func(ws *workspace.Workspace) { followRename(ws, from, to) }); err != nil {
				return err
			}
		}
	}
	docs, err := r.tx.AllDocuments(r.orgID)
	if err != nil {
		return fmt.Errorf("list the documents: %w", err)
	}
	for _, doc := range docs {
		spec := kindOf(doc.Kind).rename(renames, doc.Spec)
		if usecase.SameJSON(spec, doc.Spec) {
			continue
		}
		doc.Spec = spec
		if err := r.tx.SaveDocument(doc); err != nil {
			return fmt.Errorf("save the document: %w", err)
		}
	}
	return nil
}

func followRename(ws *workspace.Workspace, from, to string) {
	renames := workspace.Renames{from: to}
	ws.Spec = renames.Spec(ws.Spec)
	ws.Uses = renames.All(ws.Uses)
	ws.PlainOnly.Rename(from, to)
	ws.OutputLoans.Rename(from, to)
	key := inputs.Use{Kind: protocol.KindWorkspace, Name: from}.Key()
	if id, borrowed := ws.ProjectScopedRefs[key]; borrowed {
		delete(ws.ProjectScopedRefs, key)
		ws.ProjectScopedRefs[inputs.Use{Kind: protocol.KindWorkspace, Name: to}.Key()] = id
	}
}

// freeNames lets the request's new workspaces have names that others had before. It runs before any
// document is read, so that in all of them such a name means the new workspace.
func (r *renamer) freeNames() error {
	for _, want := range r.req.wantedWorkspaces() {
		if r.renames[want.Name] == "" {
			continue
		}
		if err := r.freeName(want.Name); err != nil {
			return err
		}
	}
	return nil
}

// freeName stops a former name from leading anywhere. While renamedFrom still has the name, a workspace
// of that name is far more likely an old copy of the document, and would make everything again.
func (r *renamer) freeName(name string) error {
	formerOwners, err := r.tx.Dependents(r.orgID, store.Link{Kind: store.ToFormerName, Name: name})
	if err != nil || len(formerOwners) == 0 {
		return err
	}
	formerOwner := formerOwners[0]
	if !r.caller.Can(access.Admin, formerOwner.Scope()) {
		return takenByHidden(r.caller, workspaceKey(name))
	}
	wanted := r.req.wantedWorkspaces()
	if i := slices.IndexFunc(wanted, func(want workspace.Child) bool { return want.Name == formerOwner.Name }); i >= 0 {
		formerOwner.Spec = wanted[i].Spec
	}
	if formerOwner.Spec.RenamedFrom == name {
		message := fmt.Sprintf(
			"workspace %s was renamed to %s, so use that name; to rename it back, add `renamedFrom: %[2]s`; "+
				"to give the name to a new workspace, first remove renamedFrom from %[2]s", name,
			formerOwner.Name,
		)
		return fault.Problems{{
			Kind:    string(protocol.KindWorkspace),
			Name:    name,
			Path:    []string{"metadata", "name"},
			Message: message,
		}}.Err()
	}
	r.warn("the name %s no longer leads to workspace %s; whatever still uses it for that one must say %[2]s",
		name, formerOwner.Name)
	delete(r.renames, name)
	return r.amend(formerOwner.ID, func(ws *workspace.Workspace) { ws.GiveUpName(name) })
}

// inheritName gives a new workspace the former name that its document claims.
func (r *renamer) inheritName(ws *workspace.Workspace) error {
	former := *ws
	former.Name = ws.Spec.RenamedFrom
	if former.Name == "" {
		return nil
	}
	ws.Naming.Former = []string{former.Name}
	return RequireNew(r.tx, r.caller, &former)
}
