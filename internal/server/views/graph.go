package views

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Graph reads how an organization's workspaces depend on each other.
func (s *Service) Graph(ctx context.Context, c access.Caller, orgName string) (protocol.Graph, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (protocol.Graph, error) {
		graph := protocol.Graph{Workspaces: []protocol.GraphNode{}}
		for after := ""; ; {
			page, err := tx.WorkspacesAfter(c.Readable(orgID), after, usecase.PageSize)
			if err != nil {
				return protocol.Graph{}, fmt.Errorf("list the workspaces: %w", err)
			}
			if len(page) == 0 {
				break
			}
			for _, ws := range page {
				node, err := s.graphNode(tx, c, ws)
				if err != nil {
					return protocol.Graph{}, err
				}
				graph.Workspaces = append(graph.Workspaces, node)
				after = ws.Name
			}
		}
		if !c.Can(access.Read, access.Scope{Org: orgID}) {
			dropLooseEdges(graph)
		}
		return graph, nil
	})
}

// dropLooseEdges drops the edges to workspaces that the graph lacks, whether they are missing or hidden.
func dropLooseEdges(graph protocol.Graph) {
	shown := map[string]bool{}
	for _, node := range graph.Workspaces {
		shown[node.Name] = true
	}
	for i, node := range graph.Workspaces {
		graph.Workspaces[i].Upstreams = slices.DeleteFunc(node.Upstreams, func(edge protocol.GraphEdge) bool {
			return !shown[edge.Name]
		})
	}
}

// FleetGraph is a part of how workspaces depend on each other.
type FleetGraph struct {
	Workspaces usecase.Slice[protocol.GraphNode]
	// Beyond are the upstreams outside Workspaces. A missing or hidden upstream has only its name.
	Beyond []protocol.GraphNode
	Stacks []string
}

// FleetGraph reads the graph of at most limit workspaces that match, stack by stack.
func (s *Service) FleetGraph(
	ctx context.Context, c access.Caller, orgName string, filter search.WorkspaceFilter, limit int,
) (FleetGraph, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (graph FleetGraph, err error) {
		_, total, err := countFleet(tx, c, orgID, filter)
		if err != nil {
			return graph, err
		}
		found, err := tx.Fleet(c.Readable(orgID), filter, store.ByStack, 0, limit)
		if err != nil {
			return graph, fmt.Errorf("list the workspaces: %w", err)
		}
		return s.graphOf(tx, c, orgID, usecase.Slice[*workspace.Workspace]{Items: found, Total: total}, limit)
	})
}

// GraphAround reads the graph of a workspace and of all that is upstream or downstream of it, the nearest first,
// up to limit workspaces. The search does not continue past a workspace that the caller may not read.
func (s *Service) GraphAround(ctx context.Context, c access.Caller, ref authz.Ref, limit int) (FleetGraph, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (FleetGraph, error) {
		near, err := neighbourhood(tx, c, ws, limit)
		if err != nil {
			return FleetGraph{}, err
		}
		shown := usecase.Slice[*workspace.Workspace]{Items: near[:min(len(near), limit)], Total: len(near)}
		return s.graphOf(tx, c, ws.OrgID, shown, limit)
	})
}

// neighbourhood walks up and down from a workspace, a step each way in turn, until it has more than limit workspaces.
func neighbourhood(tx *store.Tx, c access.Caller, ws *workspace.Workspace, limit int) ([]*workspace.Workspace, error) {
	upstreams, err := tx.UpstreamGraph(ws.OrgID)
	if err != nil {
		return nil, fmt.Errorf("read the dependencies: %w", err)
	}
	directions := []map[string][]string{upstreams, dependentsByName(upstreams)}
	inferred := []func(*store.Tx, *workspace.Workspace) ([]string, error){namesOfStateOwners, namesOfStateReaders}
	frontiers := [][]*workspace.Workspace{{ws}, {ws}}
	near := []*workspace.Workspace{ws}
	seen := map[string]bool{ws.Name: true}
	for len(frontiers[0])+len(frontiers[1]) > 0 && len(near) <= limit {
		for i, neighbours := range directions {
			var names []string
			for _, from := range frontiers[i] {
				byState, err := inferred[i](tx, from)
				if err != nil {
					return nil, err
				}
				for _, name := range slices.Concat(neighbours[from.Name], byState) {
					if !seen[name] && len(names) <= limit {
						seen[name] = true
						names = append(names, name)
					}
				}
			}
			frontiers[i], err = ReadableNamed(tx, c, ws.OrgID, names)
			if err != nil {
				return nil, err
			}
			near = append(near, frontiers[i]...)
		}
	}
	return near, nil
}

// dependentsByName reverses a map from each workspace's name to its upstreams. Each list is sorted.
func dependentsByName(upstreams map[string][]string) map[string][]string {
	dependents := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(upstreams)) {
		for _, upstream := range upstreams[name] {
			dependents[upstream] = append(dependents[upstream], name)
		}
	}
	return dependents
}

// graphOf describes the chosen workspaces, and up to limit of their other upstreams.
func (s *Service) graphOf(
	tx *store.Tx, c access.Caller, orgID string, chosen usecase.Slice[*workspace.Workspace], limit int,
) (graph FleetGraph, err error) {
	beyond := map[string]protocol.GraphNode{}
	for _, ws := range chosen.Items {
		node, err := s.graphNode(tx, c, ws)
		if err != nil {
			return graph, err
		}
		graph.Workspaces.Items = append(graph.Workspaces.Items, node)
		for _, edge := range node.Upstreams {
			beyond[edge.Name] = protocol.GraphNode{Name: edge.Name}
		}
	}
	for _, ws := range chosen.Items {
		delete(beyond, ws.Name)
	}
	names := slices.Sorted(maps.Keys(beyond))
	names = names[:min(len(names), limit)]
	found, err := ReadableNamed(tx, c, orgID, names)
	if err != nil {
		return graph, err
	}
	for _, ws := range found {
		beyond[ws.Name] = protocol.GraphNode{Name: ws.Name, Phase: ws.ShownStatus(s.Now()).Phase, Stack: ws.Stack}
	}
	for _, name := range names {
		graph.Beyond = append(graph.Beyond, beyond[name])
	}
	graph.Workspaces.Total = chosen.Total
	graph.Stacks, err = tx.FleetStacks(c.Readable(orgID), maxStacks)
	return graph, err
}

func (s *Service) graphNode(tx *store.Tx, c access.Caller, ws *workspace.Workspace) (protocol.GraphNode, error) {
	node := protocol.GraphNode{Name: ws.Name, Phase: ws.ShownStatus(s.Now()).Phase, Stack: ws.Stack}
	for _, up := range ws.Spec.Upstreams() {
		node.Upstreams = append(node.Upstreams, protocol.GraphEdge{Name: up, Outputs: ws.Spec.OutputsUsed(up)})
	}
	err := addStateEdges(tx, c, ws, &node)
	return node, err
}
