package documents

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// ownership refuses the edits that are more likely an accident than a wish: an edit from a set that does not own
// the document, an edit of an old copy of the document, and an edit from a file that was cut off.
type ownership struct {
	*batch
	req *request
	// originals are the workspaces whose printed document the request applies under another name.
	originals []*workspace.Workspace
}

// documentEdit is what an apply would do to one stored document.
type documentEdit struct {
	key documentKey
	// sets, generation and deleting describe the stored document.
	sets       applyset.Membership
	generation int64
	deleting   bool
	// printed is the generation at which `furrow get` printed what is applied, or 0 if it did not.
	printed int64
	// changes is true if anything differs, and changesSpec if the spec of an existing document does.
	changes, changesSpec bool
}

const removeIdentity = "remove id, uid and generation from its metadata"

// checkEdit refuses an edit that looks like an accident. It returns the sets that the document is in afterwards.
func (o *ownership) checkEdit(e documentEdit) applyset.Membership {
	kind := e.key.kind
	name := e.key.name
	origin := o.req.originOf(e.key)
	switch {
	case e.changesSpec && o.req.written[e.key].blank:
		o.refuse(
			kind, name,
			fmt.Sprintf("this would empty the spec of %s, and the file may have been cut off; "+
				"restore it, or write the spec as empty with {} or []", e.key),
			"spec",
		)
	case e.printed != 0 && e.printed != e.generation && e.changes:
		o.refuse(
			kind, name,
			fmt.Sprintf("this is generation %d of %s, which is now at %d, so applying it would undo later edits; "+
				"start again from `furrow get %s -o yaml`, or if this file is where the document is kept, %s",
				e.printed, e.key, e.generation, e.key, removeIdentity),
			"metadata", "generation",
		)
	case e.printed == 0 && e.changes && !e.sets.Admits(origin) && !o.req.TakeOver:
		o.refuse(
			kind, name,
			fmt.Sprintf("%s belongs to the set %s, and this apply from %s would change it; give this one another name, "+
				"or apply it from there, or use --take-over", e.key, e.sets.Owner, cmp.Or(origin.Set, "no set")),
			"metadata", "name",
		)
	}
	if e.printed != 0 && !o.req.TakeOver {
		return e.sets
	}
	// A document that its owner has pruned goes to the set that still applies it, whichever of the two came first.
	sets := e.sets.Applied(origin, o.req.TakeOver || e.deleting)
	if !e.sets.Admits(origin) && sets.Owner != e.sets.Owner {
		o.warn("%s now belongs to the set %s, and no longer to %s", e.key, sets.Owner, e.sets.Owner)
	}
	return sets
}

// checkPrintedDocument returns the generation at which `furrow get` printed the draft, or 0 if it did not.
// It refuses the print of a document that is gone. A print from another organization or server counts as a plain
// document.
func (o *ownership) checkPrintedDocument(draft *documentDraft) (int64, error) {
	meta, stored := draft.meta, draft.old
	if stored != nil && (meta.ID == stored.ID || meta.UID == views.DocumentUID(o.orgID, stored.ID)) {
		return meta.Generation, nil
	}
	if meta.UID == "" || meta.ID != "" && meta.UID != views.DocumentUID(o.orgID, meta.ID) {
		return 0, nil
	}
	original, err := usecase.Optional(o.tx.DocumentByID(meta.ID))
	if err != nil {
		return 0, fmt.Errorf("find the printed document: %w", err)
	}
	if original == nil && (meta.ID != "" || stored != nil) {
		o.refuseDeleted(draft.documentKey)
	}
	return 0, nil
}

// checkPrintedWorkspace is checkPrintedDocument for a workspace, which is new unless it has the ID or the UID.
func (o *ownership) checkPrintedWorkspace(meta protocol.Metadata, ws *workspace.Workspace) (int64, error) {
	if meta.ID == ws.ID || meta.UID == ws.UID {
		return meta.Generation, nil
	}
	if meta.ID == "" {
		if meta.UID != "" {
			o.refuseDeleted(workspaceKey(ws.Name))
		}
		return 0, nil
	}
	original, err := usecase.Optional(o.tx.Workspace(meta.ID))
	switch {
	case err != nil:
		return 0, fmt.Errorf("find the printed workspace: %w", err)
	case original == nil || original.OrgID != o.orgID:
	case original.Removed:
		o.refuseDeleted(workspaceKey(ws.Name))
	case o.caller.Can(access.Read, original.Scope()):
		// Only its name was edited: this is a copy, or a rename without renamedFrom.
		o.originals = append(o.originals, original)
	}
	return 0, nil
}

func (o *ownership) refuseDeleted(key documentKey) {
	message := fmt.Sprintf("this was printed from a %s that has since been deleted; to declare %s anew, %s",
		key.kind.Noun(), key.name, removeIdentity)
	o.refuse(key.kind, key.name, message, "metadata", "uid")
}

func setsOfWorkspace(ws *workspace.Workspace) applyset.Membership {
	return applyset.Membership{Owner: ws.ApplySet, Keepers: ws.KeptBy}
}

// checkWorkspaceEdit is checkEdit for a workspace that does not have its new spec yet.
// It also records the sets that the workspace is in.
func (o *ownership) checkWorkspaceEdit(draft *workspaceDraft) error {
	ws, spec, stack := draft.ws, draft.want.Spec, draft.stack
	printed, err := o.checkPrintedWorkspace(draft.meta, ws)
	if err != nil {
		return err
	}
	e := documentEdit{
		key:         workspaceKey(ws.Name),
		sets:        setsOfWorkspace(ws),
		generation:  ws.DocumentGeneration(),
		printed:     printed,
		changes:     draft.editsDocument(),
		changesSpec: !usecase.SameJSON(ws.Spec, spec),
		deleting:    ws.Deletion != nil,
	}
	if stack != "" || ws.Stack != "" {
		// The stack's own sets have been checked, and checkOwner checks a workspace that joins or leaves a stack.
		e.sets = applyset.Membership{}
	}
	known := len(o.problems)
	sets := o.checkEdit(e)
	if len(o.problems) == known && ws.Spec.Declared() && !spec.Declared() && spec.Execution == "" {
		o.refuse(
			e.key.kind, ws.Name,
			fmt.Sprintf("%s has a source or a module, and this document has neither, so it would become CLI-driven; "+
				"restore what is missing, or if that is meant, add `execution: remote`", e.key),
			"spec",
		)
	}
	o.checkOwner(ws, stack)
	if stack != "" {
		doc, err := o.tx.Document(o.orgID, protocol.KindStack, stack)
		if err != nil {
			return fmt.Errorf("read the document: %w", err)
		}
		sets = applyset.Membership{Owner: doc.Set}
	}
	ws.ApplySet = sets.Owner
	ws.KeptBy = sets.Keepers
	return nil
}

// checkOwner lets a workspace join or leave a stack only when its old declaration is visibly given up.
func (o *ownership) checkOwner(ws *workspace.Workspace, stack string) {
	handedOver := slices.ContainsFunc(o.req.Stacks, func(d protocol.Stack) bool { return d.Metadata.Name == ws.Stack })
	switch {
	case ws.Stack == stack || handedOver:
	case ws.Stack != "":
		o.refuse(
			protocol.KindWorkspace, ws.Name,
			"workspace "+ws.Name+" belongs to stack "+ws.Stack+"; to move it, apply that stack without it in the same command",
		)
	case !o.req.TakeOver && !o.req.originOf(documentKey{protocol.KindStack, stack}).Is(ws.ApplySet):
		o.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" exists outside stack "+stack+
			"; rename one of them, or declare the stack where the workspace was declared, or use --take-over")
	}
}
