package views

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// readableStateOwners returns the workspaces whose state ws reads, but for those that the caller may not read.
func readableStateOwners(tx *store.Tx, c access.Caller, ws *workspace.Workspace) ([]inputs.StateOwner, error) {
	owners, err := inputs.StateOwners(tx, ws)
	return slices.DeleteFunc(owners, func(owner inputs.StateOwner) bool {
		return !c.Can(access.Read, owner.Workspace.Scope())
	}), err
}

// nameStateOwners returns the names of the readable workspaces whose state ws reads. If the status message waits for
// one of them, it is given that name, which the stored message cannot have.
func nameStateOwners(tx *store.Tx, c access.Caller, ws *workspace.Workspace, message *string) ([]string, error) {
	owners, err := readableStateOwners(tx, c, ws)
	var names []string
	for _, owner := range owners {
		names = append(names, owner.Workspace.Name)
		*message = reconcile.NameStateOwner(*message, owner.Address, owner.Workspace.Name)
	}
	return names, err
}

func namesOfStateReaders(tx *store.Tx, ws *workspace.Workspace) (names []string, err error) {
	readers, err := inputs.StateReaders(tx, ws)
	for _, reader := range readers {
		names = append(names, reader.Name)
	}
	return names, err
}

func namesOfStateOwners(tx *store.Tx, ws *workspace.Workspace) (names []string, err error) {
	owners, err := inputs.StateOwners(tx, ws)
	for _, owner := range owners {
		names = append(names, owner.Workspace.Name)
	}
	return names, err
}

// addStateEdges gives the node of ws an edge to each readable workspace whose state it reads.
func addStateEdges(tx *store.Tx, c access.Caller, ws *workspace.Workspace, node *protocol.GraphNode) error {
	owners, err := readableStateOwners(tx, c, ws)
	for _, owner := range owners {
		name := owner.Workspace.Name
		i := slices.IndexFunc(node.Upstreams, func(edge protocol.GraphEdge) bool { return edge.Name == name })
		if i < 0 {
			node.Upstreams = append(node.Upstreams, protocol.GraphEdge{Name: name, State: true, Inferred: true})
		} else {
			node.Upstreams[i].State = true
		}
	}
	return err
}
