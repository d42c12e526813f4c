package repository

import (
	"time"

	"furrow/internal/core/pullrequest"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Commit is a commit of the followed branch.
type Commit struct {
	Revision string `json:"revision"`
	run.Commit
	At time.Time `json:"at" doc:"When Furrow saw it, or applied it."`
}

// Short returns the first characters of the revision, as git abbreviates it.
func (c Commit) Short() string { return c.Revision[:min(len(c.Revision), 12)] }

// Progress is how far the server has come with a Repository. Its JSON is stored.
type Progress struct {
	// AskedAt is when the Repository's own document was last applied. The branch is fetched after that, and its
	// documents are applied whether or not they changed.
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Pending is true from then until there is an outcome.
	Pending bool `json:"pending,omitempty"`

	Seen    Commit `json:"seen,omitzero"`
	Applied Commit `json:"applied,omitzero"`
	// Archive is the tree of the applied commit, and Digest stands for its documents.
	Archive string `json:"archive,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Workspaces are those that the applied commit declares.
	Workspaces []string `json:"workspaces,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`

	// Reason and Error say what stands in the way. They are empty if nothing does.
	Reason workspace.Reason `json:"reason,omitempty"`
	Error  string           `json:"error,omitempty"`

	AppToken AppToken `json:"appToken,omitzero"`
}

// The reasons that only a Repository has.
const (
	// ReasonBrokenCommit is for documents that cannot be read, which only another commit mends.
	ReasonBrokenCommit workspace.Reason = "BrokenCommit"
	// ReasonRefused is for documents that cannot be applied as things stand on the server.
	ReasonRefused workspace.Reason = "Refused"
)

// Status is what people are shown of a Repository.
type Status struct {
	Phase   workspace.Phase  `json:"phase" doc:"Ready, Reconciling or Failed."`
	Reason  workspace.Reason `json:"reason,omitempty"`
	Message string           `json:"message"`
	Busy    bool             `json:"busy" doc:"Work is under way, so the phase will change unaided."`
	Error   string           `json:"error,omitempty" doc:"What stands in the way. For documents, a FILE:LINE: cause line for each error."`

	Applied    Commit   `json:"applied,omitzero" doc:"The commit whose documents and code are in force."`
	Seen       Commit   `json:"seen,omitzero" doc:"The newest commit of the branch."`
	Workspaces []string `json:"workspaces,omitempty" doc:"Those that the applied commit declares."`
	Warnings   []string `json:"warnings,omitempty"`
	Webhook    string   `json:"webhook,omitempty" doc:"The URL to give the host, if the spec has a webhookSecret."`

	ForgeError   string                `json:"forgeError,omitempty" doc:"Why pull requests cannot be read, or answered, for now."`
	PullRequests []pullrequest.Summary `json:"pullRequests,omitempty" doc:"Those that are open, or whose merge is being applied."`
}

// Status describes the progress.
func (p Progress) Status(spec Spec) Status {
	s := Status{Phase: workspace.Ready, Applied: p.Applied, Seen: p.Seen, Workspaces: p.Workspaces, Warnings: p.Warnings}
	switch {
	case p.Pending && spec.Follows():
		s.Phase = workspace.Reconciling
		s.Busy = true
		s.Message = "Fetching " + spec.Address().String() + "."
	case p.Pending:
		s.Phase = workspace.Reconciling
		s.Busy = true
		s.Message = "Checking its Secrets."
	case p.Error != "":
		s.Phase = workspace.Failed
		s.Reason = p.Reason
		s.Error = p.Error
		s.Message = p.failure()
	case spec.Follows():
		s.Message = "Commit " + p.Applied.Short() + " is applied."
	default:
		s.Message = "It follows no documents."
	}
	return s
}

func (p Progress) failure() string {
	if p.Reason == ReasonBrokenCommit || p.Reason == ReasonRefused {
		return "Commit " + p.Seen.Short() + " was not applied, and changed nothing: " + p.Error
	}
	return p.Error
}
