package web

import (
	"context"
	"net/http"

	"furrow/internal/server/session"
)

// visitor is what the layout shows of whoever is signed in. It is zero for anyone else.
type visitor struct {
	Name          string
	Organizations []string
}

func (ui *UI) visitor(r *http.Request) (visitor, error) {
	c := session.Caller(r.Context())
	if c.ID == "" {
		return visitor{}, nil
	}
	who, err := ui.service.SignIn.SignIn(r.Context(), c)
	return visitor{Name: who.User, Organizations: who.Organizations}, err
}

const csrfField = session.CSRFField

func csrfToken(ctx context.Context) string { return session.CSRF(ctx) }
