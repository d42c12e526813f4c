package inputs

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// StateOwner is a workspace whose state another reads, with the address of the first data source that does.
type StateOwner struct {
	Address   string
	Workspace *workspace.Workspace
}

// StateOwners returns the other workspaces whose state the plans of reader read, by name. They may form a cycle.
func StateOwners(tx *store.Tx, reader *workspace.Workspace) ([]StateOwner, error) {
	if len(reader.RemoteStates.Reads) == 0 {
		return nil, nil
	}
	names, claims := reader.RemoteStates.Keys()
	named, err := tx.WorkspacesNamed(reader.OrgID, names)
	if err != nil {
		return nil, fmt.Errorf("find the owners of remote states by name: %w", err)
	}
	renamed, err := tx.WorkspacesOnceNamed(reader.OrgID, names)
	if err != nil {
		return nil, fmt.Errorf("find the owners of remote states by their former names: %w", err)
	}
	claiming, err := tx.WorkspacesClaiming(reader.OrgID, claims)
	if err != nil {
		return nil, fmt.Errorf("find the owners of remote states by location: %w", err)
	}
	candidates := slices.Concat(named, renamed, claiming)
	slices.SortFunc(candidates, func(a, b *workspace.Workspace) int { return cmp.Compare(a.Name, b.Name) })
	candidates = slices.CompactFunc(candidates, func(a, b *workspace.Workspace) bool { return a.ID == b.ID })

	matcher := newStateMatcher(tx, reader.OrgID)
	var owners []StateOwner
	for _, owner := range candidates {
		claim, err := tx.KnownLocation(owner.ID)
		if err != nil {
			return nil, fmt.Errorf("read the location of a state: %w", err)
		}
		read, err := matcher.firstRead(reader, owner, claim)
		if err != nil {
			return nil, err
		}
		if read != nil {
			owners = append(owners, StateOwner{Address: read.Address, Workspace: owner})
		}
	}
	return owners, nil
}

// StateReaders returns the other workspaces whose plans read the state of owner, by name. They may form a cycle.
func StateReaders(tx *store.Tx, owner *workspace.Workspace) ([]*workspace.Workspace, error) {
	claim, err := tx.KnownLocation(owner.ID)
	if err != nil {
		return nil, fmt.Errorf("read the location of the state: %w", err)
	}
	candidates, err := tx.StateReaders(owner, claim)
	if err != nil {
		return nil, fmt.Errorf("find the readers of the state: %w", err)
	}
	matcher := newStateMatcher(tx, owner.OrgID)
	var readers []*workspace.Workspace
	for _, reader := range candidates {
		read, err := matcher.firstRead(reader, owner, claim)
		if err != nil {
			return nil, err
		}
		if read != nil {
			readers = append(readers, reader)
		}
	}
	return readers, nil
}

// stateMatcher says whether one workspace of an organization reads another's state.
type stateMatcher struct {
	tx *store.Tx
	// grants reads the organization's grants, at most once.
	grants func() ([]access.Grant, error)
}

func newStateMatcher(tx *store.Tx, orgID string) stateMatcher {
	return stateMatcher{tx: tx, grants: sync.OnceValues(func() ([]access.Grant, error) { return tx.GrantsIn(orgID) })}
}

// firstRead returns the first read by reader of the state that owner keeps at claim, or nil.
// A read by name counts only if Furrow would answer it, or else waiting would tell the reader that the owner exists.
func (m stateMatcher) firstRead(reader, owner *workspace.Workspace, claim string) (*run.RemoteState, error) {
	// The placeholder of a damaged workspace knows neither its reads nor its readers.
	whole := m.tx.Damage(reader.ID) == nil && m.tx.Damage(owner.ID) == nil
	if !whole || reader.ID == owner.ID {
		return nil, nil
	}
	owned := run.PlannedState{Workspace: owner.Name, FormerNames: owner.Naming.Former, Place: claim}
	for _, read := range reader.RemoteStates.Reads {
		if !owned.ReadBy(read) {
			continue
		}
		if read.Workspace == "" || owner.SharesWith(reader) {
			return &read, nil
		}
		grants, err := m.grants()
		if err != nil {
			return nil, fmt.Errorf("read the grants: %w", err)
		}
		if access.OutputsReach(grants, owner.Scope(), reader.Scope()) {
			return &read, nil
		}
	}
	return nil, nil
}
