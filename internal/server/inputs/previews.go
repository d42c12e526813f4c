package inputs

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// WorkspaceOf reads the workspace that a run is for. That of an open preview's run is the proposed one, with the
// state as it is now.
func WorkspaceOf(tx *store.Tx, r *run.Run) (*workspace.Workspace, error) {
	ws, err := tx.Workspace(r.WorkspaceID)
	if err != nil || !r.OfPreview() {
		return ws, err
	}
	proposal, err := blob.Proposal(r.PreviewID, r.WorkspaceID).Get(tx)
	if err != nil {
		return nil, fmt.Errorf("read the proposal: %w", err)
	}
	proposed := proposal.Workspace()
	proposed.State = ws.State
	return proposed, nil
}

// ForPreviews returns the twin of a source that only previews fetch, and points in at its latest copy. So a preview's
// fetch starts no real run. If the Repository or its Secret may be only proposed, the twin holds their credentials.
func ForPreviews(
	env *usecase.Env, tx *store.Tx, remote *RemoteSource, proposedCredentials bool, in *run.Inputs,
) (twin *RemoteSource, err error) {
	own := remote.Record
	wanted := &store.Source{
		OrgID: own.OrgID, Address: own.Address, Env: own.Env, Git: own.Git, RepositoryID: own.RepositoryID, Pool: own.Pool,
		ForPreviews: true,
	}
	if proposedCredentials {
		wanted.RepositoryID = ""
		wanted.Git, err = SourceCredentials(tx, own)
		if err != nil {
			return nil, fmt.Errorf("read the source's credentials: %w", err)
		}
	}
	twin = &RemoteSource{Address: remote.Address}
	twin.Record, twin.Stored, err = findSource(env, tx, wanted)
	if err != nil {
		return nil, err
	}
	twin.pointAtCopy(in)
	return twin, nil
}
