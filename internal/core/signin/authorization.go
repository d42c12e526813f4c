package signin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/url"
	"strconv"

	"furrow/internal/core/fault"
)

// Client is a program that may ask a user for a token. None has a secret: PKCE stands in for one.
type Client string

// The clients.
const (
	StockCLI  Client = "terraform-cli"
	FurrowCLI Client = "furrow-cli"
)

// Command is what the user typed to start the client, or "" for an unknown one.
func (c Client) Command() string {
	switch c {
	case StockCLI:
		return "terraform login or tofu login"
	case FurrowCLI:
		return "furrow login"
	}
	return ""
}

// The paths of the OAuth endpoints.
const (
	AuthorizePath = "/oauth/authorize"
	TokenPath     = "/oauth/token"
	RevokePath    = "/oauth/revoke"
)

// Service is login.v1, by which the stock CLIs learn how to log in.
type Service struct {
	Client     Client   `json:"client"`
	GrantTypes []string `json:"grant_types"`
	Authz      string   `json:"authz"`
	Token      string   `json:"token"`
	// Ports are the first and last that the CLI may listen on for its code. It picks one at random,
	// so none may be one that browsers refuse to connect to, as they do 10080.
	Ports [2]int `json:"ports"`
}

// ServiceAt returns login.v1 for the server at base. An empty base gives relative URLs.
func ServiceAt(base string) Service {
	return Service{
		Client:     StockCLI,
		GrantTypes: []string{"authz_code"},
		Authz:      base + AuthorizePath,
		Token:      base + TokenPath,
		Ports:      [2]int{10000, 10079},
	}
}

// Authorization is a command line's request for a token: RFC 6749's code flow with RFC 7636's PKCE.
type Authorization struct {
	Client      Client `json:"client"`
	RedirectURI string `json:"redirectUri"`
	Challenge   string `json:"challenge"`
	State       string `json:"-"`
}

const maxParameter = 512

// ParseAuthorization reads and checks the parameters of an authorization request.
func ParseAuthorization(query url.Values) (Authorization, error) {
	a := Authorization{
		Client:      Client(query.Get("client_id")),
		RedirectURI: query.Get("redirect_uri"),
		Challenge:   query.Get("code_challenge"),
		State:       query.Get("state"),
	}
	switch {
	case query.Get("response_type") != "code":
		return a, badRequest("response_type must be code")
	case query.Get("code_challenge_method") != "S256":
		return a, badRequest("code_challenge_method must be S256")
	case query.Get("scope") != "":
		return a, badRequest("there are no scopes; a token has its user's rights")
	}
	return a, a.Check()
}

// Check returns an error unless a code may be issued for the request.
func (a Authorization) Check() error {
	challenge, err := base64.RawURLEncoding.Strict().DecodeString(a.Challenge)
	switch {
	case a.Client.Command() == "":
		return badRequest("client_id is unknown")
	case a.RedirectOrigin() == "":
		return badRequest("redirect_uri must be http://localhost:PORT/PATH or http://127.0.0.1:PORT/PATH")
	case err != nil || len(challenge) != sha256.Size:
		return badRequest("code_challenge must be a SHA-256 digest in base64url")
	case len(a.State) > maxParameter:
		return badRequest("state is too long")
	}
	return nil
}

func badRequest(cause string) error {
	return fault.New(fault.Invalid,
		"this login request cannot be used: %s. Run the login command again, and open the whole address that it prints",
		cause)
}

// RedirectOrigin returns the scheme, host and port that the code goes to, or "" unless they are
// on the user's own machine.
func (a Authorization) RedirectOrigin() string {
	u, err := url.Parse(a.RedirectURI)
	if err != nil || len(a.RedirectURI) > maxParameter || u.Hostname() != "localhost" && u.Hostname() != "127.0.0.1" {
		return ""
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	origin := "http://" + u.Hostname() + ":" + strconv.FormatUint(port, 10)
	// Rebuild the address and compare, so that it can have no part that a browser would read differently.
	if err != nil || port == 0 || a.RedirectURI != origin+u.EscapedPath() {
		return ""
	}
	return origin
}

// Granted returns the address that hands the code to the client.
func (a Authorization) Granted(code string) string { return a.answer("code", code) }

// Denied returns the address that tells the client of the user's refusal.
func (a Authorization) Denied() string { return a.answer("error", "access_denied") }

func (a Authorization) answer(name, value string) string {
	return a.RedirectURI + "?" + url.Values{name: {value}, "state": {a.State}}.Encode()
}

// Redemption is what a client shows, beside its code, to get the token.
type Redemption struct {
	Client                Client
	RedirectURI, Verifier string
}

// Accepts reports whether the redemption comes from the process that made the request.
func (a Authorization) Accepts(r Redemption) bool {
	sum := sha256.Sum256([]byte(r.Verifier))
	proved := subtle.ConstantTimeCompare([]byte(base64.RawURLEncoding.EncodeToString(sum[:])), []byte(a.Challenge)) == 1
	return proved && r.Client == a.Client && r.RedirectURI == a.RedirectURI
}
