package views

import (
	"context"
	"fmt"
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
	// maxAttention is how many workspaces Fleet.Attention lists.
	maxAttention = 5
	// maxStacks is how many stacks a fleet offers to filter by.
	maxStacks = 500
)

// attentionPhases are the phases that only a person can end, the most urgent first.
var attentionPhases = []workspace.Phase{workspace.Held, workspace.Failed, workspace.NeedsApproval, workspace.Drifted}

// Fleet is an overview of the workspaces that match a filter.
type Fleet struct {
	// Counts ignores the filter's phases, and so does Attention.
	Counts map[workspace.Phase]int
	// Attention has the most urgent of the workspaces that need a person. It is empty unless the offset is zero.
	Attention  usecase.Slice[protocol.Workspace]
	Workspaces usecase.Slice[protocol.Workspace]
	// Stacks are the stacks of the whole organization.
	Stacks []string
	// Administered says that the caller is an admin of every workspace listed.
	Administered bool
}

// Fleet reads a part of the workspaces that match, by name. The other workspaces are only counted, from an index.
func (s *Service) Fleet(
	ctx context.Context, c access.Caller, orgName string, filter search.WorkspaceFilter, offset, limit int,
) (Fleet, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (Fleet, error) {
		r := fleetReader{service: s, tx: tx, caller: c, orgID: orgID, filter: filter}
		err := r.read(offset, limit)
		return r.fleet, err
	})
}

// fleetReader fills in a Fleet from one snapshot.
type fleetReader struct {
	service *Service
	tx      *store.Tx
	caller  access.Caller
	orgID   string
	filter  search.WorkspaceFilter
	fleet   Fleet
}

func (r *fleetReader) read(offset, limit int) (err error) {
	r.fleet.Administered = true
	r.fleet.Counts, r.fleet.Workspaces.Total, err = countFleet(r.tx, r.caller, r.orgID, r.filter)
	if err != nil {
		return err
	}
	r.fleet.Workspaces.Items, err = r.list(offset, limit, r.filter.Phases...)
	if err != nil {
		return err
	}
	if offset == 0 {
		if err := r.addUrgent(); err != nil {
			return err
		}
		if err := r.addStoppedDeletes(limit); err != nil {
			return err
		}
		if err := r.addStalled(); err != nil {
			return err
		}
	}
	r.fleet.Stacks, err = r.tx.FleetStacks(r.caller.Readable(r.orgID), maxStacks)
	if err != nil {
		return fmt.Errorf("list the stacks: %w", err)
	}
	return nil
}

// list describes a part of the matching workspaces that are in the given phases.
func (r *fleetReader) list(offset, limit int, phases ...workspace.Phase) ([]protocol.Workspace, error) {
	filter := r.filter
	filter.Phases = phases
	found, err := r.tx.Fleet(r.caller.Readable(r.orgID), filter, store.ByName, offset, limit)
	if err != nil {
		return nil, fmt.Errorf("list the workspaces: %w", err)
	}
	for _, ws := range found {
		if !r.caller.Can(access.Admin, ws.Scope()) {
			r.fleet.Administered = false
		}
	}
	return r.service.describeWorkspaces(r.tx, r.caller, found)
}

// room is how many more workspaces Attention can list.
func (r *fleetReader) room() int { return maxAttention - len(r.fleet.Attention.Items) }

// addUrgent adds to Attention the workspaces whose phase says that they need a person.
func (r *fleetReader) addUrgent() error {
	attention := &r.fleet.Attention
	for _, phase := range attentionPhases {
		attention.Total += r.fleet.Counts[phase]
		if r.fleet.Counts[phase] == 0 || r.room() == 0 {
			continue
		}
		urgent, err := r.list(0, r.room(), phase)
		if err != nil {
			return err
		}
		attention.Items = append(attention.Items, urgent...)
	}
	return nil
}

// addStoppedDeletes adds to Attention the deletes that have stopped. No index tells those from deletes under way,
// so it reads up to limit workspaces.
func (r *fleetReader) addStoppedDeletes(limit int) error {
	if r.fleet.Counts[workspace.Deleting] == 0 {
		return nil
	}
	deleting, err := r.list(0, limit, workspace.Deleting)
	if err != nil {
		return err
	}
	stopped := slices.DeleteFunc(deleting, func(ws protocol.Workspace) bool { return ws.Status.Busy })
	attention := &r.fleet.Attention
	attention.Total += len(stopped)
	attention.Items = append(attention.Items, stopped[:min(len(stopped), r.room())]...)
	return nil
}

// addStalled adds to Attention the workspaces that need a person although their phase does not say so.
func (r *fleetReader) addStalled() error {
	unserved, err := r.service.unservedPools(r.tx, r.orgID)
	if err != nil {
		return err
	}
	filter := r.filter
	filter.Phases = []workspace.Phase{workspace.Waiting, workspace.Reconciling, workspace.Ready}
	filter.Stalled = true
	filter.UnservedPools = unserved
	counts, err := r.tx.FleetCounts(r.caller.Readable(r.orgID), filter)
	if err != nil {
		return fmt.Errorf("count the stalled workspaces: %w", err)
	}
	if len(counts) == 0 {
		return nil
	}
	attention := &r.fleet.Attention
	for _, n := range counts {
		attention.Total += n
	}
	found, err := r.tx.Fleet(r.caller.Readable(r.orgID), filter, store.ByName, 0, r.room())
	if err != nil {
		return fmt.Errorf("list the stalled workspaces: %w", err)
	}
	stalled, err := r.service.describeWorkspaces(r.tx, r.caller, found)
	if err != nil {
		return err
	}
	attention.Items = append(attention.Items, stalled...)
	return nil
}

// unservedPools returns the IDs of the organization's pools, and of the default one, that have no live worker.
func (s *Service) unservedPools(tx *store.Tx, orgID string) ([]string, error) {
	pools, err := tx.Pools(orgID)
	if err != nil {
		return nil, fmt.Errorf("list the pools: %w", err)
	}
	var ids []string
	for _, p := range append(pools, inputs.DefaultPool()) {
		served, err := tx.PoolIsServed(p.ID, s.Now().Add(-pool.Silence))
		if err != nil {
			return nil, fmt.Errorf("look for live workers: %w", err)
		}
		if !served {
			ids = append(ids, p.ID)
		}
	}
	return ids, nil
}

// countFleet counts the matching workspaces of every phase. The total covers only the filter's phases.
func countFleet(
	tx *store.Tx, c access.Caller, orgID string, filter search.WorkspaceFilter,
) (counts map[workspace.Phase]int, total int, err error) {
	wanted := filter.Phases
	filter.Phases = nil
	counts, err = tx.FleetCounts(c.Readable(orgID), filter)
	if err != nil {
		return nil, 0, fmt.Errorf("count the workspaces: %w", err)
	}
	for phase, n := range counts {
		if len(wanted) == 0 || slices.Contains(wanted, phase) {
			total += n
		}
	}
	return counts, total, nil
}
