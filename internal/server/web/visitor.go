package web

import (
	"context"
	"net/http"
)

// visitor is what the layout shows of whoever is signed in. It is zero for anyone else.
type visitor struct {
	Name          string
	Organizations []string
}

func (ui *UI) visitor(*http.Request) (visitor, error) { return visitor{}, nil }

const csrfField = "csrf"

func csrfToken(context.Context) string { return "" }
