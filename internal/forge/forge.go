// Package forge is what Furrow asks of a git host about one repository's pull requests. The packages beneath it
// answer for GitHub, GitLab and Gitea. GitLab's merge requests are called pull requests here.
package forge

import (
	"context"
	"time"
)

// A Forge is one repository at a git host. Every list is whole, however many pages it takes.
//
// No call sleeps or tries again. A write that returns an error may still have happened, so read before writing again.
// What the host answers becomes an *Error; see errors.go.
type Forge interface {
	// OpenPullRequests lists the open pull requests, by rising number. One that closes meanwhile can push another off
	// its page, so ask PullRequest before taking a missing one for closed.
	OpenPullRequests(ctx context.Context) ([]PullRequest, error)
	PullRequest(ctx context.Context, number int) (PullRequest, error)
	// MergedSince lists, by rising number, the merged pull requests whose UpdatedAt is not before since. Those include
	// all that have been merged since then.
	MergedSince(ctx context.Context, since time.Time) ([]PullRequest, error)
	// Contains reports whether ancestor is commit, or is in its history. A commit that the host lacks may be an error.
	Contains(ctx context.Context, commit, ancestor string) (bool, error)

	// Reviews returns each person's last verdict, oldest first. Reviews that only comment are left out.
	Reviews(ctx context.Context, pull PullRequest) ([]Review, error)
	// Pushers returns everyone who may have put a commit into the pull request, its author included. The error is
	// ErrCannotTell if the host's records do not account for pull.Head.
	Pushers(ctx context.Context, pull PullRequest) ([]User, error)
	// CanWrite reports whether the user may push to the repository now. Where the host does not say, they may not.
	CanWrite(ctx context.Context, user User) (bool, error)

	// Comments lists the comments of the pull request's conversation, oldest first.
	Comments(ctx context.Context, number int) ([]Comment, error)
	CreateComment(ctx context.Context, number int, body string) (Comment, error)
	EditComment(ctx context.Context, number int, id int64, body string) error
	// CommentLimit is the size in bytes up to which the host takes any comment.
	CommentLimit() int

	// Status returns the newest status of that name on pull.Head, or the zero Status if there is none.
	Status(ctx context.Context, pull PullRequest, name string) (Status, error)
	// SetStatus sets a status on pull.Head.
	SetStatus(ctx context.Context, pull PullRequest, status Status) error
}

// A User is an account at the host. Compare users by ID, since a login can change hands.
type User struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

// State is how far a pull request has come.
type State string

// The states.
const (
	Open   State = "open"
	Merged State = "merged"
	// Closed means closed without a merge.
	Closed State = "closed"
)

// A PullRequest is a pull request as the host shows it now.
type PullRequest struct {
	Number int
	Title  string
	// URL is the pull request's page.
	URL    string
	Author User
	State  State
	Draft  bool

	// Head is the newest commit. HeadRef fetches it from the repository itself, even for a fork.
	Head       string
	HeadRef    string
	HeadBranch string
	BaseBranch string
	// Fork is set unless the head is known to be a branch of the repository itself.
	Fork bool
	// HeadRepository is the host's name or number for the repository of HeadBranch. It is empty if that is gone.
	HeadRepository string

	// MergeCommit is the commit at which the merge left the base branch. It is empty until State is Merged.
	MergeCommit string
	// UpdatedAt does not move for everything: a dismissed review, for one, may leave it alone.
	UpdatedAt time.Time
}

// A Review is one person's verdict on a pull request.
type Review struct {
	Reviewer User
	// Approved is false for a request for changes.
	Approved  bool
	Dismissed bool
	// Commit is the head that was reviewed. It is empty if the host cannot tell.
	Commit string
	// At is by the host's clock, as Status.At is, and may be rounded down to a second.
	At time.Time
}

// Approves reports whether the review is a standing approval of exactly that commit.
func (r Review) Approves(commit string) bool {
	return r.Approved && !r.Dismissed && r.Commit != "" && r.Commit == commit
}

// A Comment is part of a pull request's conversation.
type Comment struct {
	ID     int64
	Author User
	// Own is set if the account that Furrow uses wrote the comment. Anyone can copy a marker, so look at both.
	Own bool
	// Body may lack the white space that it was written with at either end.
	Body      string
	CreatedAt time.Time
}

// StatusState is what a Status says of its commit.
type StatusState string

// The states.
const (
	Pending StatusState = "pending"
	Success StatusState = "success"
	Failure StatusState = "failure"
)

// A Status is a commit status, which branch protection can require by its name.
type Status struct {
	Name  string
	State StatusState
	// Description is cut to DescriptionLimit characters.
	Description string
	URL         string
	// At is when the host recorded the status, by its own clock. SetStatus ignores it.
	At time.Time
}

// An Event is what a webhook comes down to: something has happened to this pull request, so look at it.
type Event struct {
	Number int
}
