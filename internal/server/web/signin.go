package web

import (
	"net/http"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
	"furrow/internal/server/httpx"
	"furrow/internal/server/session"
)

func (ui *UI) signInRoutes(mux *httpx.Mux) {
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET " + session.SignInPath:      ui.showSignIn,
		"POST " + session.SignInPath:     ui.signInWithPassword,
		"GET " + signin.LinkPath:         ui.openLink,
		"POST " + signin.LinkPath:        ui.useLink("/"),
		"GET " + signin.InvitationPath:   ui.askToUseLink,
		"POST " + signin.InvitationPath:  ui.useLink(accountPath),
		"GET /login/sso":                 ui.beginSSO,
		"GET " + session.SSOCallbackPath: ui.finishSSO,
	} {
		mux.Handle(pattern, ui.guard.Allow(handler, ui.refuse))
	}
	mux.Handle("POST /logout", ui.private(http.HandlerFunc(ui.signOut)))
	mux.Handle("GET "+signin.AuthorizePath, ui.private(ui.page(ui.askConsent)))
	mux.Handle("POST "+signin.AuthorizePath, ui.private(http.HandlerFunc(ui.answerConsent)))
}

// signInForm is the state of the sign-in page.
type signInForm struct {
	Next, Name, Problem string
	SSO                 bool
}

func (ui *UI) showSignIn(w http.ResponseWriter, r *http.Request) {
	next := session.LocalPath(r.URL.Query().Get("next"))
	if _, err := ui.guard.Recheck(r); err == nil {
		http.Redirect(w, r, next, http.StatusSeeOther)
		return
	}
	ui.show(w, r, page{Title: "Sign in", Bare: true, Body: signInPage(signInForm{Next: next, SSO: ui.guard.HasSSO()})})
}

// arrive leads on to the form's next page, or after an error shows the form again.
func (ui *UI) arrive(w http.ResponseWriter, r *http.Request, f signInForm, err error) {
	f.Next = session.LocalPath(f.Next)
	if err == nil {
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, r, f.Next, http.StatusSeeOther)
		return
	}
	status, body := httpx.Explain(r.Context(), ui.service.Log, err)
	f.Problem = sentence(body.Message)
	f.SSO = ui.guard.HasSSO()
	ui.show(w, r, page{Title: "Sign in", Bare: true, Status: status, Body: signInPage(f)})
}

func (ui *UI) signInWithPassword(w http.ResponseWriter, r *http.Request) {
	f := signInForm{Next: r.PostFormValue("next"), Name: strings.TrimSpace(r.PostFormValue("name"))}
	ui.arrive(w, r, f, ui.guard.SignInWithPassword(w, r, f.Name, r.PostFormValue("password")))
}

// openLink signs in at once, if a person opened the link themselves. Another site must not sign them
// in as someone else, and a browser that only looks ahead must not use the link up.
func (ui *UI) openLink(w http.ResponseWriter, r *http.Request) {
	site := r.Header.Get("Sec-Fetch-Site")
	if r.Method != http.MethodGet || r.Header.Get("Sec-Purpose") != "" || site != "" && site != "none" {
		ui.askToUseLink(w, r)
		return
	}
	err := ui.guard.SignInWithLink(w, r, r.URL.Query().Get("code"))
	if _, signedOut := ui.guard.Recheck(r); fault.Is(err, fault.Unauthenticated) && signedOut == nil {
		// A second click on a link that has done its job.
		err = nil
	}
	ui.arrive(w, r, signInForm{}, err)
}

func (ui *UI) askToUseLink(w http.ResponseWriter, r *http.Request) {
	ui.show(w, r, page{Title: "Sign in", Bare: true, Body: linkPage(r.URL.Path, r.URL.Query().Get("code"))})
}

func (ui *UI) useLink(next string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ui.arrive(w, r, signInForm{Next: next}, ui.guard.SignInWithLink(w, r, r.PostFormValue("code")))
	}
}

func (ui *UI) beginSSO(w http.ResponseWriter, r *http.Request) {
	next := r.URL.Query().Get("next")
	address, err := ui.guard.BeginSSO(w, r, next)
	if err != nil {
		ui.arrive(w, r, signInForm{Next: next}, err)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (ui *UI) finishSSO(w http.ResponseWriter, r *http.Request) {
	next, again, err := ui.guard.FinishSSO(w, r)
	if again != "" {
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, r, again, http.StatusSeeOther)
		return
	}
	ui.arrive(w, r, signInForm{Next: next}, err)
}

func (ui *UI) signOut(w http.ResponseWriter, r *http.Request) {
	if err := ui.guard.SignOut(w, r); err != nil {
		ui.refuse(w, r, err)
		return
	}
	setFlash(w, flash{Tone: toneGood, Message: "You have signed out."})
	http.Redirect(w, r, session.SignInPath, http.StatusSeeOther)
}
