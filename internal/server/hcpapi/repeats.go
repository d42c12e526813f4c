package hcpapi

import (
	"errors"
	"net/http"
	"path"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/server/httpx"
	"furrow/internal/server/usecase"
)

// nameless are the collections whose members have no unique name, so a repeated request would make a second member.
var nameless = []string{"runs", "queries", "test-runs", "comments", "authentication-tokens"}

// atMostOnce answers with a refusal if a creation may or may not have been committed. The stock CLIs and go-tfe
// repeat a request that gets a 5xx, and would queue the same run twice.
func atMostOnce(next httpx.Handler) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := next(w, r)
		creates := r.Method == http.MethodPost && slices.Contains(nameless, path.Base(r.URL.Path))
		if creates && errors.Is(err, usecase.ErrCommitUnknown) {
			return fault.New(fault.Conflict, httpx.CommitUnknown)
		}
		return err
	}
}
