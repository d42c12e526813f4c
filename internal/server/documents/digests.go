package documents

import (
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Readers see an upload's digest, so knowing it proves nothing. A caller may name only
// an archive whose files they have sent, or could get by changing a workspace that has it.

// holdsArchive reports whether the caller has sent the archive, or may write to every workspace that could have it.
func holdsArchive(tx *store.Tx, c access.Caller, orgID, digest string) (bool, error) {
	if c.Can(access.Write, access.Scope{Org: orgID}) {
		return tx.HasBlob(blob.Archive(orgID, digest))
	}
	return tx.HasUploaded(blob.Archive(orgID, digest), c.ID)
}

// mayNameArchive reports whether the caller may give the archive to a workspace.
func mayNameArchive(tx *store.Tx, c access.Caller, ws *workspace.Workspace, digest string) (bool, error) {
	if digest == ws.Archive {
		return true, nil
	}
	stored, err := tx.HasBlob(blob.Archive(ws.OrgID, digest))
	if err != nil || !stored {
		return false, err
	}
	held, err := holdsArchive(tx, c, ws.OrgID, digest)
	if err != nil || held {
		return held, err
	}
	// Only a document that is applied without its directory gets this far, so digests have no index.
	for after := ""; ; {
		others, err := tx.WorkspacesAfter(c, ws.OrgID, after, usecase.PageSize)
		if err != nil {
			return false, fmt.Errorf("look for the archive's workspaces: %w", err)
		}
		for _, other := range others {
			if other.Archive == digest && c.Can(access.Write, other.Scope()) {
				return true, nil
			}
			after = other.Name
		}
		if len(others) < usecase.PageSize {
			return false, nil
		}
	}
}
