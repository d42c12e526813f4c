package preview

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/document"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/archives"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// mergeOfCheckout returns a caller's working tree as if it were merged into the branch that its Repository follows.
// It has no commit, and no pull request.
func mergeOfCheckout(tx *store.Tx, c access.Caller, orgID string, req protocol.PreviewRequest) (*Merge, error) {
	if len(req.All()) > 0 || req.Set != "" || req.TakeOver {
		return nil, fault.New(fault.Invalid, "a checkout has its own documents and set; leave out the others")
	}
	repo, err := repositoryToPlan(tx, c, orgID, req.Checkout.Repository)
	if err != nil {
		return nil, err
	}
	archive := req.Checkout.Archive
	allowed, err := archives.MayName(tx, c, &workspace.Workspace{OrgID: orgID}, archive)
	if err != nil {
		return nil, fmt.Errorf("check the checkout's archive: %w", err)
	}
	if !allowed || archive == "" {
		return nil, fault.New(fault.Invalid, "the server has no copy of this checkout that you may use; upload it first")
	}
	branch, err := usecase.Optional(tx.FollowedSource(repo.ID))
	if err != nil {
		return nil, fmt.Errorf("read the followed branch: %w", err)
	}
	if branch == nil || branch.Ref == "" {
		return nil, fault.New(fault.Conflict, "Repository %s has not fetched its branch; see `furrow get repository %[1]s`",
			repo.Name)
	}
	return &Merge{PullRequest: preview.PullRequest{RepositoryID: repo.ID}, BaseRef: branch.Ref, Archive: archive}, nil
}

// repositoryToPlan finds a Repository that follows documents. The workspaces that it declares get its credentials, so
// the caller must be able to plan in a project that has those already.
func repositoryToPlan(tx *store.Tx, c access.Caller, orgID, name string) (*store.Document, error) {
	repo, err := tx.Document(orgID, document.Repository, name)
	if err != nil {
		return nil, authz.NameNotFound(err, "repository %q", name)
	}
	may := func(right access.Right) bool {
		return slices.ContainsFunc(repo.Spec.ProjectIDs, func(id string) bool {
			return c.Can(right, access.Scope{Org: orgID, Project: id})
		})
	}
	switch {
	case !may(access.Read):
		return nil, authz.NameNotFound(access.ErrHidden, "repository %q", name)
	case !may(access.Plan):
		return nil, fault.New(fault.Forbidden, "to plan a checkout of Repository %s, %s needs plan access to its project; "+
			"an admin can give it with `furrow grant`", name, c.Name)
	case !repo.Spec.Repository.Follows():
		return nil, fault.New(fault.Invalid, "Repository %s follows no documents; send the documents themselves", name)
	}
	return repo, nil
}

// warnOfRemoteCode tells a caller which of the workspaces in their documents are not planned from their own disk.
func (r *rehearsal) warnOfRemoteCode(docs protocol.Documents) {
	var names []string
	advice := ""
	consider := func(name string, spec workspace.Spec) {
		if spec.Source == "" || spec.Upload != nil {
			return
		}
		names = append(names, name)
		if address, _ := source.Parse(spec.Source); address.Kind == source.Git && r.ref == "" {
			advice = "; to plan a branch, push it and add --ref BRANCH"
		}
	}
	for _, doc := range docs.Workspaces {
		consider(doc.Metadata.Name, doc.Spec)
	}
	for _, stack := range docs.Stacks {
		for _, child := range stack.Spec.Workspaces {
			consider(child.Name, child.Spec)
		}
	}
	if len(names) > 0 && r.preview.PullRequest == nil {
		const most = 5
		r.warnings = append(r.warnings, "the code of "+shortlist.Join(names, most)+
			" is fetched from a remote source, so local edits to it are not seen"+advice)
	}
}
