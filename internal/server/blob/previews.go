package blob

import (
	"furrow/internal/core/preview"
	"furrow/internal/server/store"
)

// Proposal is a workspace as a preview's change would leave it.
func Proposal(previewID, workspaceID string) store.Value[*preview.Proposal] {
	return store.Value[*preview.Proposal]{Owner: previewID, Name: "proposal-" + workspaceID}
}

// PreviewReport is what a preview's plan has found. Like a Proposal, it goes when the preview ends.
func PreviewReport(previewID, runID string) store.Value[preview.Report] {
	return store.Value[preview.Report]{Owner: previewID, Name: "report-" + runID}
}

// PreviewBasis is what a preview's plan was made from.
func PreviewBasis(runID string) store.Value[preview.Basis] {
	return store.Value[preview.Basis]{Owner: runID, Name: "basis"}
}
