package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Stacks reads Stack documents, with their workspaces' phases rolled up.
func (s *Service) Stacks() usecase.Collection[protocol.Stack] {
	return collectionOf(s.Env, protocol.KindStack,
		func(tx *store.Tx, h protocol.Header, d *store.Document) (protocol.Stack, error) {
			children, err := tx.StackWorkspaces(d.OrgID, d.Name)
			members := []workspace.Member{}
			for _, child := range children {
				members = append(members, views.Member(s.Env, child))
			}
			status := &protocol.StackStatus{Status: workspace.RollUp(members, d.Deleting), Workspaces: members}
			return protocol.Stack{Header: h, Spec: *d.Spec.Stack, Status: status}, err
		})
}

// putStack stores a stack, and declares its workspaces, which inherit its labels.
func (a *applier) putStack(doc protocol.Document) error {
	if err := a.putDocument(doc); err != nil {
		return err
	}
	for _, child := range doc.Spec.(workspace.Stack).Workspaces {
		child.Labels = usecase.MergeMaps(doc.Metadata.Labels, child.Labels)
		if err := a.putWorkspace(&workspaceDraft{want: child, stack: doc.Metadata.Name}); err != nil {
			return locate(err, workspaceKey(child.Name))
		}
	}
	return nil
}

// allowStack leaves most to putWorkspace, since the rights to a stack are the rights to its workspaces.
func allowStack(b *batch, key documentKey, spec store.Spec, old *store.Document) error {
	if len(spec.Stack.Workspaces) == 0 {
		return requireOrgRight(b, key, spec, old)
	}
	if old == nil {
		return nil
	}
	seen, err := seesDocument(b.tx, b.caller, old)
	if err != nil {
		return err
	}
	if !seen {
		return takenByHidden(b.caller, key)
	}
	return nil
}

// seesStack demands that the caller may read every workspace, since a stack has the specs of them all.
func seesStack(tx *store.Tx, c access.Caller, stack *store.Document) (bool, error) {
	children, err := tx.StackWorkspaces(stack.OrgID, stack.Name)
	if err != nil {
		return false, fmt.Errorf("list the stack's workspaces: %w", err)
	}
	hidden := func(ws *workspace.Workspace) bool { return !c.Can(access.Read, ws.Scope()) }
	return len(children) > 0 && !slices.ContainsFunc(children, hidden), nil
}

func renameInStack(renames workspace.Renames, spec store.Spec) store.Spec {
	spec.Stack = new(*spec.Stack)
	spec.Stack.Workspaces = slices.Clone(spec.Stack.Workspaces)
	for i, child := range spec.Stack.Workspaces {
		spec.Stack.Workspaces[i].Spec = renames.Spec(child.Spec)
	}
	return spec
}
