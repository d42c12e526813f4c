package vcs

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/repository"
	"furrow/internal/core/source"
	"furrow/internal/forge"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// connection is a Repository that has pull requests, as a turn has read it.
type connection struct {
	doc     *store.Document
	orgName string
	secret  *store.Document
	// pausedUntil is the end of the forge's rate limit.
	pausedUntil time.Time
}

// readConnection returns nil if the Repository is gone, or has no forge or no Secret.
func readConnection(tx *store.Tx, repositoryID string) (*connection, error) {
	doc, err := usecase.Optional(tx.DocumentByID(repositoryID))
	if err != nil {
		return nil, fmt.Errorf("read the Repository: %w", err)
	}
	if doc == nil || doc.Deleting || !doc.Spec.Repository.HasPullRequests() {
		return nil, nil
	}
	org, err := tx.Organization(doc.OrgID)
	if err != nil {
		return nil, fmt.Errorf("read the organization: %w", err)
	}
	c := &connection{doc: doc, orgName: org.Name}
	c.secret, err = usecase.Optional(tx.Document(doc.OrgID, protocol.KindSecret, c.spec().Secret))
	if err != nil {
		return nil, fmt.Errorf("read the Repository's Secret: %w", err)
	}
	c.pausedUntil, err = tx.ForgePausedUntil(doc.ID)
	if err != nil {
		return nil, fmt.Errorf("read the rate limit: %w", err)
	}
	return c, nil
}

func (c *connection) spec() repository.Spec { return *c.doc.Spec.Repository }

// statusName is what branch protection requires. Two Repositories of one repository each have their own.
func (c *connection) statusName() string { return "furrow/" + c.orgName + "/" + c.doc.Name }

// marker is the first line of the comment.
func (c *connection) marker() string { return "<!-- " + c.statusName() + " -->" }

// Unseen returns a pull request of which only the number is known. Its ID covers the URL, so that a Repository that is
// pointed elsewhere starts afresh.
func Unseen(doc *store.Document, number int) *pullrequest.PullRequest {
	remote := source.Repository(doc.Spec.Repository.Address().URL)
	return &pullrequest.PullRequest{
		ID:    "pull-" + ident.Hash(doc.ID + " " + remote + " " + strconv.Itoa(number))[:20],
		OrgID: doc.OrgID, RepositoryID: doc.ID, Number: number, Phase: pullrequest.Fetching,
	}
}

// owns reports whether the pull request is one of the repository that c connects to. c may be nil.
func (c *connection) owns(p *pullrequest.PullRequest) bool {
	return c != nil && Unseen(c.doc, p.Number).ID == p.ID
}

// clients keeps each Repository's client between turns, since a client remembers its account and its App's token.
type clients struct {
	mu           sync.Mutex
	byRepository map[string]client
}

type client struct {
	forge.Forge
	// madeFrom stands for the spec and the Secret.
	madeFrom string
}

func (s *Service) clientOf(c *connection) (forge.Forge, error) {
	if c.secret == nil {
		return nil, fault.New(fault.Invalid, "Secret %s does not exist; apply it", c.spec().Secret)
	}
	settings, err := json.Marshal([]store.Spec{c.doc.Spec, c.secret.Spec})
	if err != nil {
		return nil, fmt.Errorf("encode the client's settings: %w", err)
	}
	madeFrom := s.Store.Fingerprint("forge", settings)
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	if kept := s.clients.byRepository[c.doc.ID]; kept.madeFrom == madeFrom {
		return kept.Forge, nil
	}
	made, err := s.Connect(c.spec(), c.secret.Spec.Secret.Data, s.Now)
	if err != nil {
		return nil, err
	}
	if s.clients.byRepository == nil {
		s.clients.byRepository = map[string]client{}
	}
	s.clients.byRepository[c.doc.ID] = client{made, madeFrom}
	return made, nil
}

func factsOf(pull forge.PullRequest) pullrequest.Facts {
	return pullrequest.Facts{
		State: pullrequest.State(pull.State), Title: pull.Title, URL: pull.URL, Author: pullrequest.User(pull.Author),
		Head: pull.Head, HeadRef: pull.HeadRef, HeadBranch: pull.HeadBranch, HeadRepository: pull.HeadRepository,
		BaseBranch: pull.BaseBranch, Fork: pull.Fork, MergeCommit: pull.MergeCommit, UpdatedAt: pull.UpdatedAt.UTC(),
	}
}

// atForge is the reverse of factsOf.
func atForge(p *pullrequest.PullRequest) forge.PullRequest {
	return forge.PullRequest{
		Number: p.Number, State: forge.State(p.State), Title: p.Title, URL: p.URL, Author: forge.User(p.Author),
		Head: p.Head, HeadRef: p.HeadRef, HeadBranch: p.HeadBranch, HeadRepository: p.HeadRepository,
		BaseBranch: p.BaseBranch, Fork: p.Fork, MergeCommit: p.MergeCommit, UpdatedAt: p.UpdatedAt,
	}
}

// digest stands for a value that has been, or is to be, shown at the forge.
func digest[T any](value T) string {
	encoded, _ := json.Marshal(value) // Only plain data is passed.
	return ident.Hash(string(encoded))[:24]
}
