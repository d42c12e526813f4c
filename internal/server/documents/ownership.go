package documents

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// This file refuses the edits that are more likely an accident than a wish: one from a set that does
// not own the document, one made on an old copy of it, and one from a file that was cut off.

type documentKey struct {
	kind protocol.Kind
	name string
}

func (k documentKey) String() string { return k.kind.Noun() + " " + k.name }

// written is how a document of the request was written.
type written struct {
	origin applyset.Origin
	blank  bool
}

func (b *Batch) readOrigins() {
	b.written = map[documentKey]written{}
	for _, o := range b.req.Origins {
		b.written[documentKey{o.Kind, o.Name}] = written{o.Origin, o.Blank}
	}
}

func (b *Batch) originOf(key documentKey) applyset.Origin {
	origin := b.written[key].origin
	origin.Set = cmp.Or(origin.Set, b.req.Set)
	return origin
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
func (b *Batch) checkEdit(e documentEdit) applyset.Membership {
	kind := e.key.kind
	name := e.key.name
	origin := b.originOf(e.key)
	switch {
	case e.changesSpec && b.written[e.key].blank:
		b.refuse(
			kind, name,
			fmt.Sprintf("this would empty the spec of %s, and the file may have been cut off; "+
				"restore it, or write the spec as empty with {} or []", e.key),
			"spec",
		)
	case e.printed != 0 && e.printed != e.generation && e.changes:
		b.refuse(
			kind, name,
			fmt.Sprintf("this is generation %d of %s, which is now at %d, so applying it would undo later edits; "+
				"start again from `furrow get %s -o yaml`, or if this file is where the document is kept, %s",
				e.printed, e.key, e.generation, e.key, removeIdentity),
			"metadata", "generation",
		)
	case e.printed == 0 && e.changes && !e.sets.Admits(origin) && !b.req.TakeOver:
		b.refuse(
			kind, name,
			fmt.Sprintf("%s belongs to the set %s, and this apply from %s would change it; give this one another name, "+
				"or apply it from there, or use --take-over", e.key, e.sets.Owner, cmp.Or(origin.Set, "no set")),
			"metadata", "name",
		)
	}
	if e.printed != 0 && !b.req.TakeOver {
		return e.sets
	}
	// A document that its owner has pruned goes to the set that still has it, as it would have in the other order.
	sets := e.sets.Applied(origin, b.req.TakeOver || e.deleting)
	if !e.sets.Admits(origin) && sets.Owner != e.sets.Owner {
		b.warn("%s now belongs to the set %s, and no longer to %s", e.key, sets.Owner, e.sets.Owner)
	}
	return sets
}

// documentUID is the uid of a document that is not a workspace. It shows which organization printed
// the document, even after that has been deleted.
func documentUID(orgID, id string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(orgID+"/"+id)).String()
}

// checkPrintedDocument returns the generation at which stored was printed, if h comes from that, and else 0.
// It refuses what was printed of a document that is gone. What another organization or server printed is a plain
// document.
func (b *Batch) checkPrintedDocument(h protocol.Header, stored *store.Document) (int64, error) {
	meta := h.Metadata
	if stored != nil && (meta.ID == stored.ID || meta.UID == documentUID(b.OrgID, stored.ID)) {
		return meta.Generation, nil
	}
	if meta.UID == "" || meta.ID != "" && meta.UID != documentUID(b.OrgID, meta.ID) {
		return 0, nil
	}
	original, err := usecase.Optional(b.Tx.DocumentByID(meta.ID))
	if original == nil && (meta.ID != "" || stored != nil) {
		b.refuseDeleted(documentKey{h.Kind, meta.Name})
	}
	return 0, err
}

// checkPrintedWorkspace is checkPrintedDocument for a workspace, which is new unless it has the ID or the UID.
func (b *Batch) checkPrintedWorkspace(meta protocol.Metadata, ws *workspace.Workspace) (int64, error) {
	if meta.ID == ws.ID || meta.UID == ws.UID {
		return meta.Generation, nil
	}
	if meta.ID == "" {
		if meta.UID != "" {
			b.refuseDeleted(documentKey{protocol.KindWorkspace, ws.Name})
		}
		return 0, nil
	}
	original, err := usecase.Optional(b.Tx.Workspace(meta.ID))
	switch {
	case original == nil || original.OrgID != b.OrgID:
	case original.Removed:
		b.refuseDeleted(documentKey{protocol.KindWorkspace, ws.Name})
	case b.caller.Can(access.Read, original.Scope()):
		// Only its name was edited: this is a copy, or a rename without renamedFrom.
		b.originals = append(b.originals, original)
	}
	return 0, err
}

func (b *Batch) refuseDeleted(key documentKey) {
	message := fmt.Sprintf("this was printed from a %s that has since been deleted; to declare %s anew, %s",
		key.kind.Noun(), key.name, removeIdentity)
	b.refuse(key.kind, key.name, message, "metadata", "uid")
}

func setsOfWorkspace(ws *workspace.Workspace) applyset.Membership {
	return applyset.Membership{Owner: ws.ApplySet, Keepers: ws.KeptBy}
}

// checkWorkspaceEdit is checkEdit for a workspace that does not have its new spec yet. It puts the workspace in its
// sets.
func (b *Batch) checkWorkspaceEdit(
	ws *workspace.Workspace, meta protocol.Metadata, spec workspace.Spec, stack string,
) error {
	printed, err := b.checkPrintedWorkspace(meta, ws)
	if err != nil {
		return err
	}
	e := documentEdit{
		key:         documentKey{protocol.KindWorkspace, ws.Name},
		sets:        setsOfWorkspace(ws),
		generation:  ws.DocumentGeneration(),
		printed:     printed,
		changes:     len(b.editedFields(ws)) > 0,
		changesSpec: !usecase.SameJSON(ws.Spec, spec),
		deleting:    ws.Deletion != nil,
	}
	if stack != "" || ws.Stack != "" {
		// The stack has answered for its workspaces, and checkOwner does for one that joins or leaves it.
		e.sets = applyset.Membership{}
	}
	known := len(b.problems)
	sets := b.checkEdit(e)
	if len(b.problems) == known && ws.Spec.Declared() && !spec.Declared() && spec.Execution == "" {
		b.refuse(
			e.key.kind, ws.Name,
			fmt.Sprintf("%s has a source or a module, and this document has neither, so it would become CLI-driven; "+
				"restore what is missing, or if that is meant, add `execution: remote`", e.key),
			"spec",
		)
	}
	b.checkOwner(ws, stack)
	if stack != "" {
		doc, err := b.Tx.Document(b.OrgID, protocol.KindStack, stack)
		if err != nil {
			return err
		}
		sets = applyset.Membership{Owner: doc.Set}
	}
	ws.ApplySet = sets.Owner
	ws.KeptBy = sets.Keepers
	return nil
}

// editedFields names what the request changes in a workspace's document. Calling off a delete changes nothing there.
func (b *Batch) editedFields(ws *workspace.Workspace) []string {
	return slices.DeleteFunc(slices.Clone(b.changed[ws.Name]), func(field string) bool { return field == "deletion" })
}

// checkOwner lets a workspace join or leave a stack only when its old declaration is visibly given up.
func (b *Batch) checkOwner(ws *workspace.Workspace, stack string) {
	handedOver := slices.ContainsFunc(b.req.Stacks, func(d protocol.Stack) bool { return d.Metadata.Name == ws.Stack })
	switch {
	case ws.Stack == stack || handedOver:
	case ws.Stack != "":
		b.refuse(
			protocol.KindWorkspace, ws.Name,
			"workspace "+ws.Name+" belongs to stack "+ws.Stack+"; to move it, apply that stack without it in the same command",
		)
	case !b.req.TakeOver && !b.originOf(documentKey{protocol.KindStack, stack}).Is(ws.ApplySet):
		b.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" exists outside stack "+stack+
			"; rename one of them, or declare the stack where the workspace was declared, or use --take-over")
	}
}

// lock reads a workspace in order to change it. One that the batch has changed already is not read twice.
func (b *Batch) lock(id string) (*workspace.Workspace, error) {
	if i, ok := b.places[id]; ok {
		return b.touched[i], nil
	}
	return b.Tx.LockWorkspace(id)
}

// amend changes a workspace that the request may not declare.
func (b *Batch) amend(id string, change func(*workspace.Workspace)) error {
	ws, err := b.lock(id)
	if err != nil || ws.Removed {
		return err
	}
	change(ws)
	return b.Touch(ws)
}
