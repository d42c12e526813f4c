package web

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/ident"
)

// A page may stay open while others change what it shows. So each field of a form posts a digest of what it was
// filled in with, and a handler changes only what the visitor has edited.

// shownPrefix begins the name of the hidden field that has the digest.
const shownPrefix = "shown."

type (
	inFormKey struct{}
	ticketKey struct{}
)

// withinForm marks the fields that are rendered with the context as those of a form that posts.
func withinForm(ctx context.Context) context.Context {
	return context.WithValue(ctx, inFormKey{}, true)
}

func inForm(ctx context.Context) bool { return ctx.Value(inFormKey{}) != nil }

// asTyped undoes what a browser does to the ends of lines in a text area.
func asTyped(text string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) }

func digestOf(text string) string { return ident.Hash(asTyped(text))[:16] }

// untouched returns what a browser posts for a field that nobody has edited.
func (in input) untouched() string {
	if in.Type == "textarea" {
		return in.Value
	}
	return strings.ReplaceAll(asTyped(in.Value), "\n", "")
}

// showed reports whether the form's field was filled in with the text.
func showed(r *http.Request, name, text string) bool {
	return r.PostFormValue(shownPrefix+name) == digestOf(text)
}

// edited reports whether the visitor has changed a field. One that comes with no digest counts as changed.
func edited(r *http.Request, name string) bool { return !showed(r, name, r.PostFormValue(name)) }

// ifEdited returns a field's value for a change, or nil to leave what is stored.
func ifEdited[T any](s settings, name string, read func(name string) T) *T {
	if !edited(s.Request, name) {
		return nil
	}
	return new(read(name))
}

// A browser that reloads the answer to a form posts that form again. So a form carries a ticket, which is new
// at each load of its page, and the browser keeps the tickets that have made a secret in a cookie.
const (
	ticketField  = "ticket"
	ticketCookie = "furrow_sent"
	ticketLength = 12
	// keptTickets is more than the tabs that anyone keeps open on a secret.
	keptTickets = 40
)

// withTicket gives the forms of a page a ticket. A live page must have none, or its HTML would differ at every poll.
func withTicket(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithValue(r.Context(), ticketKey{}, rand.Text()[:ticketLength])
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func ticketOf(ctx context.Context) string {
	ticket, _ := ctx.Value(ticketKey{}).(string)
	return ticket
}

func usedTickets(r *http.Request) []string {
	cookie, err := r.Cookie(ticketCookie)
	if err != nil {
		return nil
	}
	return strings.Split(cookie.Value, ".")
}

// sentBefore reports whether this browser has already made a secret with the form.
func sentBefore(r *http.Request) bool {
	ticket := r.PostFormValue(ticketField)
	return ticket != "" && slices.Contains(usedTickets(r), ticket)
}

func useTicket(w http.ResponseWriter, r *http.Request) {
	ticket := r.PostFormValue(ticketField)
	if len(ticket) != ticketLength {
		return
	}
	used := append([]string{ticket}, usedTickets(r)...)
	http.SetCookie(w, &http.Cookie{
		Name: ticketCookie, Value: strings.Join(used[:min(len(used), keptTickets)], "."),
		Path: "/settings", MaxAge: int((30 * day).Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
