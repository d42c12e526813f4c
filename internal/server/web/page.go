package web

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"furrow/internal/core/fault"
	"furrow/internal/server/httpx"
)

// section is an entry of the main navigation.
type section string

const (
	sectionFleet    section = "Fleet"
	sectionGraph    section = "Graph"
	sectionPreviews section = "Previews"
	sectionSettings section = "Settings"
)

// page is what a handler wants shown.
type page struct {
	Title   string
	Section section
	// Org is the organization that the navigation leads into. The default is the visitor's first.
	Org  string
	Body templ.Component
	// Bare pages are a narrow column with no navigation.
	Bare bool
	// Status is 200 unless it is given.
	Status int
	// FormTargets are the other origins to which the page's forms may be redirected.
	FormTargets []string
	// version is that of a live page.
	version string
}

// page serves what load returns, or the error page.
func (ui *UI) page(load func(*http.Request) (page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := load(r)
		if err != nil {
			ui.refuse(w, r, err)
			return
		}
		ui.show(w, r, p)
	})
}

// show writes a whole page.
func (ui *UI) show(w http.ResponseWriter, r *http.Request, p page) {
	who, err := ui.visitor(r)
	var html bytes.Buffer
	if err == nil {
		if p.Org == "" && len(who.Organizations) > 0 {
			p.Org = who.Organizations[0]
		}
		err = layout(p, who, takeFlash(w, r)).Render(r.Context(), &html)
	}
	if err != nil {
		status, body := httpx.Explain(r.Context(), ui.service.Log, err)
		http.Error(w, body.Message, status)
		return
	}
	writeHTML(w, cmp.Or(p.Status, http.StatusOK), html.Bytes(), p.FormTargets...)
}

func writeHTML(w http.ResponseWriter, status int, html []byte, formTargets ...string) {
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set(
		"Content-Security-Policy",
		"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
			"base-uri 'none'; frame-ancestors 'none'; form-action "+strings.Join(
			append([]string{"'self'"}, formTargets...), " ",
		),
	)
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	w.WriteHeader(status)
	_, _ = w.Write(html) // A client that has gone cannot be told.
}

// refuse writes the error page.
func (ui *UI) refuse(w http.ResponseWriter, r *http.Request, err error) {
	ui.show(w, r, ui.failure(r, err))
}

func (ui *UI) failure(r *http.Request, err error) page {
	status, body := httpx.Explain(r.Context(), ui.service.Log, err)
	return page{Title: http.StatusText(status), Status: status, Body: errorPage(status, sentence(body.Message))}
}

func notFound(r *http.Request) (page, error) {
	return page{}, fault.New(fault.NotFound, "there is no page at %s", r.URL.Path)
}

// outcome is where a form leads, and what is said there.
type outcome struct {
	To      string
	Message string
}

// action serves a form. If do is refused and still names a page, the refusal is shown there.
func (ui *UI) action(do func(*http.Request) (outcome, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out, err := do(r)
		switch code := fault.CodeOf(err); {
		case err == nil:
			setFlash(w, flash{Tone: toneGood, Message: out.Message})
		case out.To != "" && (code == fault.Invalid || code == fault.Conflict):
			_, body := httpx.Explain(r.Context(), ui.service.Log, err)
			setFlash(w, flash{Tone: toneBad, Message: sentence(body.Message)})
		default:
			ui.refuse(w, r, err)
			return
		}
		http.Redirect(w, r, out.To, http.StatusSeeOther)
	})
}

// flash is a message for the next page. It travels in a cookie, so it must contain no secret.
type flash struct {
	Tone    tone
	Message string
}

const (
	flashCookie = "furrow_flash"
	// maxFlash keeps the cookie within what browsers store.
	maxFlash = 2000
)

func setFlash(w http.ResponseWriter, f flash) {
	if f.Message != "" {
		value := string(f.Tone) + "." + base64.RawURLEncoding.EncodeToString([]byte(clip(f.Message, maxFlash)))
		http.SetCookie(w, &http.Cookie{
			Name:     flashCookie,
			Value:    value,
			Path:     "/",
			MaxAge:   60,
			HttpOnly: true,
			SameSite: http.SameSiteLaxMode,
		})
	}
}

func takeFlash(w http.ResponseWriter, r *http.Request) flash {
	cookie, err := r.Cookie(flashCookie)
	if err != nil {
		return flash{}
	}
	http.SetCookie(w, &http.Cookie{Name: flashCookie, Path: "/", MaxAge: -1})
	kind, encoded, _ := strings.Cut(cookie.Value, ".")
	message, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || tone(kind) != toneGood && tone(kind) != toneBad {
		return flash{}
	}
	return flash{Tone: tone(kind), Message: string(message)}
}

// pathOf joins segments into an address, escaping each.
func pathOf(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

// sectionURL returns the front page of a section for an organization.
func sectionURL(s section, org string) string {
	switch {
	case s == sectionSettings:
		return withQuery("/settings", "org", org)
	case org == "":
		return "/"
	case s == sectionPreviews:
		return pathOf("app", org, "-", "previews")
	case s == sectionGraph:
		return pathOf("app", org, "-", "graph")
	}
	return pathOf("app", org)
}

// withQuery sets parameters of an address, given as names and values in turn. An empty value removes one.
func withQuery(address string, pairs ...string) string {
	path, raw, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(raw) // What cannot be parsed was not read by the handler either.
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
