package views

import (
	"context"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// maxAttention is how many workspaces that need a person a fleet lists.
	maxAttention = 5
	// maxStacks is how many stacks a fleet offers to filter by.
	maxStacks = 500
)

// attentionPhases are those that a person must end, the most urgent first.
var attentionPhases = []workspace.Phase{workspace.Held, workspace.Failed, workspace.NeedsApproval, workspace.Drifted}

// Fleet is an overview of the workspaces that match a filter.
type Fleet struct {
	// Counts and Attention pay no heed to the filter's phases.
	Counts map[workspace.Phase]int
	// Attention is the most urgent of those that need a person. Only the first part of a fleet has it.
	Attention  usecase.Slice[protocol.Workspace]
	Workspaces usecase.Slice[protocol.Workspace]
	// Stacks are those of the whole organization.
	Stacks []string
	// Administered says that the caller is an admin of every workspace listed.
	Administered bool
}

// Fleet reads a part of the workspaces that match, by name. Its cost grows only with an index of them all.
func (s *Service) Fleet(
	ctx context.Context, c access.Caller, orgName string, filter search.WorkspaceFilter, offset, limit int,
) (Fleet, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (fleet Fleet, err error) {
		fleet.Administered = true
		list := func(phases []workspace.Phase, offset, limit int) (described []protocol.Workspace, err error) {
			narrowed := filter
			narrowed.Phases = phases
			found, err := tx.Fleet(c, orgID, narrowed, store.ByName, offset, limit)
			if err != nil {
				return nil, err
			}
			for _, ws := range found {
				fleet.Administered = fleet.Administered && c.Can(access.Admin, ws.Scope())
			}
			return s.describeWorkspaces(tx, found)
		}
		fleet.Counts, fleet.Workspaces.Total, err = countFleet(tx, c, orgID, filter)
		if err != nil {
			return fleet, err
		}
		fleet.Workspaces.Items, err = list(filter.Phases, offset, limit)
		if err != nil {
			return fleet, err
		}
		for _, phase := range append(slices.Clip(attentionPhases), workspace.Deleting) {
			if fleet.Counts[phase] == 0 || offset > 0 {
				continue
			}
			some, count := []protocol.Workspace(nil), fleet.Counts[phase]
			if phase == workspace.Deleting {
				// A delete needs a person once it has stopped, which only its row tells.
				some, err = list([]workspace.Phase{phase}, 0, limit)
				some = slices.DeleteFunc(some, func(ws protocol.Workspace) bool { return ws.Status.Busy })
				count = len(some)
			} else if room := maxAttention - len(fleet.Attention.Items); room > 0 {
				some, err = list([]workspace.Phase{phase}, 0, room)
			}
			if err != nil {
				return fleet, err
			}
			all := append(fleet.Attention.Items, some...)
			fleet.Attention = usecase.Slice[protocol.Workspace]{
				Items: all[:min(len(all), maxAttention)],
				Total: fleet.Attention.Total + count,
			}
		}
		if offset == 0 {
			if err := s.addStalled(tx, c, orgID, filter, &fleet.Attention); err != nil {
				return fleet, err
			}
		}
		fleet.Stacks, err = tx.FleetStacks(c, orgID, maxStacks)
		return fleet, err
	})
}

// addStalled adds the workspaces that need a person although their phase does not say so.
func (s *Service) addStalled(
	tx *store.Tx, c access.Caller, orgID string, filter search.WorkspaceFilter, attention *usecase.Slice[protocol.Workspace],
) (err error) {
	filter.Phases = []workspace.Phase{workspace.Waiting, workspace.Reconciling, workspace.Ready}
	filter.Stalled = true
	filter.UnservedPools, err = s.unservedPools(tx, orgID)
	if err != nil {
		return err
	}
	counts, err := tx.FleetCounts(c, orgID, filter)
	if err != nil || len(counts) == 0 {
		return err
	}
	for _, n := range counts {
		attention.Total += n
	}
	found, err := tx.Fleet(c, orgID, filter, store.ByName, 0, maxAttention-len(attention.Items))
	if err != nil {
		return err
	}
	described, err := s.describeWorkspaces(tx, found)
	attention.Items = append(attention.Items, described...)
	return err
}

// unservedPools returns the IDs of the organization's pools, and of the default one, that have no live worker.
func (s *Service) unservedPools(tx *store.Tx, orgID string) ([]string, error) {
	pools, err := tx.Pools(orgID)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, p := range append(pools, inputs.DefaultPool()) {
		served, err := tx.PoolIsServed(p.ID, s.Now().Add(-pool.Silence))
		if err != nil {
			return nil, err
		}
		if !served {
			ids = append(ids, p.ID)
		}
	}
	return ids, nil
}

// countFleet counts by phase whatever the filter's phases, and adds up those that it asks for.
func countFleet(
	tx *store.Tx, c access.Caller, orgID string, filter search.WorkspaceFilter,
) (counts map[workspace.Phase]int, total int, err error) {
	wanted := filter.Phases
	filter.Phases = nil
	counts, err = tx.FleetCounts(c, orgID, filter)
	for phase, n := range counts {
		if len(wanted) == 0 || slices.Contains(wanted, phase) {
			total += n
		}
	}
	return counts, total, err
}

// FleetGraph is a part of how workspaces depend on each other.
type FleetGraph struct {
	Workspaces usecase.Slice[protocol.GraphNode]
	// Beyond are upstreams that were not asked for. One that is missing or hidden has only its name.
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
		found, err := tx.Fleet(c, orgID, filter, store.ByStack, 0, limit)
		if err != nil {
			return graph, err
		}
		return s.graphOf(tx, c, orgID, usecase.Slice[*workspace.Workspace]{Items: found, Total: total}, limit)
	})
}

// GraphAround reads the graph of a workspace and of all that is upstream or downstream of it, the
// nearest first, up to limit workspaces. It does not look past one that the caller may not read.
func (s *Service) GraphAround(ctx context.Context, c access.Caller, ref authz.Ref, limit int) (FleetGraph, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (FleetGraph, error) {
		upstreams, err := tx.UpstreamGraph(ws.OrgID)
		if err != nil {
			return FleetGraph{}, err
		}
		dependents := map[string][]string{}
		for _, name := range slices.Sorted(maps.Keys(upstreams)) {
			for _, up := range upstreams[name] {
				dependents[up] = append(dependents[up], name)
			}
		}
		near := usecase.Slice[*workspace.Workspace]{Items: []*workspace.Workspace{ws}, Total: 1}
		seen := map[string]bool{ws.Name: true}
		fronts := [][]*workspace.Workspace{{ws}, {ws}}
		for len(fronts[0])+len(fronts[1]) > 0 && near.Total <= limit {
			for i, neighbours := range []map[string][]string{upstreams, dependents} {
				var names []string
				for _, from := range fronts[i] {
					for _, name := range neighbours[from.Name] {
						if !seen[name] && len(names) <= limit {
							seen[name] = true
							names = append(names, name)
						}
					}
				}
				fronts[i], err = ReadableNamed(tx, c, ws.OrgID, names)
				if err != nil {
					return FleetGraph{}, err
				}
				near.Items = append(near.Items, fronts[i]...)
				near.Total = near.Total + len(fronts[i])
			}
		}
		near.Items = near.Items[:min(near.Total, limit)]
		return s.graphOf(tx, c, ws.OrgID, near, limit)
	})
}

func ReadableNamed(tx *store.Tx, c access.Caller, orgID string, names []string) ([]*workspace.Workspace, error) {
	found, err := tx.WorkspacesNamed(orgID, names)
	return slices.DeleteFunc(found, func(ws *workspace.Workspace) bool { return !c.Can(access.Read, ws.Scope()) }), err
}

func (s *Service) graphOf(
	tx *store.Tx, c access.Caller, orgID string, chosen usecase.Slice[*workspace.Workspace], limit int,
) (graph FleetGraph, err error) {
	beyond := map[string]protocol.GraphNode{}
	for _, ws := range chosen.Items {
		graph.Workspaces.Items = append(graph.Workspaces.Items, s.graphNode(ws))
		for _, name := range ws.Spec.Upstreams() {
			beyond[name] = protocol.GraphNode{Name: name}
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
		beyond[ws.Name] = protocol.GraphNode{Name: ws.Name, Phase: shownStatus(s.Env, ws).Phase, Stack: ws.Stack}
	}
	for _, name := range names {
		graph.Beyond = append(graph.Beyond, beyond[name])
	}
	graph.Workspaces.Total = chosen.Total
	graph.Stacks, err = tx.FleetStacks(c, orgID, maxStacks)
	return graph, err
}

func (s *Service) graphNode(ws *workspace.Workspace) protocol.GraphNode {
	node := protocol.GraphNode{Name: ws.Name, Phase: shownStatus(s.Env, ws).Phase, Stack: ws.Stack}
	for _, up := range ws.Spec.Upstreams() {
		node.Upstreams = append(node.Upstreams, protocol.GraphEdge{Name: up, Outputs: OutputsUsed(ws.Spec, up)})
	}
	return node
}
