package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// What is stored always calls a workspace by its present name. A rename rewrites the specs and scopes
// that have the old one, and each later apply does the same to its documents. So nothing else needs
// to know of former names, but for requests that read a state by one.

// wantedWorkspaces returns every workspace of the request, those of stacks included.
func (b *Batch) wantedWorkspaces() (wanted []workspace.Child) {
	for _, d := range b.req.Stacks {
		wanted = append(wanted, d.Spec.Workspaces...)
	}
	for _, d := range b.req.Workspaces {
		wanted = append(wanted, workspace.Child{Name: d.Metadata.Name, Spec: d.Spec})
	}
	return wanted
}

// renameWorkspaces carries out each renamedFrom that has not been yet, before anything is looked up by name.
func (b *Batch) renameWorkspaces() (err error) {
	b.renames, err = b.Tx.Renames(b.OrgID)
	if err != nil {
		return err
	}
	wanted := b.wantedWorkspaces()
	declared := map[string]bool{}
	for _, want := range wanted {
		declared[want.Name] = true
	}
	for _, want := range wanted {
		from := want.Spec.RenamedFrom
		switch {
		case from == "":
		case from == want.Name:
			b.refuseRename(want.Name, "renamedFrom is the workspace's own name; give the one that it had before")
		case declared[from]:
			b.refuseRename(want.Name,
				"workspace %s is still declared, so it cannot also be %s; remove its document, or this line", from, want.Name)
		default:
			if err := b.rename(from, want.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Batch) refuseRename(name, format string, args ...any) {
	b.refuse(protocol.KindWorkspace, name, fmt.Sprintf(format, args...), "spec", "renamedFrom")
}

// lockNamed returns nil if no workspace has the name.
func (b *Batch) lockNamed(name string) (*workspace.Workspace, error) {
	id, err := usecase.Optional(b.Tx.WorkspaceID(b.OrgID, name))
	if id == "" {
		return nil, err
	}
	ws, err := b.lock(id)
	if err == nil && !b.caller.Can(access.Read, ws.Scope()) {
		return nil, b.takenByHidden(protocol.KindWorkspace, name)
	}
	return ws, err
}

func (b *Batch) rename(from, to string) error {
	target, err := b.lockNamed(to)
	if err != nil || target != nil && target.Spec.RenamedFrom == from || b.renames[from] == to {
		return err
	}
	if present := b.renames[from]; present != "" {
		if _, err := b.lockNamed(present); err != nil {
			return err
		}
		b.refuseRename(to, "workspace %s is now called %s; to rename it again, write `renamedFrom: "+
			"%[2]s`, or for a new workspace remove this line", from, present)
		return nil
	}
	ws, err := b.lockNamed(from)
	switch {
	case err != nil:
		return err
	case ws == nil && target == nil:
		// The same documents must work on a new server, where others may still have the old name too.
		b.warn("there is no workspace %s to rename, so %s is a new one", from, to)
		return b.redirect(from, to)
	case ws == nil:
		b.warn("there is no workspace %s to rename, so %s stays as it is", from, to)
		return nil
	case ws.TestedModule != nil:
		b.refuseRename(to, "workspace %s runs the tests of a module, and is named after that; remove this line", from)
		return nil
	}
	if err := b.require(protocol.KindWorkspace, from+", to rename it", access.Admin, ws.Scope()); err != nil {
		return err
	}
	if target != nil {
		if gone, err := b.displace(target, from); !gone {
			return err
		}
	}
	if err := b.checkExceptions(ws, to); err != nil {
		return err
	}
	ws.Rename(to)
	if b.renames[to] == from {
		// It goes back to a name of its own.
		delete(b.renames, to)
	}
	if err := b.RequireNew(ws); err != nil {
		return err
	}
	b.renamed[to] = from
	if err := b.Touch(ws); err != nil {
		return err
	}
	return b.redirect(from, to)
}

// displace removes the workspace that was made for the new name while renamedFrom was missing, if it has done nothing.
func (b *Batch) displace(ws *workspace.Workspace, from string) (gone bool, err error) {
	origin := b.originOf(documentKey{protocol.KindWorkspace, ws.Name})
	switch {
	case ws.AttemptedRunID != "" || ws.State.VersionID != "" || ws.Hold != nil || ws.Lock != nil && ws.Lock.RunID == "":
		b.refuseRename(ws.Name, "workspaces %s and %s both exist, and %[2]s may have state of its own; "+
			"delete the one that is not wanted, or choose another name", from, ws.Name)
		return false, nil
	case !setsOfWorkspace(ws).Admits(origin) && !b.req.TakeOver:
		b.refuseRename(ws.Name,
			"there is a workspace %s already, which belongs to the set %s; choose another name, or use --take-over",
			ws.Name, ws.ApplySet)
		return false, nil
	}
	if err := b.require(protocol.KindWorkspace, ws.Name+", to replace it", access.Admin, ws.Scope()); err != nil {
		return false, err
	}
	if err := b.Env.RecordAudit(
		b.Tx, b.caller, ws.Scope(), "workspace.delete", ws.Name, "never applied, and "+from+" takes its name",
	); err != nil {
		return false, err
	}
	b.warn("workspace %s takes the place of the %s that was never applied", from, ws.Name)
	if err := lifecycle.WithLockedWorkspace(b.Env, b.Tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
		return wtx.Remove()
	}); err != nil {
		return false, err
	}
	return true, nil
}

// checkExceptions refuses a name under which a rule would stop judging the workspace.
func (b *Batch) checkExceptions(ws *workspace.Workspace, name string) error {
	rules, err := b.Tx.Rules(b.OrgID)
	if err != nil {
		return err
	}
	subject, err := policies.SubjectOf(b.Tx, ws)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if slices.Contains(rule.Scope().Except, name) && judges(rule, subject) {
			b.refuseRename(name, "the scope of %s leaves out the name %s, so it would no longer judge this workspace; "+
				"change that scope first, or choose another name", rule.Name, name)
		}
	}
	return nil
}

// redirect makes all that is stored call a workspace by its new name. That is no edit, so it starts no run.
func (b *Batch) redirect(from, to string) error {
	for former, present := range b.renames {
		if present == from {
			b.renames[former] = to
		}
	}
	b.renames[from] = to
	renames := workspace.Renames{from: to}
	for _, kind := range []store.LinkKind{store.ToWorkspace, store.ToConsumer} {
		users, err := b.Tx.Dependents(b.OrgID, store.Link{Kind: kind, Name: from})
		if err != nil {
			return err
		}
		for _, user := range users {
			if err := b.amend(user.ID, func(ws *workspace.Workspace) { followRename(ws, from, to) }); err != nil {
				return err
			}
		}
	}
	docs, err := b.Tx.AllDocuments(b.OrgID)
	if err != nil {
		return err
	}
	for _, doc := range docs {
		spec := renamedSpec(renames, doc.Spec)
		if usecase.SameJSON(spec, doc.Spec) {
			continue
		}
		doc.Spec = spec
		if err := b.Tx.SaveDocument(doc); err != nil {
			return err
		}
	}
	return nil
}

func followRename(ws *workspace.Workspace, from, to string) {
	renames := workspace.Renames{from: to}
	ws.Spec = renames.Spec(ws.Spec)
	ws.Uses = renames.All(ws.Uses)
	ws.PlainOnly.Rename(from, to)
	key := inputs.Use{Kind: protocol.KindWorkspace, Name: from}.Key()
	if id, borrowed := ws.ProjectScopedRefs[key]; borrowed {
		delete(ws.ProjectScopedRefs, key)
		ws.ProjectScopedRefs[inputs.Use{Kind: protocol.KindWorkspace, Name: to}.Key()] = id
	}
}

// renamedSpec returns a copy of a document's spec that calls workspaces by their present names.
func renamedSpec(renames workspace.Renames, spec store.Spec) store.Spec {
	scope := func(s stage.Scope) stage.Scope {
		s.Workspaces = renames.All(s.Workspaces)
		s.Except = renames.All(s.Except)
		return s
	}
	switch {
	case spec.Stack != nil:
		spec.Stack = new(*spec.Stack)
		spec.Stack.Workspaces = slices.Clone(spec.Stack.Workspaces)
		for i, child := range spec.Stack.Workspaces {
			spec.Stack.Workspaces[i].Spec = renames.Spec(child.Spec)
		}
	case spec.Notification != nil:
		spec.Notification = new(*spec.Notification)
		spec.Notification.Workspaces = renames.All(spec.Notification.Workspaces)
	case spec.PolicySet != nil:
		spec.PolicySet = new(*spec.PolicySet)
		spec.PolicySet.Scope = scope(spec.PolicySet.Scope)
	case spec.RunTask != nil:
		spec.RunTask = new(*spec.RunTask)
		spec.RunTask.Scope = scope(spec.RunTask.Scope)
	}
	return spec
}

// freeNames lets the request's new workspaces have names that others had before. It runs before any
// document is read, so that in all of them such a name means the new workspace.
func (b *Batch) freeNames() error {
	for _, want := range b.wantedWorkspaces() {
		if b.renames[want.Name] == "" {
			continue
		}
		if err := b.FreeName(want.Name); err != nil {
			return err
		}
	}
	return nil
}

// FreeName stops a former name from leading anywhere. While renamedFrom still has the name, a workspace
// of that name is far more likely an old copy of the document, and would make everything again.
func (b *Batch) FreeName(name string) error {
	holders, err := b.Tx.Dependents(b.OrgID, store.Link{Kind: store.ToFormerName, Name: name})
	if err != nil || len(holders) == 0 {
		return err
	}
	holder := holders[0]
	if !b.caller.Can(access.Admin, holder.Scope()) {
		return b.takenByHidden(protocol.KindWorkspace, name)
	}
	wanted := b.wantedWorkspaces()
	if i := slices.IndexFunc(wanted, func(want workspace.Child) bool { return want.Name == holder.Name }); i >= 0 {
		holder.Spec = wanted[i].Spec
	}
	if holder.Spec.RenamedFrom == name {
		message := fmt.Sprintf(
			"workspace %s was renamed to %s, so use that name; to rename it back, add `renamedFrom: %[2]s`; "+
				"to give the name to a new workspace, first remove renamedFrom from %[2]s", name,
			holder.Name,
		)
		return fault.Problems{{
			Kind:    string(protocol.KindWorkspace),
			Name:    name,
			Path:    []string{"metadata", "name"},
			Message: message,
		}}.Err()
	}
	b.warn("the name %s no longer leads to workspace %s; whatever still uses it for that one must say %[2]s",
		name, holder.Name)
	delete(b.renames, name)
	return b.amend(holder.ID, func(ws *workspace.Workspace) { ws.GiveUpName(name) })
}

// inheritName gives a new workspace the former name that its document claims.
func (b *Batch) inheritName(ws *workspace.Workspace) error {
	former := *ws
	former.Name = ws.Spec.RenamedFrom
	if former.Name == "" {
		return nil
	}
	ws.Naming.Former = []string{former.Name}
	return b.RequireNew(&former)
}
