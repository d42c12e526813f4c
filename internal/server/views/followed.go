package views

import (
	"fmt"
	"slices"

	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// followers has the Repositories that have been read, by ID, which many workspaces share.
type followers map[string]*store.Document

// behind returns a sentence if the Repository that declares the workspace cannot apply its branch, and otherwise "".
// It leaves out the Repository's error, which may quote documents that the reader has no right to.
func (known followers) behind(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	if ws.Followed == nil {
		return "", nil
	}
	doc, read := known[ws.Followed.RepositoryID]
	if !read {
		var err error
		doc, err = usecase.Optional(tx.DocumentByID(ws.Followed.RepositoryID))
		if err != nil && !store.IsDamage(err) {
			return "", fmt.Errorf("read the Repository: %w", err)
		}
		known[ws.Followed.RepositoryID] = doc
	}
	if doc == nil || doc.Progress.Reason == "" || !slices.Contains(doc.Progress.Workspaces, ws.Name) {
		return "", nil
	}
	p, stuck := doc.Progress, "cannot follow its branch"
	if p.Reason == repository.ReasonBrokenCommit || p.Reason == repository.ReasonRefused {
		stuck = "has not applied commit " + p.Seen.Short()
	}
	return fmt.Sprintf("Repository %[1]s %[2]s, so this workspace stays at %[3]s. `furrow get repository %[1]s` says why.",
		doc.Name, stuck, p.Applied.Short()), nil
}
