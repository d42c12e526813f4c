// Package preview holds what a proposed change would do to every workspace, and the rules by which that is worked out.
// The JSON names of its types are stored.
package preview

import (
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
)

// The limits of previews.
const (
	// MaxWorkspaces is how many workspaces one preview may affect, counting those that depend on them.
	MaxWorkspaces = 1000
	// MaxCompared is how many workspaces it may have to compare with today's, in order to find those.
	MaxCompared = 5000
	// MaxOpen is how many previews one caller may have under way. A pull request's previews are not counted.
	MaxOpen = 20
	// TimeLimit is how long a preview may take, and KeptFor how long it is kept once it has ended.
	TimeLimit = 24 * time.Hour
	KeptFor   = 30 * 24 * time.Hour
)

// State is how far a preview has got.
type State string

// The states. A Finished preview has a result for each workspace, which may be that its plan failed. An Errored one
// could not work out what is affected, or ran out of time.
const (
	Fetching State = "fetching"
	Planning State = "planning"
	Finished State = "finished"
	Canceled State = "canceled"
	Errored  State = "errored"
)

// Ended reports whether a preview in this state will change no more.
func (s State) Ended() bool { return s != Fetching && s != Planning }

// Preview answers what a change would do, everywhere. It changes nothing.
type Preview struct {
	ID    string `json:"id"`
	OrgID string `json:"orgID"`
	State State  `json:"state"`
	// Version grows with every change.
	Version int64 `json:"version"`
	// CreatorID is the user, team or Repository whose rights it has, and CreatedBy is that one's name.
	CreatorID string `json:"creatorID"`
	CreatedBy string `json:"createdBy"`
	// PullRequest is nil for a preview that a person or a program has asked for.
	PullRequest *PullRequest `json:"pullRequest,omitempty"`
	// ProjectID is the project of the pull request's Repository, whose readers may see the preview.
	ProjectID string    `json:"projectID,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Message says why it was canceled or errored.
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Items are sorted by name. They include the dependents that have turned out to be unaffected.
	Items []*Item `json:"items,omitempty"`
	// Archives is the code that it plans, or has planned.
	Archives []string `json:"archives,omitempty"`
}

// PullRequest is the pull request that a preview is of. Its title and author are other people's text.
type PullRequest struct {
	RepositoryID string `json:"repositoryID"`
	Repository   string `json:"repository" doc:"The name of the Repository."`
	Number       int    `json:"number"`
	Title        string `json:"title,omitempty"`
	URL          string `json:"url,omitempty"`
	Author       string `json:"author,omitempty"`
	Head         string `json:"head" doc:"The commit that is proposed."`
	Base         string `json:"base,omitempty" doc:"The commit of the base branch that it was merged with."`
	// Commit describes Head.
	Commit run.Commit `json:"commit,omitzero"`
}

// Affected returns the items of the workspaces that the change affects, or may still turn out to.
func (p *Preview) Affected() []*Item {
	return slices.DeleteFunc(slices.Clone(p.Items), func(it *Item) bool { return it.Unaffected })
}

// Item returns the item of the workspace with the proposed name, or nil.
func (p *Preview) Item(name string) *Item {
	i, found := slices.BinarySearchFunc(p.Items, name, func(it *Item, name string) int {
		return strings.Compare(it.Name, name)
	})
	if !found {
		return nil
	}
	return p.Items[i]
}

// Failed reports whether the preview has errored, or a plan or a mandatory policy has failed.
func (p *Preview) Failed() bool {
	return p.State == Errored || slices.ContainsFunc(p.Items, func(it *Item) bool { return it.Result == Failed })
}

// End gives the preview its last state. A workspace that has no result by then is deferred.
func (p *Preview) End(state State, message string, now time.Time) {
	p.State = state
	p.Message = message
	p.EndedAt = now.UTC()
	for _, it := range p.Items {
		if it.Result == Pending {
			it.Conclude(Deferred, "The preview ended before this workspace was planned.")
		}
	}
}

// Due returns when the preview runs out of time or, once it has ended, when it is to be deleted.
func (p *Preview) Due() time.Time {
	if p.State.Ended() {
		return p.EndedAt.Add(KeptFor)
	}
	return p.CreatedAt.Add(TimeLimit)
}

// Keep adds to the code that must be kept for as long as the preview is.
func (p *Preview) Keep(archives ...string) {
	for _, name := range archives {
		if name != "" && !slices.Contains(p.Archives, name) {
			p.Archives = append(p.Archives, name)
		}
	}
}
