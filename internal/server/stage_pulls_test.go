package server

import (
	"strings"

	"furrow/internal/core/pullrequest"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/vcs"
)

// addPullRequest gives the Repository thing the open pull request 7, as if its forge had told of it.
func (s *stage) addPullRequest() {
	s.values["HEAD"] = strings.Repeat("a1", 20)
	must(s.t, s.services.Store.Update(s.t.Context(), func(tx *store.Tx) error {
		org, err := tx.OrganizationByName("acme")
		must(s.t, err)
		repo, err := tx.Document(org.ID, protocol.KindRepository, "thing")
		must(s.t, err)
		p := vcs.Unseen(repo, 7)
		p.Facts = pullrequest.Facts{State: pullrequest.Open, Head: s.values["HEAD"]}
		return tx.AskAboutPullRequest(p)
	}))
}
