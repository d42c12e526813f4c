package protocol

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"furrow/internal/core/signin"
)

// LinkRequest asks for a link that signs a browser in once.
type LinkRequest struct {
	User          string `json:"user,omitempty" doc:"The default is the caller. Only a site admin may name another."`
	ResetPassword bool   `json:"resetPassword,omitempty" doc:"Remove the user's password and end their sessions, so that they can choose a new one."`
}

// SignInLink signs a browser in once.
type SignInLink struct {
	User      string    `json:"user"`
	Path      string    `json:"path" doc:"What follows the server's URL. It is a secret."`
	ExpiresAt time.Time `json:"expiresAt"`
}

// PasswordChange sets a password.
type PasswordChange struct {
	User     string `json:"user,omitempty" doc:"Whose password a site admin sets. Without it, callers change their own."`
	Current  string `json:"current,omitempty" doc:"Needed to change one's own password, if one has any."`
	Password string `json:"password"`
}

// SignInMethod is how a user signs in.
type SignInMethod string

// The methods.
const (
	// ByLink is that of a user who has not chosen a password.
	ByLink     SignInMethod = "link"
	ByPassword SignInMethod = "password"
	BySSO      SignInMethod = "sso"
)

// SignIn says how the calling user signs in.
type SignIn struct {
	User   string       `json:"user"`
	Method SignInMethod `json:"method" enum:"link,password,sso"`
	// Organizations are the names of those that the user can see.
	Organizations []string `json:"organizations"`
}

// OAuthToken is the answer of the OAuth token endpoint.
type OAuthToken struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int64  `json:"expires_in"`
}

// SignIn says how the calling user signs in.
func (c *Client) SignIn(ctx context.Context) (SignIn, error) {
	return call[SignIn](ctx, c, request{method: http.MethodGet, path: NativeBase + "/sign-in"})
}

// CreateSignInLink makes a link that signs a browser in once.
func (c *Client) CreateSignInLink(ctx context.Context, r LinkRequest) (SignInLink, error) {
	return call[SignInLink](ctx, c, request{method: http.MethodPost, path: NativeBase + "/sign-in/links", json: r})
}

// ChangePassword sets a password, and ends its user's sessions.
func (c *Client) ChangePassword(ctx context.Context, change PasswordChange) error {
	return c.do(ctx, request{method: http.MethodPost, path: NativeBase + "/sign-in/password", json: change})
}

// RedeemCode trades an authorization code for a token.
func (c *Client) RedeemCode(ctx context.Context, code string, r signin.Redemption) (OAuthToken, error) {
	return call[OAuthToken](ctx, c, request{method: http.MethodPost, path: signin.TokenPath, form: url.Values{
		"grant_type":    {"authorization_code"},
		"client_id":     {string(r.Client)},
		"code":          {code},
		"redirect_uri":  {r.RedirectURI},
		"code_verifier": {r.Verifier},
	}})
}

// LogIn trades a name and a password for a token.
func (c *Client) LogIn(ctx context.Context, user, password string) (OAuthToken, error) {
	return call[OAuthToken](ctx, c, request{method: http.MethodPost, path: signin.TokenPath, form: url.Values{
		"grant_type": {"password"}, "client_id": {string(signin.FurrowCLI)}, "username": {user}, "password": {password},
	}})
}

// LogOut revokes the client's token.
func (c *Client) LogOut(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodPost, path: signin.RevokePath, form: url.Values{"token": {c.Token}}})
}

// LoginService returns how the server says that a command line logs in, or nil if it does not say.
func (c *Client) LoginService(ctx context.Context) (*signin.Service, error) {
	services, err := call[struct {
		Login *signin.Service `json:"login.v1"`
	}](ctx, c, request{method: http.MethodGet, path: "/.well-known/terraform.json"})
	return services.Login, err
}
