package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/usecase"
)

// placeState reserves the place of the workspace's state, or says why it cannot be at target.
func (wtx *WorkspaceTx) placeState(target backend.Target) (*resolve.Blocker, error) {
	if err := wtx.releaseDestination(); err != nil {
		return nil, err
	}
	ws := wtx.Workspace
	pinned := ws.State.Pinned
	switch {
	case pinned == nil && target.Lookup != nil:
		// The plan that reads the module's block makes the claim.
		return nil, nil
	case pinned == nil:
		return wtx.Claim(target)
	case pinned.Digest == "" && pinned.Same(target):
		pinned.Digest = target.Digest
	}
	// Two older workspaces may have shared a place under two spellings. The second to notice stops.
	shared, err := wtx.Claim(*pinned)
	if shared != nil || err != nil {
		return shared, err
	}
	moved := wtx.Sources.Moved(target)
	if moved != nil || pinned.Same(target) {
		return moved, nil
	}
	return wtx.SharedState(target)
}

// Claim reserves a place for the workspace, unless another has it.
func (wtx *WorkspaceTx) Claim(target backend.Target) (*resolve.Blocker, error) {
	if wtx.Tx.HasClaimed(wtx.Workspace.ID, target.Claim()) {
		return nil, nil
	}
	obstacle, err := wtx.SharedState(target)
	if obstacle != nil || err != nil {
		return obstacle, err
	}
	return nil, wtx.Tx.ClaimLocation(wtx.Workspace.ID, target.Claim())
}

func (wtx *WorkspaceTx) SharedState(target backend.Target) (*resolve.Blocker, error) {
	if target.Hosted() {
		return nil, nil
	}
	owner, err := wtx.ownerOf(target)
	if err != nil || owner == nil {
		return nil, err
	}
	remedy := "Give this one another stateKey."
	if target.FromModule {
		remedy = "Give this one another key in spec.backendConfig, or a spec.terraformWorkspace of its own."
	}
	return &resolve.Blocker{
		Reason: workspace.ReasonStateShared, Failed: true,
		Message: fmt.Sprintf("Workspace %s already keeps its state in %s, and two cannot share one. %s",
			wtx.NameOf(owner), target, remedy),
	}, nil
}

// ownerOf returns the other workspace that has its state at target, or is moving it there, or else nil.
func (wtx *WorkspaceTx) ownerOf(target backend.Target) (*workspace.Workspace, error) {
	// A claim that is older than digests is under its location, until its workspace is next reconciled.
	for _, key := range slices.Compact([]string{target.Claim(), target.Location, target.ProfileLocation()}) {
		owner, err := usecase.Optional(wtx.Tx.LocationOwner(key, wtx.Workspace.ID))
		if owner != nil || err != nil {
			return owner, err
		}
	}
	return usecase.Optional(wtx.Tx.DestinationOwner(target.Claim(), wtx.Workspace.ID))
}

// ReserveDestination keeps other workspaces from the place that a migration is about to write.
func (wtx *WorkspaceTx) ReserveDestination(target backend.Target) error {
	wtx.Workspace.State.Migrating = true
	return wtx.Tx.ReserveDestination(wtx.Workspace.ID, target.Claim())
}

// releaseDestination frees that place once the migration has ended, in whatever way.
func (wtx *WorkspaceTx) releaseDestination() error {
	migrating := slices.ContainsFunc(wtx.Runs, func(r *run.Run) bool { return r.Operation == run.OpMigrate })
	if migrating || !wtx.Workspace.State.Migrating {
		return nil
	}
	wtx.Workspace.State.Migrating = false
	return wtx.Tx.ReserveDestination(wtx.Workspace.ID, "")
}

// uploadBackend returns the place of the state for a run of uploaded code, whose own block names Furrow.
func (wtx *WorkspaceTx) uploadBackend(target backend.Target) backend.Target {
	target = wtx.Sources.Known(target)
	target.Lookup = nil
	return target
}

// FoundBackend returns the place that a plan of today's inputs led to, or nil if there has been none.
func (wtx *WorkspaceTx) FoundBackend() *workspace.FoundBackend {
	found := wtx.Workspace.State.Found
	if found == nil || wtx.Fingerprint == "" || found.Fingerprint != wtx.Fingerprint {
		return nil
	}
	return found
}

// checkFoundBackend stops the workspace if its last plan failed at a place that it may not use.
// `furrow retry` forgets that plan, and so looks again.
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
	obstacle, err := wtx.SharedState(found.Target)
	if obstacle == nil && pinned != nil && ws.LastAttempt.Terminal {
		obstacle = &resolve.Blocker{
			Reason:  workspace.ReasonStateMoved,
			Failed:  true,
			Message: backend.MovedAdvice(ws.Name, *pinned, found.Target),
		}
	}
	if obstacle != nil {
		wtx.Blocker = obstacle
		wtx.CheckBlocker = obstacle
	}
	return err
}
