package documents

import (
	"errors"
	"maps"
	"slices"

	"furrow/internal/core/applyset"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func (b *Batch) putDocument(h protocol.Header, spec store.Spec) error {
	name := h.Metadata.Name
	b.refusePlaceholder(h.Kind, name, h.Metadata.Labels)
	doc, err := usecase.Optional(b.Tx.LockDocumentOrPlaceholder(b.OrgID, h.Kind, name))
	if err != nil {
		return err
	}
	if err := b.allowDocument(h, spec, doc); err != nil {
		return err
	}
	if doc != nil {
		// Applying a damaged document again is how it is mended.
		b.Tx.Replace(doc.ID)
	}
	if n := spec.Notification; n != nil && n.URL != "" {
		if err := b.Env.Notifier.Check(n.URL); err != nil {
			b.refuse(h.Kind, name, err.Error(), "spec", "url")
		}
	}
	spec = renamedSpec(b.renames, spec)
	printed, err := b.checkPrintedDocument(h, doc)
	if err != nil {
		return err
	}
	var borrowed map[string]string
	if spec.RunTask != nil {
		borrowed, err = policies.BorrowForTask(b.Tx, b.caller, b.OrgID, name, spec.RunTask, doc)
		if err != nil {
			return err
		}
	}
	effect := protocol.Unchanged
	if doc == nil {
		doc = &store.Document{ID: ident.New("doc"), OrgID: b.OrgID, Kind: h.Kind, Name: name, CreatedAt: b.Now.UTC()}
		effect = protocol.Created
	}
	changed := !usecase.SameJSON(doc.Spec, spec)
	edited := changed || !maps.Equal(doc.Labels, h.Metadata.Labels)
	if effect == protocol.Unchanged && (edited || doc.Deleting) {
		effect = protocol.Configured
	}
	b.report(h.Kind, name, effect)
	sets := b.checkEdit(documentEdit{
		key:         documentKey{h.Kind, name},
		sets:        applyset.Membership{Owner: doc.Set, Keepers: doc.KeptBy},
		generation:  doc.Generation,
		printed:     printed,
		changes:     edited,
		changesSpec: changed && effect != protocol.Created,
		deleting:    doc.Deleting,
	})
	b.noteDroppedKeys(doc, spec)
	if changed {
		// Those who used the old document are concerned as much as those who will use the new.
		next := *doc
		next.Spec = spec
		if err := errors.Join(b.InvalidateUsers(doc), b.InvalidateUsers(&next)); err != nil {
			return err
		}
		doc.StillJudges = nil
	}
	if edited {
		doc.Generation++
	}
	doc.Spec = spec
	doc.Labels = h.Metadata.Labels
	doc.Deleting = false
	doc.Set = sets.Owner
	doc.KeptBy = sets.Keepers
	doc.Borrowed = borrowed
	return b.Tx.SaveDocument(doc)
}

// refusePlaceholder refuses what a list printed in place of a damaged document, which has no spec.
func (b *Batch) refusePlaceholder(kind protocol.Kind, name string, labels map[string]string) {
	if labels[protocol.DamagedLabel] != "" {
		const message = "this was printed while its record was damaged, and lacks its spec; apply the original document"
		b.refuse(kind, name, message, "metadata", "labels")
	}
}

// linksTo returns the links by which workspaces use a document.
func linksTo(doc *store.Document) []store.Link {
	switch profile := doc.Spec.Profile; {
	case doc.Spec.Secret != nil:
		return []store.Link{{Kind: store.ToSecret, Name: doc.Name}}
	case profile != nil:
		return []store.Link{{Kind: store.ToProfile, Name: doc.Name}, {Kind: store.ToClass, Name: profile.DefaultFor}}
	}
	return nil
}

// linksReaching is linksTo, with the links to each Profile that uses a Secret. A workspace whose
// profile has only just begun to use the Secret may not have its own link yet.
func (b *Batch) linksReaching(doc *store.Document) ([]store.Link, error) {
	links := linksTo(doc)
	if doc.Kind != protocol.KindSecret {
		return links, nil
	}
	profiles, err := b.Tx.Documents(b.OrgID, protocol.KindProfile)
	for _, profile := range profiles {
		if slices.Contains(profile.Spec.Profile.SecretNames(), doc.Name) {
			links = append(links, linksTo(profile)...)
		}
	}
	return links, err
}

func (b *Batch) InvalidateUsers(doc *store.Document) error {
	if doc.Kind == protocol.KindPolicySet || doc.Kind == protocol.KindRunTask {
		// Those that it holds up or has denied must look again. Any other meets it with its next run.
		return b.Tx.WakeUnready(b.OrgID, b.Now)
	}
	links, err := b.linksReaching(doc)
	if err != nil {
		return err
	}
	for _, link := range links {
		if err := b.Tx.Invalidate(b.OrgID, link, b.Now); err != nil {
			return err
		}
	}
	return nil
}
