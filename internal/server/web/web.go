// Package web is the browser's face of the server. It renders pages on the server from the same
// use cases as the APIs, and every page and form works without script.
package web

import (
	"net/http"

	"furrow/internal/server/httpx"
	"furrow/internal/server/session"
)

// UI serves the pages.
type UI struct {
	service Services
	guard   *session.Guard
}

// Register adds the UI's routes to mux.
func Register(mux *httpx.Mux, service Services, guard *session.Guard) {
	ui := &UI{service: service, guard: guard}
	mux.HandleFunc("GET /assets/{version}/{name}", serveAsset)
	mux.Handle("/app/", ui.private(ui.page(notFound)))
	ui.appRoutes(mux)
	ui.signInRoutes(mux)
	ui.settingsRoutes(mux)
}

// private serves h to those who are signed in, and checks their forms.
func (ui *UI) private(h http.Handler) http.Handler { return ui.guard.Require(h, ui.refuse) }
