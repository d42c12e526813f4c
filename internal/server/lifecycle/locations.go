package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Locations keeps one workspace from sharing the location of its state with another.
type Locations struct {
	tx *store.Tx
	ws *workspace.Workspace
}

// Locations returns the workspace's claims on state locations.
func (wtx *WorkspaceTx) Locations() Locations {
	return Locations{tx: wtx.Tx, ws: wtx.Workspace}
}

// Claim reserves a location for the workspace. It returns a blocker if another workspace has that location.
func (l Locations) Claim(target backend.Target) (*resolve.Blocker, error) {
	if l.tx.HasClaimed(l.ws.ID, target.Claim()) {
		return nil, nil
	}
	shared, err := l.Shared(target)
	if shared != nil || err != nil {
		return shared, err
	}
	if err := l.tx.ClaimLocation(l.ws.ID, target.Claim()); err != nil {
		return nil, fmt.Errorf("claim the state's location: %w", err)
	}
	return nil, nil
}

// Shared returns a blocker if another workspace has its state at target, or is moving its state there.
func (l Locations) Shared(target backend.Target) (*resolve.Blocker, error) {
	if target.Hosted() {
		return nil, nil
	}
	owner, err := l.owner(target)
	if err != nil {
		return nil, fmt.Errorf("look for the owner of the state's location: %w", err)
	}
	if owner == nil {
		return nil, nil
	}
	remedy := "Give this one another stateKey."
	if target.FromModule {
		remedy = "Give this one another key in spec.backendConfig, or a spec.terraformWorkspace of its own."
	}
	return &resolve.Blocker{
		Reason: workspace.ReasonStateShared, Failed: true,
		Message: fmt.Sprintf("Workspace %s already keeps its state in %s, and two cannot share one. %s",
			l.ws.NameOf(owner), target, remedy),
	}, nil
}

func (l Locations) owner(target backend.Target) (*workspace.Workspace, error) {
	// The first release claimed a location by its text. Such a claim stays until its workspace is next reconciled.
	for _, key := range slices.Compact([]string{target.Claim(), target.Location, target.ProfileLocation()}) {
		owner, err := usecase.Optional(l.tx.LocationOwner(key, l.ws.ID))
		if owner != nil || err != nil {
			return owner, err
		}
	}
	return usecase.Optional(l.tx.DestinationOwner(target.Claim(), l.ws.ID))
}

// reserveDestination keeps other workspaces from the location that a migration is about to write.
func (l Locations) reserveDestination(target backend.Target) error {
	l.ws.State.Migrating = true
	if err := l.tx.ReserveDestination(l.ws.ID, target.Claim()); err != nil {
		return fmt.Errorf("reserve the migration's destination: %w", err)
	}
	return nil
}

// releaseDestination frees the destination once no migration is among the open runs, however the migration ended.
func (l Locations) releaseDestination(open []*run.Run) error {
	migrating := slices.ContainsFunc(open, func(r *run.Run) bool { return r.Operation == run.OpMigrate })
	if migrating || !l.ws.State.Migrating {
		return nil
	}
	l.ws.State.Migrating = false
	if err := l.tx.ReserveDestination(l.ws.ID, ""); err != nil {
		return fmt.Errorf("release the migration's destination: %w", err)
	}
	return nil
}

// placeState claims the location of the workspace's state, or says why the state cannot be at target.
func (wtx *WorkspaceTx) placeState(target backend.Target) (*resolve.Blocker, error) {
	locations := wtx.Locations()
	if err := locations.releaseDestination(wtx.Runs); err != nil {
		return nil, err
	}
	pinned := wtx.Workspace.State.Pinned
	switch {
	case pinned == nil && target.Lookup != nil:
		// The plan that reads the module's backend block makes the claim.
		return nil, nil
	case pinned == nil:
		return locations.Claim(target)
	case pinned.Digest == "" && pinned.Same(target):
		pinned.Digest = target.Digest
	}
	// Two workspaces of the first release may share a location under two spellings. The second to claim it stops.
	shared, err := locations.Claim(*pinned)
	if shared != nil || err != nil {
		return shared, err
	}
	moved := wtx.Sources.Moved(target)
	if moved != nil || pinned.Same(target) {
		return moved, nil
	}
	return locations.Shared(target)
}

// checkFoundBackend blocks the workspace if its last plan failed at a location that it may not use.
// `furrow retry` forgets that plan, so that the next plan looks again.
func (wtx *WorkspaceTx) checkFoundBackend() error {
	ws := wtx.Workspace
	found := wtx.FoundBackend()
	if found == nil || wtx.Blocker != nil || ws.LastAttempt == nil || ws.LastAttempt.Ending != workspace.EndedInError {
		return nil
	}
	pinned := ws.State.Pinned
	if pinned != nil && pinned.Same(found.Target) {
		return nil
	}
	blocker, err := wtx.Locations().Shared(found.Target)
	if err != nil {
		return err
	}
	if blocker == nil && pinned != nil && ws.LastAttempt.Terminal {
		blocker = &resolve.Blocker{
			Reason:  workspace.ReasonStateMoved,
			Failed:  true,
			Message: backend.MovedAdvice(ws.Name, *pinned, found.Target),
		}
	}
	if blocker != nil {
		wtx.Blocker = blocker
		wtx.CheckBlocker = blocker
	}
	return nil
}
