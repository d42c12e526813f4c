package preview

import (
	"fmt"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/server/documents"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/repositories"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// applyMerge takes the rights of the pull request's Repository, and applies the documents that it would follow.
func (r *rehearsal) applyMerge(orgName string) (err error) {
	m := r.merge
	r.repo, err = r.tx.DocumentByID(m.PullRequest.RepositoryID)
	if err != nil {
		return fmt.Errorf("read the Repository: %w", err)
	}
	// A checkout is planned with the rights of whoever has sent it.
	if r.preview.PullRequest != nil {
		r.caller, err = repositories.CallerFor(r.tx, r.repo)
		if err != nil {
			return err
		}
	}
	follows, err := r.documentsFollowBase()
	if err != nil || !follows {
		return err
	}
	files, err := trees.Open(r.tx, r.repo.OrgID, m.Archive)
	if err != nil {
		return fmt.Errorf("open the merged tree: %w", err)
	}
	docs, err := repositories.ReadDocuments(r.repo, files, m.BaseRef)
	if err != nil {
		return err
	}
	if err := replaceRefs(&docs.Request.Documents, r.ref); err != nil {
		return err
	}
	followed := workspace.Followed{Revision: m.Revision, Ref: m.BaseRef, Commit: m.PullRequest.Commit}
	commit := repositories.CommitOf(r.tx, r.repo, m.Archive, followed)
	r.warnings = docs.Warnings
	r.warnOfRemoteCode(docs.Request.Documents)
	r.applied, err = documents.Rehearse(r.env, r.tx, r.caller, orgName, &commit, docs.Request)
	return docs.Locate(err)
}

// documentsFollowBase reports whether the Repository applies the documents of the pull request's base branch.
func (r *rehearsal) documentsFollowBase() (bool, error) {
	spec := r.repo.Spec.Repository
	if !spec.Follows() {
		return false, nil
	}
	if spec.Branch != "" {
		return r.isBase(spec.Branch), nil
	}
	// Only a fetch tells which branch is the default.
	branch, err := usecase.Optional(r.tx.FollowedSource(r.repo.ID))
	if err != nil {
		return false, fmt.Errorf("read the followed branch: %w", err)
	}
	return branch == nil || branch.Ref == "" || r.isBase(branch.Ref), nil
}

func (r *rehearsal) isBase(ref string) bool {
	return ref == r.merge.BaseRef || ref == strings.TrimPrefix(r.merge.BaseRef, "refs/heads/")
}

// followsBase reports whether a merge would become the source's next copy.
func (r *rehearsal) followsBase(src *store.Source) bool {
	if r.merge == nil || !r.repo.Spec.Repository.Holds(src.Address) {
		return false
	}
	// A source of the first release has not recorded its branch.
	return r.isBase(src.Ref) || src.Ref == "" && r.isBase(src.Address.Ref)
}

func (r *rehearsal) useMerge(in *run.Inputs) {
	in.Archive = r.merge.Archive
	in.Revision = r.merge.Revision
	in.Commit = r.merge.PullRequest.Commit
	in.Context = run.AtCommit(r.merge.Revision, r.merge.BaseRef)
}

// suspectFollowers finds the workspaces that fetch the base branch themselves, and that may read a changed file.
func (r *rehearsal) suspectFollowers() error {
	ids, err := r.tx.SourcesIn(r.repo.OrgID, source.Repository(r.repo.Spec.Repository.Address().URL))
	if err != nil {
		return fmt.Errorf("list the repository's sources: %w", err)
	}
	for _, id := range ids {
		src, err := r.tx.Source(id)
		if err != nil {
			return fmt.Errorf("read the source: %w", err)
		}
		if !r.followsBase(src) {
			continue
		}
		users, err := r.linked(store.Link{Kind: store.ToSource, Name: id})
		if err != nil {
			return err
		}
		for _, ws := range users {
			if err := r.suspectFollower(ws, src); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rehearsal) suspectFollower(ws *workspace.Workspace, src *store.Source) error {
	concerned, err := lifecycle.ConcernedBy(r.env, r.tx, ws, src.Archive, r.merge.Archive)
	// What a stale workspace is known to read may be that of older code.
	if err == nil && (concerned || ws.Stale) {
		_, err = r.suspect(ws)
	}
	return err
}
