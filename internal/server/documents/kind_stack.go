package documents

import (
	"slices"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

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
	seen, err := authz.SeesDocument(b.tx, b.caller, old)
	if err != nil {
		return err
	}
	if !seen {
		return takenByHidden(b.caller, key)
	}
	return nil
}

func renameInStack(renames workspace.Renames, spec store.Spec) store.Spec {
	spec.Stack = new(*spec.Stack)
	spec.Stack.Workspaces = slices.Clone(spec.Stack.Workspaces)
	for i, child := range spec.Stack.Workspaces {
		spec.Stack.Workspaces[i].Spec = renames.Spec(child.Spec)
	}
	return spec
}
