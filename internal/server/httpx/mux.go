package httpx

import (
	"net/http"
	"slices"
	"strings"
)

// Mux is an http.ServeMux that can list its routes, so that none escapes the test of who may use it.
type Mux struct {
	mux    *http.ServeMux
	prefix string
	routes *[]string
}

// NewMux returns a Mux with no routes.
func NewMux() *Mux { return &Mux{mux: http.NewServeMux(), routes: new([]string)} }

// Inner returns a Mux for m to pass requests on to, once prefix is stripped from them. m lists its routes too.
func (m *Mux) Inner(prefix string) *Mux {
	return &Mux{mux: http.NewServeMux(), prefix: m.prefix + prefix, routes: m.routes}
}

// Handle adds a route.
func (m *Mux) Handle(pattern string, handler http.Handler) {
	m.mux.Handle(pattern, handler)
	method, path, _ := strings.Cut(pattern, "/")
	*m.routes = append(*m.routes, method+m.prefix+"/"+path)
}

// HandleFunc adds a route.
func (m *Mux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.Handle(pattern, http.HandlerFunc(handler))
}

func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.mux.ServeHTTP(w, r) }

// Routes lists the whole patterns of all routes, in order.
func (m *Mux) Routes() []string { return slices.Compact(slices.Sorted(slices.Values(*m.routes))) }
