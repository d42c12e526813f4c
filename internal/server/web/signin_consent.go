package web

import (
	"net/http"

	"furrow/internal/core/signin"
	"furrow/internal/server/session"
)

func (ui *UI) askConsent(r *http.Request) (page, error) {
	request, err := signin.ParseAuthorization(r.URL.Query())
	return page{
		Title: "Log in a command line", Bare: true, FormTargets: []string{request.RedirectOrigin()},
		Body: consentPage(r.URL.RequestURI(), request, session.Caller(r.Context()).Name),
	}, err
}

func (ui *UI) answerConsent(w http.ResponseWriter, r *http.Request) {
	request, err := signin.ParseAuthorization(r.URL.Query())
	var address string
	switch {
	case err != nil:
	case r.PostFormValue("answer") == "allow":
		address, err = ui.grantConsent(r, request)
	case request.Client == signin.StockCLI:
		// The stock CLIs answer a refusal with a blank page, and go on waiting.
		ui.show(w, r, page{Title: "Login refused", Bare: true, Body: refusedPage()})
		return
	default:
		address = request.Denied()
	}
	if err != nil {
		ui.refuse(w, r, err)
		return
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (ui *UI) grantConsent(r *http.Request, request signin.Authorization) (string, error) {
	life, err := postedLife(r)
	if err != nil {
		return "", err
	}
	code, err := ui.service.SignIn.Authorize(r.Context(), session.Caller(r.Context()), request, life)
	return request.Granted(code), err
}
