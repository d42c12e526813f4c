package control

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// drop deletes the workspaces that the request no longer declares.
func (b *batch) drop(candidates []*workspace.Workspace) error {
	for _, ws := range candidates {
		if b.declared[protocol.KindWorkspace][ws.Name] {
			continue
		}
		b.report(protocol.KindWorkspace, ws.Name, protocol.Pruned)
		if err := b.remove(ws.ID, removal{gated: true}); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) dropChildren() error {
	for _, stack := range b.req.Stacks {
		children, err := b.tx.StackWorkspaces(b.orgID, stack.Metadata.Name)
		if err != nil {
			return err
		}
		if err := b.drop(children); err != nil {
			return err
		}
	}
	return nil
}

// spared reports whether labels keep their document from being pruned.
func spared(labels map[string]string) bool {
	return labels["furrow/prune"] == "false" || labels["converge.sh/prune"] == "false"
}

func (b *batch) prune() error {
	if !b.req.Prune {
		return nil
	}
	workspaces, err := b.tx.WorkspacesInSet(b.orgID, b.req.Set)
	if err != nil {
		return err
	}
	if err := b.drop(slices.DeleteFunc(workspaces, func(ws *workspace.Workspace) bool {
		return spared(ws.Labels) || !b.caller.Can(access.Read, ws.Scope())
	})); err != nil {
		return err
	}
	docs, err := b.tx.DocumentsInSet(b.orgID, b.req.Set)
	if err != nil {
		return err
	}
	for _, doc := range docs {
		if seen, err := seesDocument(b.tx, b.caller, doc); err != nil {
			return err
		} else if !seen || b.declared[doc.Kind][doc.Name] || spared(doc.Labels) {
			continue
		}
		b.report(doc.Kind, doc.Name, protocol.Pruned)
		if err := b.deleteDocument(doc.Kind, doc.Name, removal{gated: true}); err != nil {
			return err
		}
	}
	return nil
}
