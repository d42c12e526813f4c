// Package pullrequest holds what Furrow knows of a pull request, from its first head until its merge is applied.
// The JSON names of its types are stored.
package pullrequest

import (
	"cmp"
	"time"

	"furrow/internal/core/readset"
	"furrow/internal/core/run"
)

// State is the forge's word for a pull request. It is empty until the forge has been asked.
type State string

// The states. Closed means closed without a merge.
const (
	Open   State = "open"
	Merged State = "merged"
	Closed State = "closed"
)

// Phase is what Furrow is doing about a pull request.
type Phase string

// The phases.
const (
	// Fetching waits for the forge, for the base branch, or for a worker to make the merge.
	Fetching Phase = "fetching"
	// NotAllowed waits for a person with write access to allow the head.
	NotAllowed Phase = "notAllowed"
	// OtherBase is for a pull request into a branch that is not the Repository's.
	OtherBase Phase = "otherBase"
	Planning  Phase = "planning"
	Passed    Phase = "passed"
	Failed    Phase = "failed"
	// Applying follows the runs that the merge has led to.
	Applying Phase = "applying"
	// Done is for a pull request that is closed, or whose merge needs no more following.
	Done Phase = "done"
)

// PullRequest is one pull request of a Repository. Its title and author are other people's text.
type PullRequest struct {
	ID           string `json:"id"`
	OrgID        string `json:"orgID"`
	RepositoryID string `json:"repositoryID"`
	Number       int    `json:"number"`
	Phase        Phase  `json:"phase"`

	Facts
	// LookedAt is when the forge last gave the Facts, and OpenAt when they last said that it was open.
	LookedAt time.Time `json:"lookedAt,omitzero"`
	OpenAt   time.Time `json:"openAt,omitzero"`
	// Answered is the number of the last request for a look that has had one.
	Answered int64 `json:"answered,omitempty"`
	// LookAgain asks the next poll for another look, since UpdatedAt may not tell two edits in one second apart.
	LookAgain bool `json:"lookAgain,omitempty"`

	// Allowed is the head that may be planned.
	Allowed Allowance `json:"allowed,omitzero"`
	// LastCommand is the ID of the newest comment with PlanCommand that has been read, so that each counts once.
	LastCommand int64 `json:"lastCommand,omitempty"`
	// PlanAgain says that someone who can push has given that command since the last attempt began.
	PlanAgain bool `json:"planAgain,omitempty"`
	// BranchID is the source of the Repository's branch.
	BranchID string `json:"branchID,omitempty"`
	// Attempt is the preview that is under way, and Last is the last one that came to a result.
	// Last may be of an earlier head; see Previewed.
	Attempt *Attempt `json:"attempt,omitempty"`
	Last    *Attempt `json:"last,omitempty"`
	// Delay is why the base or the merge cannot be fetched for now.
	Delay string `json:"delay,omitempty"`
	// FoundIn is the first commit with its merge that Furrow fetched, if that is how Furrow came to know of it.
	FoundIn string `json:"foundIn,omitempty"`
	// Landing is set once it has been merged.
	Landing *Landing `json:"landing,omitempty"`

	Posted  Posted  `json:"posted,omitzero"`
	Trouble Trouble `json:"trouble,omitzero"`
}

// Facts are what the forge says of a pull request.
type Facts struct {
	State      State  `json:"state,omitempty"`
	Title      string `json:"title,omitempty"`
	URL        string `json:"url,omitempty"`
	Author     User   `json:"author,omitzero"`
	Head       string `json:"head,omitempty"`
	HeadRef    string `json:"headRef,omitempty"`
	HeadBranch string `json:"headBranch,omitempty"`
	// HeadRepository is the forge's name or number for the repository of HeadBranch.
	HeadRepository string `json:"headRepository,omitempty"`
	BaseBranch     string `json:"baseBranch,omitempty"`
	Fork           bool   `json:"fork,omitempty"`
	// MergeCommit is where a merge of any kind left the base branch. After a rebase, that is the last new commit.
	MergeCommit string `json:"mergeCommit,omitempty"`
	// UpdatedAt is by the forge's clock, in UTC.
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// User is an account at the forge.
type User struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

// Allowance lets one exact commit be planned.
type Allowance struct {
	Head string `json:"head"`
	// By names the person who has allowed it. It is empty if the author can push, and so needs nobody.
	By string `json:"by,omitempty"`
}

// Attempt is one preview of a head, from the fetch of its merge to its result.
type Attempt struct {
	Head string `json:"head"`
	// AskedAt is when it began. The base branch is fetched after that.
	AskedAt time.Time `json:"askedAt"`
	// Base is the commit of the base branch that Head is merged into, and BaseArchive is its tree.
	Base        string `json:"base,omitempty"`
	BaseArchive string `json:"baseArchive,omitempty"`
	// SourceID is the source that fetches the merge, until Archive is known.
	SourceID string `json:"sourceID,omitempty"`
	// Revision and Archive are the merge's commit and tree. Commit describes Head.
	Revision string     `json:"revision,omitempty"`
	Archive  string     `json:"archive,omitempty"`
	Commit   run.Commit `json:"commit,omitzero"`
	// PreviewID is chosen before the preview is made. It is empty if Problem kept one from being made.
	PreviewID string `json:"previewID,omitempty"`
	// Problem is a conflict, or what is wrong with the documents, with the files' names.
	Problem string `json:"problem,omitempty"`
	// Failed says that there is a Problem, or that the preview has failed.
	Failed bool `json:"failed,omitempty"`
	// Workspaces are the names of the affected workspaces that the Repository may read.
	Workspaces []string `json:"workspaces,omitempty"`
	// Watched names all the workspaces that the preview has looked at, and Reads is what their plans have read.
	Watched []string    `json:"watched,omitempty"`
	Reads   readset.Set `json:"reads,omitzero"`
	// Marks stand for the workspaces that bear on the result, by name, as they were when the preview began.
	Marks map[string]string `json:"marks,omitempty"`
	// Documents stands for the branch's documents, if the pull request edits one that new workspaces may come to use.
	Documents string `json:"documents,omitempty"`
	// Shared stands for the Profiles and Secrets that the proposed specs use, as they were when the preview began.
	// Marks cannot cover those that only the pull request gives to a workspace.
	Shared map[string]string `json:"shared,omitempty"`
	// ReportedAt is when the forge recorded the result as the head's status, by the forge's clock.
	// It is zero until then.
	ReportedAt time.Time `json:"reportedAt,omitzero"`
}

// Landing is what has come of a merge.
type Landing struct {
	// NoticedAt is when Furrow heard of the merge, and At when its own copy of the branch came to hold it.
	NoticedAt time.Time `json:"noticedAt"`
	At        time.Time `json:"at,omitzero"`
	// Within says, of each commit that the forge has been asked about, whether the merge is in its history.
	Within map[string]bool `json:"within,omitempty"`
	// Unmoved are the IDs of the workspaces that have needed no run, so that no later one is put down to this merge.
	Unmoved []string `json:"unmoved,omitempty"`
}

// Posted stands for what the forge is known to show. A field is emptied before a write, whose answer may be lost.
type Posted struct {
	Status  string `json:"status,omitempty"`
	Comment string `json:"comment,omitempty"`
	// StatusHead is the last head for which a status may have been set.
	StatusHead string `json:"statusHead,omitempty"`
	// HasComment says that a comment has been called for. It is kept up from then on, whatever is affected.
	HasComment bool `json:"hasComment,omitempty"`
	// Overlaps stands for the comment's warning about other pull requests.
	Overlaps string `json:"overlaps,omitempty"`
}

// Trouble is the failure of the last try, if it failed.
type Trouble struct {
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	// Count is how many tries in a row have failed.
	Count int `json:"count"`
}

// Previewed returns the last result for the present head, or nil. After a merge, real plans are compared with it.
func (p *PullRequest) Previewed() *Attempt {
	if p.Last == nil || p.Last.Head != p.Head {
		return nil
	}
	return p.Last
}

// Observe takes in what the forge has just said.
func (p *PullRequest) Observe(facts Facts, allowed Allowance, now time.Time) {
	p.Allowed = allowed
	expectsCommand := allowed.Head != facts.Head || p.Phase == Failed
	p.LookAgain = facts.State == Open && expectsCommand && !facts.UpdatedAt.Equal(p.UpdatedAt)
	if facts.BaseBranch != p.BaseBranch {
		// A result says nothing of a merge into another branch.
		p.Last = nil
	}
	if facts.State == Open && p.Attempt == nil && (facts.Head != p.Head || p.Phase == Done) {
		p.Phase = Fetching
	}
	p.Facts = facts
	p.LookedAt = now.UTC()
	if facts.State == Open {
		p.OpenAt = p.LookedAt
	}
}

// Conclude makes the attempt the last result.
func (p *PullRequest) Conclude(failed bool) {
	p.Attempt.Failed = failed
	p.Last = p.Attempt
	p.Attempt = nil
	p.Phase = Passed
	if failed {
		p.Phase = Failed
	}
	// The base may have moved meanwhile, and to compare it is part of looking at the overlaps.
	p.Posted.Overlaps = ""
}

// AtRest reports whether it is open, and has a result for its head.
func (p *PullRequest) AtRest() bool {
	return p.State == Open && (p.Phase == Passed || p.Phase == Failed) && p.Previewed() != nil
}

// Touches returns the workspaces that it was last found to affect, while it is open.
func (p *PullRequest) Touches() []string {
	if p.State != Open || p.Last == nil {
		return nil
	}
	return p.Last.Workspaces
}

// MayPlan reports whether the present head may be planned.
func (p *PullRequest) MayPlan() bool { return p.Head != "" && p.Allowed.Head == p.Head }

// SourceID returns the source of the merge that is being fetched, or "".
func (p *PullRequest) SourceID() string {
	if p.Attempt == nil {
		return ""
	}
	return p.Attempt.SourceID
}

// Archives returns the trees that must be kept while it is open.
func (p *PullRequest) Archives() (names []string) {
	for _, attempt := range []*Attempt{p.Attempt, p.Last} {
		if attempt != nil {
			names = append(names, attempt.BaseArchive, attempt.Archive)
		}
	}
	return names
}

// Watch is how far the polling of a Repository's forge has come.
type Watch struct {
	// ListedAt is when the open pull requests were last asked for.
	ListedAt time.Time `json:"listedAt,omitzero"`
	// Answered is the number of the last request for a listing that has had one.
	Answered int64 `json:"answered,omitempty"`
	// Revision is the last commit of the branch about which the forge has been asked.
	Revision string `json:"revision,omitempty"`
	// SeenAt is when Furrow first saw that commit.
	SeenAt  time.Time `json:"seenAt,omitzero"`
	Trouble Trouble   `json:"trouble,omitzero"`
}

// Summary is what a Repository's status shows of a pull request.
type Summary struct {
	Number    int    `json:"number"`
	Title     string `json:"title"`
	URL       string `json:"url"`
	Author    string `json:"author"`
	Head      string `json:"head" doc:"Its newest commit."`
	Phase     Phase  `json:"phase" enum:"fetching,notAllowed,otherBase,planning,passed,failed,applying,done"`
	PreviewID string `json:"previewID,omitempty"`
	Error     string `json:"error,omitempty" doc:"Why Furrow cannot go on with it, or cannot write to the forge."`
}

// Summary describes the pull request.
func (p *PullRequest) Summary() Summary {
	s := Summary{
		Number: p.Number, Title: p.Title, URL: p.URL, Author: p.Author.Login, Head: p.Head, Phase: p.Phase,
		Error: cmp.Or(p.Trouble.Message, p.Delay),
	}
	switch {
	case p.Phase == Planning:
		s.PreviewID = p.Attempt.PreviewID
	case p.Attempt == nil && p.Previewed() != nil:
		s.PreviewID = p.Last.PreviewID
	}
	return s
}
