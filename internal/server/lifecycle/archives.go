package lifecycle

import (
	"furrow/internal/core/fault"
	"furrow/internal/server/blob"
)

// useArchive refuses an old upload that retention has deleted, and keeps one that it has not.
func (wtx *WorkspaceTx) useArchive(digest string) error {
	if digest == "" {
		return nil
	}
	have, err := wtx.Tx.UseArchive(blob.Archive(wtx.Workspace.OrgID, digest))
	if err == nil && !have {
		return fault.New(fault.Conflict,
			"that configuration was deleted, as the server's --retain-archives says; upload it again")
	}
	return err
}
