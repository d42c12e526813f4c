// Package web is the browser's face of the server. It renders pages on the server from the same
// use cases as the APIs, and every page and form works without script.
package web

//go:generate go tool templ generate -log-level error

import (
	"net/http"

	"furrow/internal/server/control"
)

// UI serves the pages.
type UI struct {
	service *control.Service
}

// Register adds the UI's routes to mux.
func Register(mux *http.ServeMux, service *control.Service) {
	ui := &UI{service: service}
	mux.HandleFunc("GET /assets/{version}/{name}", serveAsset)
	mux.Handle("/app/", ui.page(notFound))
}
