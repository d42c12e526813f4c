package vcs

import (
	"context"

	"furrow/internal/forge"
	"furrow/internal/server/repositories"
	"furrow/internal/server/store"
)

// Happened asks for a look at the pull request of which a Repository's host has told.
func (s *Service) Happened(ctx context.Context, from repositories.Sender, event forge.Event) error {
	doc := from.Repository()
	if !doc.Spec.Repository.HasPullRequests() {
		return nil
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error { return tx.AskAboutPullRequest(Unseen(doc, event.Number)) })
}
