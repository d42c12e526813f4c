package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"furrow/internal/core/fault"
	"furrow/internal/server/session"
	"furrow/internal/server/views"
)

// The script asks for a page's own address with versionHeader. The answer is the page's main part and
// its new version, or no content if nothing that it shows has changed. An answer with no version is the last.
const (
	versionHeader = "Furrow-Version"
	// restHeader is how many milliseconds the script is to wait before it asks again.
	restHeader   = "Furrow-Rest"
	assetsHeader = "Furrow-Assets"
	// partHeader asks for a fold's contents without the page around them.
	partHeader = "Furrow-Part"

	shortestRest = 200 * time.Millisecond
	longestRest  = 5 * time.Second
	// restFactor keeps a page that changes all the time from costing more than a twentieth of a core.
	restFactor = 20
)

// loader reads what a page shows.
type loader func(*http.Request) (page, error)

// live serves a page that keeps itself current. What it watches is named by its address, and with no
// organization there it is a plain page.
//
// A version is a stamp, which is cheap to watch, and a digest of the HTML. The stamp only speeds updates up:
// the page is rendered at the end of every long poll, so a change that the stamp misses still shows, but later.
func (ui *UI) live(load loader) http.Handler {
	whole := ui.page(func(r *http.Request) (page, error) {
		p, err := ui.snapshot(r, load)
		if fault.Is(err, fault.Forbidden) {
			// Someone who may not watch the workspace may still read its outputs, on a plain page.
			return load(r)
		}
		return p, err
	})
	// The session may end during the wait, so it is checked again after it.
	update := ui.private(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { ui.update(w, r, load) }))
	return ui.private(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version := r.Header.Get(versionHeader)
		switch stamp, _, _ := strings.Cut(version, "."); {
		case subjectOf(r).Org == "":
			ui.page(load).ServeHTTP(w, r)
		case version == "":
			whole.ServeHTTP(w, r)
		default:
			_, _ = ui.stamp(r, stamp) // An error comes again in the update, which shows it.
			update.ServeHTTP(w, r)
		}
	}))
}

func subjectOf(r *http.Request) views.Subject {
	return views.Subject{
		Org:       cmp.Or(r.PathValue("org"), r.URL.Query().Get("org")),
		Workspace: r.PathValue("workspace"),
		RunID:     r.PathValue("run"),
		PreviewID: r.PathValue("preview"),
	}
}

func (ui *UI) stamp(r *http.Request, since string) (string, error) {
	return ui.service.Views.Stamp(r.Context(), session.Caller(r.Context()), subjectOf(r), since)
}

// snapshot loads a page, and renders its body to give it a version.
func (ui *UI) snapshot(r *http.Request, load loader) (p page, err error) {
	// The stamp comes first, so that a change during the load is seen again.
	stamp, err := ui.stamp(r, "")
	if err == nil {
		p, err = load(r)
	}
	var html strings.Builder
	if err != nil {
		return p, err
	}
	if err := p.Body.Render(r.Context(), &html); err != nil {
		return p, fmt.Errorf("render the page: %w", err)
	}
	digest := sha256.Sum256([]byte(html.String() + assetVersion()))
	p.Body = templ.Raw(html.String())
	p.version = stamp + "." + hex.EncodeToString(digest[:8])
	return p, nil
}

func (ui *UI) update(w http.ResponseWriter, r *http.Request, load loader) {
	began := time.Now()
	p, err := ui.snapshot(r, load)
	if err != nil && fault.CodeOf(err) == "" {
		// The script tries again, and meanwhile shows what it has.
		ui.refuse(w, r, err)
		return
	}
	if err != nil {
		p = ui.failure(r, err)
	}
	if at := placeOf(r); fault.Is(err, fault.NotFound) && at.Workspace != "" {
		p.Body = gone(at)
	}
	h := w.Header()
	h.Set(versionHeader, p.version)
	h.Set(assetsHeader, assetVersion())
	h.Set(
		restHeader,
		strconv.FormatInt(min(max(restFactor*time.Since(began), shortestRest), longestRest).Milliseconds(), 10),
	)
	if _, shown, _ := strings.Cut(r.Header.Get(versionHeader), "."); p.version != "" &&
		strings.HasSuffix(p.version, "."+shown) {
		writeHTML(w, http.StatusNoContent, nil)
		return
	}
	ui.showPart(w, r, p.Body)
}

// folded serves the contents of a fold: by themselves to the script, or else on a page of their own.
func (ui *UI) folded(load loader) http.Handler {
	return ui.private(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := load(r)
		switch {
		case err != nil:
			ui.refuse(w, r, err)
		case r.Header.Get(partHeader) != "":
			ui.showPart(w, r, p.Body)
		default:
			p.Org = r.PathValue("org")
			p.Section = sectionFleet
			p.Body = unfolded(placeOf(r), p.Title, p.Body)
			ui.show(w, r, p)
		}
	}))
}

func (ui *UI) showPart(w http.ResponseWriter, r *http.Request, part templ.Component) {
	var html bytes.Buffer
	if err := part.Render(r.Context(), &html); err != nil {
		ui.refuse(w, r, err)
		return
	}
	writeHTML(w, http.StatusOK, html.Bytes())
}
