package documents

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"furrow/internal/core/applyset"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// documentDraft is a document of the request on its way into the store. It is of any kind but Workspace.
type documentDraft struct {
	documentKey
	meta protocol.Metadata
	spec store.Spec
	// borrowed becomes store.Document.Borrowed.
	borrowed map[string]string
	// old is the stored document, or nil.
	old *store.Document
}

// putDocument authorises, checks and stores a document.
func (a *applier) putDocument(doc protocol.Document) (err error) {
	k := kindOf(doc.Kind)
	draft := &documentDraft{documentKey: documentKey{doc.Kind, doc.Metadata.Name}, meta: doc.Metadata}
	draft.spec = k.rename(a.renamer.renames, store.SpecOf(doc.Spec))
	a.refusePlaceholder(draft.documentKey, doc.Metadata.Labels)
	draft.old, err = usecase.Optional(a.tx.LockDocumentOrPlaceholder(a.orgID, draft.kind, draft.name))
	if err != nil {
		return fmt.Errorf("lock %s: %w", draft, err)
	}
	if err := k.allow(a.batch, draft.documentKey, draft.spec, draft.old); err != nil {
		return err
	}
	if draft.old != nil {
		// Applying a damaged document again is how it is mended.
		a.tx.Replace(draft.old.ID)
	}
	if err := k.prepare(a, draft); err != nil {
		return err
	}
	return a.saveDocument(draft)
}

func (a *applier) saveDocument(draft *documentDraft) error {
	printed, err := a.ownership.checkPrintedDocument(draft)
	if err != nil {
		return err
	}
	doc := store.Document{ID: ident.New("doc"), OrgID: a.orgID, Kind: draft.kind, Name: draft.name, CreatedAt: a.now.UTC()}
	if draft.old != nil {
		doc = *draft.old
	}
	specChanged := !usecase.SameJSON(doc.Spec, draft.spec)
	edited := specChanged || !maps.Equal(doc.Labels, draft.meta.Labels)
	a.report(doc.Kind, doc.Name, effectOf(draft.old == nil, edited || doc.Deleting))
	sets := a.ownership.checkEdit(documentEdit{
		key:         draft.documentKey,
		sets:        applyset.Membership{Owner: doc.Set, Keepers: doc.KeptBy},
		generation:  doc.Generation,
		printed:     printed,
		changes:     edited,
		changesSpec: specChanged && draft.old != nil,
		deleting:    doc.Deleting,
	})
	doc.Spec = draft.spec
	doc.Labels = draft.meta.Labels
	doc.Borrowed = draft.borrowed
	doc.Deleting = false
	doc.Set = sets.Owner
	doc.KeptBy = sets.Keepers
	if edited {
		doc.Generation++
	}
	if specChanged {
		doc.StillJudges = nil
		if err := errors.Join(a.noteReach(draft.old), a.noteReach(&doc)); err != nil {
			return err
		}
		if err := a.wakeUsersOfBoth(draft.old, &doc); err != nil {
			return err
		}
	}
	if err := a.tx.SaveDocument(&doc); err != nil {
		return fmt.Errorf("save %s: %w", draft, err)
	}
	return nil
}

// wakeUsersOfBoth wakes the users of the old document, if there is one, and those who will use the new document.
func (a *applier) wakeUsersOfBoth(old, next *store.Document) error {
	if old != nil {
		if err := WakeUsers(a.tx, old, a.now); err != nil {
			return err
		}
	}
	return WakeUsers(a.tx, next, a.now)
}

func effectOf(created, changed bool) protocol.Effect {
	switch {
	case created:
		return protocol.Created
	case changed:
		return protocol.Configured
	}
	return protocol.Unchanged
}

// refusePlaceholder refuses what a list printed in place of a damaged document, which has no spec.
func (a *applier) refusePlaceholder(key documentKey, labels map[string]string) {
	if labels[protocol.DamagedLabel] != "" {
		const message = "this was printed while its record was damaged, and lacks its spec; apply the original document"
		a.refuse(key.kind, key.name, message, "metadata", "labels")
	}
}

// resolveProjects stores the IDs of the projects that the spec lists at path, so that renaming a project changes
// nothing.
func (a *applier) resolveProjects(draft *documentDraft, names []string, path ...string) error {
	for i, name := range names {
		project, err := usecase.Optional(a.tx.ProjectByName(a.orgID, name))
		if err != nil {
			return fmt.Errorf("find the project: %w", err)
		}
		draft.spec.ProjectIDs = append(draft.spec.ProjectIDs, project.ID)
		if project.ID == "" {
			message := fmt.Sprintf("there is no project %q; create it first, or see `furrow project list`", name)
			a.refuse(draft.kind, draft.name, message, append(slices.Clone(path), strconv.Itoa(i))...)
		}
	}
	return nil
}

// checkURL refuses a spec.url that the server would not call.
func (a *applier) checkURL(draft *documentDraft, url string) {
	if url == "" {
		return
	}
	if err := a.env.Notifier.Check(url); err != nil {
		a.refuse(draft.kind, draft.name, err.Error(), "spec", "url")
	}
}
