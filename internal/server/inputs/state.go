package inputs

import (
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CurrentVersion reads the current version of a workspace's hosted state, or returns nil if there is none.
func CurrentVersion(tx *store.Tx, ws *workspace.Workspace) (*state.Version, error) {
	if ws.State.VersionID == "" {
		return nil, nil
	}
	v, err := tx.StateVersion(ws.State.VersionID)
	return v, usecase.MustExist(err, ws.State.VersionID)
}

// LatestSummary reads the summary of a workspace's state. It is empty if no state has been seen yet.
func LatestSummary(tx *store.Tx, ws *workspace.Workspace) (state.Summary, error) {
	summary := blob.StateSummary(blob.StateOwner(ws))
	found, err := summary.Get(tx)
	if ws.State.Hosted() && ws.State.VersionID != "" {
		return found, usecase.MustExist(err, store.Blob(summary).Label())
	}
	return usecase.Optional(found, err)
}
