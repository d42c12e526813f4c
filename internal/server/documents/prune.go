package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// pruner deletes what a request no longer declares.
type pruner struct {
	*batch
	req     *request
	deleter *deleter
	// spared are the workspaces that are no longer declared, and stay all the same.
	spared []*workspace.Workspace
}

// prune deletes workspaces before the other documents, which those workspaces may have been the last to use.
func (p *pruner) prune(before guards) error {
	if err := p.pruneWorkspaces(); err != nil {
		return err
	}
	if err := p.keepGuards(before); err != nil {
		return err
	}
	return p.pruneDocuments()
}

// labelledToStay reports whether labels keep their document from being pruned.
func labelledToStay(labels map[string]string) bool {
	return labels["furrow/prune"] == "false" || labels["converge.sh/prune"] == "false"
}

// pruneWorkspaces deletes the workspaces that the request's stacks have dropped, and with --prune,
// the stacks and workspaces of its set that it no longer declares.
func (p *pruner) pruneWorkspaces() error {
	stacks, err := p.abandonedDocuments(protocol.KindStack)
	if err != nil {
		return err
	}
	pruned, err := p.abandonedWorkspaces()
	if err != nil {
		return err
	}
	for _, stack := range stacks {
		children, err := p.tx.StackWorkspaces(p.orgID, stack.Name)
		if err != nil {
			return fmt.Errorf("list the stack's workspaces: %w", err)
		}
		pruned = append(pruned, children...)
	}
	dropped, err := p.droppedChildren()
	if err != nil {
		return err
	}
	// The labels that would spare a damaged workspace or document cannot be read.
	if damage := usecase.FirstDamage(p.tx, slices.Concat(dropped, pruned)); damage != nil {
		return damage
	}
	leaving := map[string]*workspace.Workspace{}
	for _, ws := range slices.Concat(dropped, pruned) {
		leaving[ws.Name] = ws
	}
	if err := p.spareWorkspaces(leaving, dropped, pruned); err != nil {
		return err
	}
	for _, ws := range slices.Concat(dropped, pruned) {
		// A stack that goes takes its own workspaces.
		withStack := slices.ContainsFunc(stacks, func(stack *store.Document) bool { return stack.Name == ws.Stack })
		if leaving[ws.Name] == nil || withStack {
			continue
		}
		p.report(protocol.KindWorkspace, ws.Name, protocol.Pruned)
		if err := p.deleter.removeWorkspace(ws.ID, removal{gated: true}); err != nil {
			return err
		}
	}
	for _, stack := range stacks {
		p.report(stack.Kind, stack.Name, protocol.Pruned)
		if err := p.deletePrunedStack(stack); err != nil {
			return err
		}
	}
	return nil
}

func (p *pruner) deletePrunedStack(stack *store.Document) error {
	empty, err := p.tx.StackIsEmpty(p.orgID, stack.Name)
	if err != nil {
		return fmt.Errorf("look for the stack's workspaces: %w", err)
	}
	if empty && slices.ContainsFunc(p.spared, func(ws *workspace.Workspace) bool { return ws.Stack == stack.Name }) {
		// The rights to a stack are the rights to its workspaces, and spareWorkspace has checked those.
		return p.tx.DeleteDocument(stack.ID)
	}
	return p.deleter.removeStack(stack, removal{gated: true})
}

func (p *pruner) droppedChildren() (dropped []*workspace.Workspace, err error) {
	for _, stack := range p.req.Stacks {
		children, err := p.tx.StackWorkspaces(p.orgID, stack.Metadata.Name)
		if err != nil {
			return nil, fmt.Errorf("list the stack's workspaces: %w", err)
		}
		dropped = append(dropped, slices.DeleteFunc(children, p.declares)...)
	}
	return dropped, nil
}

func (p *pruner) declares(ws *workspace.Workspace) bool {
	return p.declared[workspaceKey(ws.Name)]
}

// abandonedWorkspaces takes the set's undeclared workspaces out of it, and returns those that no other set has.
func (p *pruner) abandonedWorkspaces() (abandoned []*workspace.Workspace, err error) {
	if !p.req.Prune {
		return nil, nil
	}
	owned, err := p.tx.WorkspacesInSet(p.orgID, p.req.Set)
	if err != nil {
		return nil, fmt.Errorf("list the set's workspaces: %w", err)
	}
	kept, err := p.tx.WorkspacesKeptBy(p.orgID, p.req.Set)
	if err != nil {
		return nil, fmt.Errorf("list the workspaces that the set keeps: %w", err)
	}
	kept = slices.DeleteFunc(kept, func(ws *workspace.Workspace) bool { return applyset.Covers(p.req.Set, ws.ApplySet) })
	for _, ws := range slices.Concat(owned, kept) {
		if p.declares(ws) || !p.caller.Can(access.Read, ws.Scope()) {
			continue
		}
		sets, gone := setsOfWorkspace(ws).Dropped(p.req.Set)
		if gone {
			abandoned = append(abandoned, ws)
		}
		if sets.Owner == ws.ApplySet && slices.Equal(sets.Keepers, ws.KeptBy) {
			continue
		}
		if err := p.require(protocol.KindWorkspace, ws.Name, access.Write, ws.Scope()); err != nil {
			return nil, err
		}
		p.noteNewOwner(workspaceKey(ws.Name), ws.ApplySet, sets.Owner)
		err := p.amend(ws.ID, func(ws *workspace.Workspace) {
			ws.ApplySet = sets.Owner
			ws.KeptBy = sets.Keepers
		})
		if err != nil {
			return nil, err
		}
	}
	return abandoned, nil
}

func (p *pruner) noteNewOwner(key documentKey, before, now string) {
	if before != now {
		p.spare(key, "the set "+now+" has applied it too, and now owns it")
	}
}

func (p *pruner) spare(key documentKey, why string) {
	p.report(key.kind, key.name, protocol.Spared)
	when := ""
	if kindOf(key.kind).writeOnly {
		when = " once nothing uses it"
	}
	p.warn("%s is no longer declared here, but stays, because %s; `furrow delete %[1]s` deletes it%[3]s", key, why, when)
}

// spareWorkspaces takes out of leaving the workspaces that must stay. Dependents spare a pruned workspace, but
// only delay the destroy of a workspace that is dropped from its stack, since that is as deliberate as a delete.
func (p *pruner) spareWorkspaces(
	leaving map[string]*workspace.Workspace, dropped, pruned []*workspace.Workspace,
) error {
	for _, ws := range slices.Concat(dropped, pruned) {
		var err error
		switch {
		case ws.Deletion != nil:
		case labelledToStay(ws.Labels):
			err = p.spareWorkspace(leaving, ws, "its label says so")
		case !ws.Spec.Declared() && (!ws.NothingToDestroy() || ws.Lock != nil):
			err = p.spareWorkspace(leaving, ws, "it is CLI-driven, so its document held only settings")
		case p.commit != nil && ws.Spec.Policy == workspace.Observe:
			// A refusal would stop every later commit too, over a workspace that changes nothing.
			err = p.spareWorkspace(leaving, ws, "its policy is observe, which never destroys")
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
			why, err := p.stillNeeded(ws, leaving)
			if err == nil && why != "" {
				err = p.spareWorkspace(leaving, ws, why)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// stillNeeded says why a workspace is in use, or returns "" if no spec that stays names it.
func (p *pruner) stillNeeded(ws *workspace.Workspace, leaving map[string]*workspace.Workspace) (string, error) {
	dependents, err := linkedWorkspaces(p.tx, p.orgID, p.touched, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
	if err != nil {
		return "", err
	}
	for _, other := range dependents {
		if other.Deletion != nil || leaving[other.Name] != nil || !slices.Contains(other.Spec.Upstreams(), ws.Name) {
			continue
		}
		if !p.caller.Can(access.Read, other.Scope()) {
			return "a workspace that you cannot see depends on it", nil
		}
		return fmt.Sprintf("workspace %s depends on it", other.Name), nil
	}
	return "", nil
}

// spareWorkspace lets a workspace stay. A workspace in a stack leaves the stack, which no longer declares it.
func (p *pruner) spareWorkspace(leaving map[string]*workspace.Workspace, ws *workspace.Workspace, why string) error {
	delete(leaving, ws.Name)
	p.spared = append(p.spared, ws)
	if ws.Stack == "" && labelledToStay(ws.Labels) {
		// The label is there to keep it, so a warning at every apply would be noise.
		return nil
	}
	p.spare(workspaceKey(ws.Name), why)
	if ws.Stack == "" {
		return nil
	}
	what := ws.Name + ", to take it out of its stack"
	if err := p.require(protocol.KindWorkspace, what, access.Admin, ws.Scope()); err != nil {
		return err
	}
	return p.amend(ws.ID, func(ws *workspace.Workspace) { ws.Stack = "" })
}
