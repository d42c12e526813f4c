package views

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/document"
	"furrow/internal/core/repository"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// RunLinks says where the change that a run plans has come from.
type RunLinks struct {
	// Revision is the run's own, but for the preview of a pull request: the forge has only the head of that merge.
	// CommitURL is its page, if the forge is known.
	Revision, CommitURL string
	// Changes are the preview that the run is part of, or the merged pull requests that it is the first to apply.
	Changes []ChangeLink
}

// ChangeLink names a pull request, its preview, or both.
type ChangeLink struct {
	Repository, URL, Author string
	// Number is 0 for a preview that has no pull request.
	Number    int
	PreviewID string
}

// RunLinks finds a run's commit, pull requests and previews.
func (s *Service) RunLinks(ctx context.Context, c access.Caller, id string) (RunLinks, error) {
	return ReadRun(ctx, s.Env, c, id, func(tx *store.Tx, r Run) (links RunLinks, err error) {
		repos, err := tx.Documents(r.Workspace.OrgID, document.Repository)
		if err != nil {
			return links, fmt.Errorf("list the Repositories: %w", err)
		}
		links.Revision = r.Revision
		host := hostOf(r.Workspace.Workspace, repos)
		if !r.OfPreview() {
			links.CommitURL = host.CommitURL(r.Revision)
			links.Changes, err = mergesOf(tx, r.ID, repos)
			return links, err
		}
		p, err := usecase.Optional(tx.Preview(r.PreviewID))
		if p == nil {
			return links, err
		}
		link := ChangeLink{PreviewID: p.ID}
		if pull := p.PullRequest; pull != nil {
			link = ChangeLink{pull.Repository, pull.URL, pull.Author, pull.Number, p.ID}
			// A dependent's code may be in another repository.
			plansMerge := r.Revision != "" && r.Commit.Time.Equal(pull.Commit.Time)
			if repo := withID(repos, pull.RepositoryID); repo != nil && plansMerge {
				links.Revision = pull.Head
				links.CommitURL = repo.Spec.Repository.CommitURL(pull.Head)
			}
		}
		links.Changes = []ChangeLink{link}
		return links, nil
	})
}

// hostOf returns the Repository that has a workspace's code, or else one that stands for its git source.
func hostOf(ws *workspace.Workspace, repos []*store.Document) repository.Spec {
	address, _ := source.Parse(ws.Spec.Source) // A workspace may have no source.
	for _, repo := range repos {
		follows := ws.Spec.RunsFollowedCommit() && ws.Followed != nil && ws.Followed.RepositoryID == repo.ID
		if spec := repo.Spec.Repository; follows || spec.Holds(address) {
			return *spec
		}
	}
	if address.Kind != source.Git {
		return repository.Spec{}
	}
	return repository.Spec{URL: address.URL}
}

func withID(repos []*store.Document, id string) *store.Document {
	for _, repo := range repos {
		if repo.ID == id {
			return repo
		}
	}
	return nil
}

func mergesOf(tx *store.Tx, runID string, repos []*store.Document) (links []ChangeLink, err error) {
	pulls, err := tx.PullRequestsOfRun(runID)
	if err != nil {
		return nil, fmt.Errorf("list the run's pull requests: %w", err)
	}
	for _, pull := range pulls {
		repo := withID(repos, pull.RepositoryID)
		if repo == nil || pull.State == "" {
			continue
		}
		link := ChangeLink{Repository: repo.Name, URL: pull.URL, Author: pull.Author.Login, Number: pull.Number}
		if previewed := pull.Previewed(); previewed != nil && previewed.PreviewID != "" {
			// A preview is deleted long before a run is.
			if _, err := tx.Preview(previewed.PreviewID); err == nil {
				link.PreviewID = previewed.PreviewID
			}
		}
		links = append(links, link)
	}
	return links, nil
}
