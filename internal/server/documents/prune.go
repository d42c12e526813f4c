package documents

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// labelledToStay reports whether labels keep their document from being pruned.
func labelledToStay(labels map[string]string) bool {
	return labels["furrow/prune"] == "false" || labels["converge.sh/prune"] == "false"
}

// pruneWorkspaces deletes the workspaces that the request's stacks have dropped, and with --prune,
// the stacks and workspaces that its set has.
func (b *Batch) pruneWorkspaces() error {
	stacks, err := b.abandonedDocuments(protocol.KindStack)
	if err != nil {
		return err
	}
	pruned, err := b.abandonedWorkspaces()
	if err != nil {
		return err
	}
	for _, stack := range stacks {
		children, err := b.Tx.StackWorkspaces(b.OrgID, stack.Name)
		if err != nil {
			return err
		}
		pruned = append(pruned, children...)
	}
	dropped, err := b.droppedChildren()
	if err != nil {
		return err
	}
	// The labels that would spare a damaged workspace or document cannot be read.
	if damage := usecase.FirstDamage(b.Tx, slices.Concat(dropped, pruned)); damage != nil {
		return damage
	}
	leaving := map[string]*workspace.Workspace{}
	for _, ws := range slices.Concat(dropped, pruned) {
		leaving[ws.Name] = ws
	}
	if err := b.spareWorkspaces(leaving, dropped, pruned); err != nil {
		return err
	}
	for _, ws := range slices.Concat(dropped, pruned) {
		// A stack that goes takes its own workspaces.
		withStack := slices.ContainsFunc(stacks, func(stack *store.Document) bool { return stack.Name == ws.Stack })
		if leaving[ws.Name] == nil || withStack {
			continue
		}
		b.report(protocol.KindWorkspace, ws.Name, protocol.Pruned)
		if err := b.remove(ws.ID, removal{gated: true}); err != nil {
			return err
		}
	}
	for _, stack := range stacks {
		b.report(stack.Kind, stack.Name, protocol.Pruned)
		if err := b.deletePrunedStack(stack); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) deletePrunedStack(stack *store.Document) error {
	empty, err := b.Tx.StackIsEmpty(b.OrgID, stack.Name)
	if err != nil {
		return err
	}
	if empty && slices.ContainsFunc(b.spared, func(ws *workspace.Workspace) bool { return ws.Stack == stack.Name }) {
		// The right to a stack is that to its workspaces, which sparing them has asked for.
		return b.Tx.DeleteDocument(stack.ID)
	}
	return b.deleteStack(stack, removal{gated: true})
}

func (b *Batch) droppedChildren() (dropped []*workspace.Workspace, err error) {
	for _, stack := range b.req.Stacks {
		children, err := b.Tx.StackWorkspaces(b.OrgID, stack.Metadata.Name)
		if err != nil {
			return nil, err
		}
		dropped = append(dropped, slices.DeleteFunc(children, b.declares)...)
	}
	return dropped, nil
}

func (b *Batch) declares(ws *workspace.Workspace) bool {
	return b.declared[protocol.KindWorkspace][ws.Name]
}

// abandonedWorkspaces takes the set's undeclared workspaces out of it, and returns those that no other set has.
func (b *Batch) abandonedWorkspaces() (abandoned []*workspace.Workspace, err error) {
	if !b.req.Prune {
		return nil, nil
	}
	owned, err := b.Tx.WorkspacesInSet(b.OrgID, b.req.Set)
	if err != nil {
		return nil, err
	}
	kept, err := b.Tx.WorkspacesKeptBy(b.OrgID, b.req.Set)
	if err != nil {
		return nil, err
	}
	kept = slices.DeleteFunc(kept, func(ws *workspace.Workspace) bool { return applyset.Covers(b.req.Set, ws.ApplySet) })
	for _, ws := range slices.Concat(owned, kept) {
		if b.declares(ws) || !b.caller.Can(access.Read, ws.Scope()) {
			continue
		}
		sets, gone := setsOfWorkspace(ws).Dropped(b.req.Set)
		if gone {
			abandoned = append(abandoned, ws)
		}
		if sets.Owner == ws.ApplySet && slices.Equal(sets.Keepers, ws.KeptBy) {
			continue
		}
		if err := b.require(protocol.KindWorkspace, ws.Name, access.Write, ws.Scope()); err != nil {
			return nil, err
		}
		b.noteNewOwner(documentKey{protocol.KindWorkspace, ws.Name}, ws.ApplySet, sets.Owner)
		if err := b.amend(ws.ID, func(ws *workspace.Workspace) {
			ws.ApplySet = sets.Owner
			ws.KeptBy = sets.Keepers
		}); err != nil {
			return nil, err
		}
	}
	return abandoned, nil
}

// abandonedDocuments is abandonedWorkspaces for another kind. It leaves out those that a label spares.
func (b *Batch) abandonedDocuments(kind protocol.Kind) (abandoned []*store.Document, err error) {
	if !b.req.Prune {
		return nil, nil
	}
	docs, err := b.Tx.Documents(b.OrgID, kind)
	if err != nil {
		return nil, err
	}
	for _, doc := range docs {
		sets, gone := applyset.Membership{Owner: doc.Set, Keepers: doc.KeptBy}.Dropped(b.req.Set)
		moved := sets.Owner != doc.Set || !slices.Equal(sets.Keepers, doc.KeptBy)
		if b.declared[kind][doc.Name] || !gone && !moved {
			continue
		}
		seen, err := seesDocument(b.Tx, b.caller, doc)
		if err != nil {
			return nil, err
		}
		if damage := b.Tx.Damage(doc.ID); seen && damage != nil {
			return nil, damage
		}
		if seen && gone && !labelledToStay(doc.Labels) {
			abandoned = append(abandoned, doc)
		}
		if !seen || !moved {
			continue
		}
		if err := b.allowDocument(protocol.Header{
			Kind:     kind,
			Metadata: protocol.Metadata{Name: doc.Name},
		}, doc.Spec, doc); err != nil {
			return nil, err
		}
		b.noteNewOwner(documentKey{kind, doc.Name}, doc.Set, sets.Owner)
		doc.Set = sets.Owner
		doc.KeptBy = sets.Keepers
		if err := b.Tx.SaveDocument(doc); err != nil {
			return nil, err
		}
	}
	return abandoned, nil
}

func (b *Batch) noteNewOwner(key documentKey, before, now string) {
	if before != now {
		b.spare(key, "the set "+now+" has applied it too, and now owns it")
	}
}

func (b *Batch) spare(key documentKey, why string) {
	b.report(key.kind, key.name, protocol.Spared)
	when := ""
	if key.kind == protocol.KindSecret {
		when = " once nothing uses it"
	}
	b.warn("%s is no longer declared here, but stays, because %s; `furrow delete %[1]s` deletes it%[3]s", key, why, when)
}

// spareWorkspaces takes out of leaving the workspaces that must stay. Dropping one from its stack names it
// as a delete does, so dependents only hold that up.
func (b *Batch) spareWorkspaces(leaving map[string]*workspace.Workspace, dropped, pruned []*workspace.Workspace) error {
	for _, ws := range slices.Concat(dropped, pruned) {
		var err error
		switch {
		case ws.Deletion != nil:
		case labelledToStay(ws.Labels):
			err = b.spareWorkspace(leaving, ws, "its label says so")
		case !ws.Spec.Declared() && (!ws.NothingToDestroy() || ws.Lock != nil):
			err = b.spareWorkspace(leaving, ws, "it is CLI-driven, so its document held only settings")
		}
		if err != nil {
			return err
		}
	}
	// A workspace that stays needs its own upstreams in turn.
	for before := -1; before != len(leaving); {
		before = len(leaving)
		for _, ws := range pruned {
			if leaving[ws.Name] == nil || ws.Deletion != nil {
				continue
			}
			why, err := b.stillNeeded(ws, leaving)
			if err == nil && why != "" {
				err = b.spareWorkspace(leaving, ws, why)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// stillNeeded says why a workspace is in use, or returns "" if no spec that stays names it.
func (b *Batch) stillNeeded(ws *workspace.Workspace, leaving map[string]*workspace.Workspace) (string, error) {
	dependents, err := linkedWorkspaces(b.Tx, b.OrgID, b.touched, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
	for _, other := range dependents {
		if other.Deletion != nil || leaving[other.Name] != nil || !slices.Contains(other.Spec.Upstreams(), ws.Name) {
			continue
		}
		if !b.caller.Can(access.Read, other.Scope()) {
			return "a workspace that you cannot see depends on it", err
		}
		return fmt.Sprintf("workspace %s depends on it", other.Name), err
	}
	return "", err
}

// spareWorkspace lets a workspace stay. One of a stack leaves that, since the stack no longer has it.
func (b *Batch) spareWorkspace(leaving map[string]*workspace.Workspace, ws *workspace.Workspace, why string) error {
	delete(leaving, ws.Name)
	b.spared = append(b.spared, ws)
	if ws.Stack == "" && labelledToStay(ws.Labels) {
		// That is what the label is for, so it is not worth a warning at every apply.
		return nil
	}
	b.spare(documentKey{protocol.KindWorkspace, ws.Name}, why)
	if ws.Stack == "" {
		return nil
	}
	if err := b.require(
		protocol.KindWorkspace, ws.Name+", to take it out of its stack", access.Admin, ws.Scope(),
	); err != nil {
		return err
	}
	return b.amend(ws.ID, func(ws *workspace.Workspace) { ws.Stack = "" })
}

// pruneOrder has each kind before those that it can use.
var pruneOrder = []protocol.Kind{
	protocol.KindNotification, protocol.KindPolicySet, protocol.KindRunTask, protocol.KindProfile,
	protocol.KindSecret,
}

// pruneDocuments deletes the set's other documents. One that is in use stays, and one that only
// workspaces on their way out need goes after them.
func (b *Batch) pruneDocuments() error {
	for _, kind := range pruneOrder {
		docs, err := b.abandonedDocuments(kind)
		if err != nil {
			return err
		}
		slices.SortFunc(docs, func(a, b *store.Document) int { return cmp.Compare(a.Name, b.Name) })
		for _, doc := range docs {
			if err := b.pruneDocument(doc); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Batch) pruneDocument(doc *store.Document) error {
	if err := b.require(doc.Kind, doc.Name, rightOver(doc.Kind), b.orgScope()); err != nil {
		return err
	}
	users, err := usersOf(b.Tx, doc, b.touched)
	if err != nil {
		return err
	}
	key := documentKey{doc.Kind, doc.Name}
	if staying := slices.DeleteFunc(slices.Clone(users), user.isLeaving); len(staying) > 0 {
		b.spare(key, "it is used by "+listUsers(staying))
		return nil
	}
	b.report(doc.Kind, doc.Name, protocol.Pruned)
	if len(users) > 0 {
		b.warn("%s goes once the workspaces that are being deleted no longer need it", key)
		doc.Deleting = true
		return b.Tx.SaveDocument(doc)
	}
	if err := b.InvalidateUsers(doc); err != nil {
		return err
	}
	return b.Tx.DeleteDocument(doc.ID)
}

// AfterRemoval deletes the documents that waited for a workspace to go: its Stack, and pruned ones that it used.
func (s *Service) AfterRemoval(tx *store.Tx, ws *workspace.Workspace) error {
	if ws.Stack != "" {
		stack, err := usecase.Optional(tx.LockDocument(ws.OrgID, protocol.KindStack, ws.Stack))
		if err != nil {
			return err
		}
		if stack != nil && stack.Deleting {
			if err := removeStackIfEmpty(tx, stack); err != nil {
				return err
			}
		}
	}
	return s.finishPrunes(tx, ws)
}

// finishPrunes deletes the pruned documents that were kept for a workspace which has now been removed.
func (s *Service) finishPrunes(tx *store.Tx, ws *workspace.Workspace) error {
	if ws.Deletion == nil {
		return nil
	}
	docs, err := tx.AllDocuments(ws.OrgID)
	if err != nil {
		return err
	}
	docs = slices.DeleteFunc(docs, func(doc *store.Document) bool {
		return !doc.Deleting || doc.Kind == protocol.KindStack
	})
	slices.SortStableFunc(docs, func(a, b *store.Document) int {
		return slices.Index(pruneOrder, a.Kind) - slices.Index(pruneOrder, b.Kind)
	})
	for _, found := range docs {
		// With the lock, the later of two workspaces that are removed at once sees that the other has gone.
		doc, err := usecase.Optional(tx.LockDocument(found.OrgID, found.Kind, found.Name))
		if err != nil {
			return err
		}
		if doc == nil || !doc.Deleting {
			continue
		}
		users, err := usersOf(tx, doc, nil)
		if store.IsDamage(err) {
			// What is damaged may need it.
			continue
		}
		if err == nil && len(users) == 0 {
			err = cmp.Or(policies.RuleChanged(s.Env, tx, doc), tx.DeleteDocument(doc.ID))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
