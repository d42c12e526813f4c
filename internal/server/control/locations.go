package control

import (
	"fmt"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// placeState reserves the place of the workspace's state, or says why it cannot be at target.
func (u *unit) placeState(target backend.Target) (*resolve.Obstacle, error) {
	if err := u.releaseDestination(); err != nil {
		return nil, err
	}
	ws := u.ws
	pinned := ws.State.Pinned
	switch {
	case pinned == nil && target.Lookup != nil:
		// The plan that reads the module's block makes the claim.
		return nil, nil
	case pinned == nil:
		return u.claim(target)
	case pinned.Digest == "" && pinned.Same(target):
		pinned.Digest = target.Digest
	}
	// Two older workspaces may have shared a place under two spellings. The second to notice stops.
	shared, err := u.claim(*pinned)
	if shared != nil || err != nil {
		return shared, err
	}
	moved := u.materials.Moved(target)
	if moved != nil || pinned.Same(target) {
		return moved, nil
	}
	return u.sharedState(target)
}

// claim reserves a place for the workspace, unless another has it.
func (u *unit) claim(target backend.Target) (*resolve.Obstacle, error) {
	if u.tx.HasClaimed(u.ws.ID, target.Claim()) {
		return nil, nil
	}
	obstacle, err := u.sharedState(target)
	if obstacle != nil || err != nil {
		return obstacle, err
	}
	return nil, u.tx.ClaimLocation(u.ws.ID, target.Claim())
}

func (u *unit) sharedState(target backend.Target) (*resolve.Obstacle, error) {
	if target.Hosted() {
		return nil, nil
	}
	owner, err := u.ownerOf(target)
	if err != nil || owner == nil {
		return nil, err
	}
	remedy := "Give this one another stateKey."
	if target.FromModule {
		remedy = "Give this one another key in spec.backendConfig, or a spec.terraformWorkspace of its own."
	}
	return &resolve.Obstacle{
		Reason: workspace.ReasonStateShared, Failed: true,
		Message: fmt.Sprintf("Workspace %s already keeps its state in %s, and two cannot share one. %s", u.nameOf(owner), target, remedy),
	}, nil
}

// ownerOf returns the other workspace that has its state at target, or is moving it there, or else nil.
func (u *unit) ownerOf(target backend.Target) (*workspace.Workspace, error) {
	// A claim that is older than digests is under its location, until its workspace is next reconciled.
	for _, key := range slices.Compact([]string{target.Claim(), target.Location, target.ProfileLocation()}) {
		owner, err := optional(u.tx.LocationOwner(key, u.ws.ID))
		if owner != nil || err != nil {
			return owner, err
		}
	}
	return optional(u.tx.DestinationOwner(target.Claim(), u.ws.ID))
}

// reserveDestination keeps other workspaces from the place that a migration is about to write.
func (u *unit) reserveDestination(target backend.Target) error {
	u.ws.State.Migrating = true
	return u.tx.ReserveDestination(u.ws.ID, target.Claim())
}

// releaseDestination frees that place once the migration has ended, in whatever way.
func (u *unit) releaseDestination() error {
	migrating := slices.ContainsFunc(u.Runs, func(r *run.Run) bool { return r.Operation == run.OpMigrate })
	if migrating || !u.ws.State.Migrating {
		return nil
	}
	u.ws.State.Migrating = false
	return u.tx.ReserveDestination(u.ws.ID, "")
}

// uploadBackend returns the place of the state for a run of uploaded code, whose own block names Furrow.
func (u *unit) uploadBackend(target backend.Target) backend.Target {
	target = u.materials.Known(target)
	target.Lookup = nil
	return target
}

// foundBackend returns the place that a plan of today's inputs led to, or nil if there has been none.
func (u *unit) foundBackend() *workspace.FoundBackend {
	found := u.ws.State.Found
	if found == nil || u.Fingerprint == "" || found.Fingerprint != u.Fingerprint {
		return nil
	}
	return found
}

// checkFoundBackend stops the workspace if its last plan failed at a place that it may not use.
// `furrow retry` forgets that plan, and so looks again.
func (u *unit) checkFoundBackend() error {
	ws := u.ws
	found := u.foundBackend()
	if found == nil || u.Obstacle != nil || ws.Last == nil || ws.Last.Ending != workspace.EndedInError {
		return nil
	}
	pinned := ws.State.Pinned
	if pinned != nil && pinned.Same(found.Target) {
		return nil
	}
	obstacle, err := u.sharedState(found.Target)
	if obstacle == nil && pinned != nil && ws.Last.Terminal {
		obstacle = &resolve.Obstacle{Reason: workspace.ReasonStateMoved, Failed: true, Message: backend.MovedAdvice(ws.Name, *pinned, found.Target)}
	}
	if obstacle != nil {
		u.Obstacle, u.CheckObstacle = obstacle, obstacle
	}
	return err
}
