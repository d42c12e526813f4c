package documents

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/applyset"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// pruneDocuments deletes the set's other documents. A document in use stays. If only workspaces that are
// being deleted need it, it goes after them.
func (p *pruner) pruneDocuments() error {
	ranked := slices.DeleteFunc(kinds(), func(k kind) bool { return k.pruneRank == withWorkspaces })
	slices.SortFunc(ranked, func(x, y kind) int { return x.pruneRank - y.pruneRank })
	for _, k := range ranked {
		if p.commit != nil && !p.caller.Can(authz.OrgRight(k.Kind), p.orgScope()) {
			// A person has applied these from a checkout, perhaps from files that git ignores.
			continue
		}
		docs, err := p.abandonedDocuments(k.Kind)
		if err != nil {
			return err
		}
		slices.SortFunc(docs, func(x, y *store.Document) int { return cmp.Compare(x.Name, y.Name) })
		for _, doc := range docs {
			if err := p.pruneDocument(doc); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pruner) pruneDocument(doc *store.Document) error {
	if err := p.require(doc.Kind, doc.Name, authz.OrgRight(doc.Kind), p.orgScope()); err != nil {
		return err
	}
	users, err := kindOf(doc.Kind).users(p.tx, doc, p.touched)
	if err != nil {
		return err
	}
	key := keyOf(doc)
	if staying := slices.DeleteFunc(slices.Clone(users), user.isLeaving); len(staying) > 0 {
		p.spare(key, "it is used by "+listUsers(staying))
		return nil
	}
	p.report(doc.Kind, doc.Name, protocol.Pruned)
	if len(users) > 0 {
		p.warn("%s goes once the workspaces that are being deleted no longer need it", key)
		doc.Deleting = true
		return p.tx.SaveDocument(doc)
	}
	return p.deleter.removeDocument(doc)
}

// abandonedDocuments is abandonedWorkspaces for a stored kind. It leaves out the documents that a label spares.
func (p *pruner) abandonedDocuments(kind protocol.Kind) (abandoned []*store.Document, err error) {
	if !p.req.Prune {
		return nil, nil
	}
	docs, err := p.tx.Documents(p.orgID, kind)
	if err != nil {
		return nil, fmt.Errorf("list the documents: %w", err)
	}
	for _, doc := range docs {
		sets, gone := applyset.Membership{Owner: doc.Set, Keepers: doc.KeptBy}.Dropped(p.req.Set)
		moved := sets.Owner != doc.Set || !slices.Equal(sets.Keepers, doc.KeptBy)
		if p.declared[keyOf(doc)] || !gone && !moved {
			continue
		}
		seen, err := authz.SeesDocument(p.tx, p.caller, doc)
		if err != nil {
			return nil, err
		}
		if damage := p.tx.Damage(doc.ID); seen && damage != nil {
			return nil, damage
		}
		if seen && gone && !labelledToStay(doc.Labels) {
			abandoned = append(abandoned, doc)
		}
		if !seen || !moved {
			continue
		}
		if err := kindOf(kind).allow(p.batch, keyOf(doc), doc.Spec, doc); err != nil {
			return nil, err
		}
		p.noteNewOwner(keyOf(doc), doc.Set, sets.Owner)
		doc.Set = sets.Owner
		doc.KeptBy = sets.Keepers
		if err := p.tx.SaveDocument(doc); err != nil {
			return nil, fmt.Errorf("save the document: %w", err)
		}
	}
	return abandoned, nil
}
