package protocol

import (
	"time"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
)

// PreviewRequest asks what applying some documents would do. Local code must have been uploaded, as for an apply.
type PreviewRequest struct {
	Documents
	Set      string           `json:"set,omitempty" doc:"As in an apply."`
	Prune    bool             `json:"prune,omitempty" doc:"As in an apply. A pruned workspace gets a plan of its destroy."`
	Origins  []DocumentOrigin `json:"origins,omitempty" doc:"As in an apply."`
	TakeOver bool             `json:"takeOver,omitempty" doc:"As in an apply."`
	Ref      string           `json:"ref,omitempty" doc:"Replaces the ref of every git source in the documents."`
	Checkout *PreviewCheckout `json:"checkout,omitempty" doc:"In place of documents and a set."`
}

// PreviewCheckout asks what merging a working tree would do, in a Repository that follows documents.
type PreviewCheckout struct {
	Repository string `json:"repository"`
	Archive    string `json:"archive" doc:"The digest of an upload of the whole tree."`
}

// PreviewOf returns the request for a preview of an apply.
func PreviewOf(req ApplyRequest, ref string) PreviewRequest {
	return PreviewRequest{
		Documents: req.Documents, Set: req.Set, Prune: req.Prune, Origins: req.Origins, TakeOver: req.TakeOver, Ref: ref,
	}
}

// Apply returns the apply that is previewed.
func (r PreviewRequest) Apply() ApplyRequest {
	return ApplyRequest{Documents: r.Documents, Set: r.Set, Prune: r.Prune, Origins: r.Origins, TakeOver: r.TakeOver}
}

// PreviewQuery says how a preview is to be read.
type PreviewQuery struct {
	// After, if set, makes the request a long poll for a later version. A preview that has ended answers at once.
	After int64
	// Brief leaves out each workspace's changes and stages, which is all that showing progress needs.
	Brief bool
}

// Preview is what a change would do to the workspaces that the caller may read.
type Preview struct {
	ID           string               `json:"id"`
	Organization string               `json:"organization"`
	State        preview.State        `json:"state" enum:"fetching,planning,finished,canceled,errored"`
	Version      int64                `json:"version" doc:"Grows with every change."`
	CreatedBy    string               `json:"createdBy"`
	PullRequest  *preview.PullRequest `json:"pullRequest,omitempty"`
	CreatedAt    time.Time            `json:"createdAt"`
	EndedAt      time.Time            `json:"endedAt,omitzero"`
	Message      string               `json:"message,omitempty" doc:"Why it was canceled or errored."`
	Warnings     []string             `json:"warnings,omitempty"`
	Workspaces   []PreviewWorkspace   `json:"workspaces" doc:"The affected ones, by name. A pending dependent drops out if its inputs turn out not to change."`
}

// PreviewWorkspace is what a change would do to one workspace.
type PreviewWorkspace struct {
	preview.Outcome
	Changes        []run.Change        `json:"changes" doc:"With secrets masked. Outputs have the address output.NAME."`
	Asides         []run.Change        `json:"asides,omitempty" doc:"Data sources that are read during the apply, and what has changed outside."`
	Stages         []run.Stage         `json:"stages,omitempty" doc:"The results of policies and run tasks."`
	VersionChanges []run.VersionChange `json:"versionChanges,omitempty"`
	Warnings       []string            `json:"warnings,omitempty"`
}
