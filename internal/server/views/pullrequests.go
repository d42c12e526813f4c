package views

import (
	"fmt"

	"furrow/internal/core/pullrequest"
	"furrow/internal/core/repository"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// RepositoryStatus describes how far a Repository has followed its branch and its pull requests.
func RepositoryStatus(tx *store.Tx, doc *store.Document) (repository.Status, error) {
	status := doc.Progress.Status(*doc.Spec.Repository)
	if !doc.Spec.Repository.HasPullRequests() {
		return status, nil
	}
	watch, err := usecase.Optional(tx.ForgeWatch(doc.ID))
	if err != nil {
		return status, fmt.Errorf("read the polling of the forge: %w", err)
	}
	status.ForgeError = watch.Trouble.Message
	active, err := tx.ActivePullRequests(doc.ID)
	if err != nil {
		return status, fmt.Errorf("list the pull requests: %w", err)
	}
	for _, p := range active {
		if status.ForgeError == "" && p.Trouble.Message != "" {
			status.ForgeError = fmt.Sprintf("pull request %d: %s", p.Number, p.Trouble.Message)
		}
		if p.State == pullrequest.Open || p.State == pullrequest.Merged {
			status.PullRequests = append(status.PullRequests, p.Summary())
		}
	}
	return status, nil
}
