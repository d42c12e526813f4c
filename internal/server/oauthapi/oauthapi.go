// Package oauthapi serves the OAuth endpoints that a command line calls itself: those that give and
// revoke a token. The page that asks the user is in package web.
package oauthapi

import (
	"cmp"
	"log/slog"
	"net/http"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/httpx"
	"furrow/internal/server/session"
)

type api struct {
	signIn  *account.SignIn
	proxies httpx.Proxies
}

// Register adds the endpoints to mux.
func Register(mux *httpx.Mux, log *slog.Logger, signIn *account.SignIn, proxies httpx.Proxies) {
	a := api{signIn: signIn, proxies: proxies}
	face := httpx.Face{Log: log, WriteError: writeError}
	mux.Handle("POST "+signin.TokenPath, face.Public(a.token))
	mux.Handle("POST "+signin.RevokePath, face.Public(a.revoke))
}

// writeError writes RFC 6749's error, which the native client can read too.
func writeError(w http.ResponseWriter, status int, body protocol.ErrorBody) {
	name := "server_error"
	switch body.Code {
	case fault.Unauthenticated:
		status = http.StatusBadRequest
		name = "invalid_grant"
	case fault.RateLimited:
		name = "temporarily_unavailable"
	case "":
	default:
		status = http.StatusBadRequest
		name = "invalid_request"
	}
	writeRefusal(w, status, name, body)
}

func writeRefusal(w http.ResponseWriter, status int, name string, body protocol.ErrorBody) {
	httpx.WriteJSON(w, status, "application/json", struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
		protocol.ErrorBody
	}{name, body.Message, body})
}

func (a api) token(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Cache-Control", "no-store")
	err := session.ReadForm(w, r, session.MaxPublicForm)
	if err != nil {
		return err
	}
	// The stock CLIs send their client ID either in the form or as the user of basic authentication.
	basic, _, _ := r.BasicAuth()
	form, visit := r.PostForm, account.Visit{Address: a.proxies.Client(r)}
	client := signin.Client(cmp.Or(form.Get("client_id"), basic))
	var token account.LoginToken
	switch grant := form.Get("grant_type"); {
	case grant == "authorization_code":
		token, err = a.signIn.RedeemCode(r.Context(), visit, form.Get("code"), signin.Redemption{
			Client:      client,
			RedirectURI: form.Get("redirect_uri"),
			Verifier:    form.Get("code_verifier"),
		})
	case grant == "password" && client == signin.FurrowCLI:
		token, err = a.signIn.LogInWithPassword(r.Context(), visit, form.Get("username"), form.Get("password"))
	default:
		writeRefusal(
			w, http.StatusBadRequest, "unsupported_grant_type",
			protocol.ErrorBody{Code: fault.Invalid, Message: "grant_type must be authorization_code"},
		)
		return nil
	}
	if err != nil {
		return err
	}
	httpx.WriteJSON(w, http.StatusOK, "application/json", protocol.OAuthToken{
		AccessToken: token.Secret,
		TokenType:   "bearer",
		ExpiresIn:   int64(token.Life / time.Second),
	})
	return nil
}

// revoke follows RFC 7009: anyone who has a token may revoke it, and an invalid token is no error.
func (a api) revoke(w http.ResponseWriter, r *http.Request) error {
	if err := session.ReadForm(w, r, session.MaxPublicForm); err != nil {
		return err
	}
	if r.PostForm.Get("token") == "" {
		return fault.New(fault.Invalid, "the form must have a token")
	}
	return a.signIn.LogOut(r.Context(), r.PostForm.Get("token"))
}
