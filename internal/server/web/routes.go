package web

import (
	"net/http"
	"strconv"

	"github.com/a-h/templ"

	"furrow/internal/core/fault"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
)

// appRoutes adds the pages about workspaces. A run's address is the one that the stock CLI prints.
func (ui *UI) appRoutes(mux *httpx.Mux) {
	const ws, previews = "/app/{org}/{workspace}", "/app/{org}/-/previews"
	post := func(do func(*http.Request) (outcome, error)) http.Handler { return ui.private(ui.action(do)) }
	for pattern, handler := range map[string]http.Handler{
		"GET /{$}":                                ui.private(http.HandlerFunc(ui.home)),
		"GET /app/{org}":                          ui.live(ui.fleet),
		"GET /app/{org}/-/graph":                  ui.live(ui.graph),
		"GET " + previews:                         ui.live(ui.previews),
		"GET " + previews + "/{preview}":          ui.live(ui.preview),
		"POST " + previews + "/{preview}/cancel":  post(ui.cancelPreview),
		"POST /app/{org}/-/delete-stack":          post(ui.deleteStack),
		"POST /app/{org}/-/cancel-stack-delete":   post(ui.cancelStackDelete),
		"GET " + ws:                               ui.live(ui.workspace(tabOverview, ui.overview)),
		"GET " + ws + "/runs":                     ui.live(ui.workspace(tabRuns, ui.runs)),
		"GET " + ws + "/resources":                ui.live(ui.workspace(tabResources, ui.resources)),
		"GET " + ws + "/variables":                ui.live(ui.workspace(tabVariables, ui.variables)),
		"GET " + ws + "/states":                   ui.live(ui.workspace(tabStates, ui.states)),
		"GET " + ws + "/states/{version}":         ui.private(ui.page(ui.workspace(tabStates, ui.stateDiff))),
		"GET " + ws + "/states/{version}/file":    ui.download(ui.stateFile),
		"GET " + ws + "/output":                   ui.folded(ui.output),
		"GET " + ws + "/runs/{run}":               ui.live(ui.run),
		"GET " + ws + "/search/{run}":             ui.live(ui.run),
		"GET " + ws + "/runs/{run}/change":        ui.folded(ui.change),
		"GET " + ws + "/runs/{run}/plan":          ui.download(ui.planFile),
		"GET " + ws + "/runs/{run}/logs/{phase}":  ui.private(ui.page(ui.earlierLog)),
		"GET " + ws + "/runs/{run}/text/{phase}":  ui.download(ui.logFile),
		"POST " + ws + "/runs/{run}/{action}":     post(ui.actOnRun),
		"POST " + ws + "/actions/{action}":        post(ui.actOnWorkspace),
		"POST " + ws + "/variables":               post(ui.saveVariable),
		"POST " + ws + "/variables/{id}/delete":   post(ui.deleteVariable),
		"POST " + ws + "/states/{version}/revert": post(ui.rollBack),
	} {
		mux.Handle(pattern, handler)
	}
}

// download serves a file. The function write must check the caller's right before it writes anything.
func (ui *UI) download(write func(http.ResponseWriter, *http.Request) error) http.Handler {
	return ui.private(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := write(w, r); err != nil {
			ui.refuse(w, r, err)
		}
	}))
}

// attach makes the answer a file to save, which no browser will run or keep.
func attach(w http.ResponseWriter, name string) {
	h := w.Header()
	h.Set("Content-Type", "text/plain; charset=utf-8")
	h.Set("Content-Disposition", "attachment; filename="+strconv.QuoteToASCII(name))
	h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	h.Set("Cache-Control", "no-store")
}

// place is a workspace, as addresses name it.
type place struct{ Org, Workspace string }

func placeOf(r *http.Request) place { return place{r.PathValue("org"), r.PathValue("workspace")} }

func (p place) ref() authz.Ref { return authz.Ref{Org: p.Org, Name: p.Workspace} }

// url returns the address of the workspace, or of something beneath it.
func (p place) url(beneath ...string) string {
	return pathOf("app", p.Org, p.Workspace) + pathOf(beneath...)
}

// beside returns another workspace of the organization.
func (p place) beside(name string) place { return place{p.Org, name} }

// window is one page of a list.
type window struct {
	address      string
	number, size int
}

// maxPage keeps an offset far from overflowing.
const maxPage = 1_000_000

func windowOf(r *http.Request, size int) (window, error) {
	w := window{address: r.URL.RequestURI(), number: 1, size: size}
	if text := r.URL.Query().Get("page"); text != "" {
		var err error
		w.number, err = strconv.Atoi(text)
		if err != nil || w.number < 1 || w.number > maxPage {
			return w, fault.New(fault.Invalid, "the page %q is not a number from 1 to %d", text, maxPage)
		}
	}
	return w, nil
}

func (w window) offset() int { return (w.number - 1) * w.size }

// cut returns the window's part of a whole list.
func cut[T any](w window, all []T) []T {
	return all[min(w.offset(), len(all)):min(w.offset()+w.size, len(all))]
}

// pager returns the links around the window, in a list of total items.
func (w window) pager(total int) templ.Component {
	var previous, next string
	if last := (total + w.size - 1) / w.size; w.number > 1 {
		previous = withQuery(w.address, "page", strconv.Itoa(max(min(w.number-1, last), 1)))
	}
	if w.offset()+w.size < total {
		next = withQuery(w.address, "page", strconv.Itoa(w.number+1))
	}
	return pager(
		number(min(w.offset()+1, total))+"–"+number(min(w.offset()+w.size, total))+" of "+number(total), previous,
		next,
	)
}
