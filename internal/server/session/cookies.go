package session

import (
	"net/http"
	"net/url"
	"time"
)

// The cookies.
const (
	sessionCookie = "furrow_session"
	// deviceCookie marks a browser in which a user's password has been right.
	deviceCookie = "furrow_device"
	// ssoCookie lasts while a browser is at the identity provider.
	ssoCookie = "furrow_sso"
)

// newCookie returns a cookie with its full name and attributes, but no value.
func (g *Guard) newCookie(r *http.Request, name string) *http.Cookie {
	// Lax, since the address that a CLI prints must open signed in, wherever it is clicked.
	c := &http.Cookie{Name: name, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	base, err := url.Parse(g.BaseURL(r))
	if err != nil {
		return c
	}
	// Browsers share cookies between ports, so two servers on one host would sign each other out.
	if base.Port() != "" {
		c.Name += "_" + base.Port()
	}
	// The prefix keeps a neighbouring subdomain from setting the cookie.
	if base.Scheme == "https" {
		c.Name = "__Host-" + c.Name
		c.Secure = true
	}
	return c
}

func (g *Guard) cookie(r *http.Request, name string) string {
	c, err := r.Cookie(g.newCookie(r, name).Name)
	if err != nil {
		return ""
	}
	return c.Value
}

func (g *Guard) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	c := g.newCookie(r, name)
	c.Value = value
	c.MaxAge = int(life.Seconds())
	http.SetCookie(w, c)
}

func (g *Guard) clearCookie(w http.ResponseWriter, r *http.Request, name string) {
	g.setCookie(w, r, name, "", -time.Second)
}
