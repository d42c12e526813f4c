package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

func (a api) signInRoutes() {
	route(a, "GET /sign-in", "get-sign-in", "Say how the calling user signs in",
		func(ctx context.Context, c access.Caller, _ *struct{}) (protocol.SignIn, error) {
			return a.SignIn.SignIn(ctx, c)
		})
	route(a, "POST /sign-in/links", "create-sign-in-link", "Make a link that signs a browser in once",
		func(ctx context.Context, c access.Caller, in *struct{ Body protocol.LinkRequest }) (protocol.SignInLink, error) {
			return a.SignIn.CreateSignInLink(ctx, c, in.Body)
		})
	route(a, "POST /sign-in/password", "change-password", "Set a password, and end its user's sessions",
		func(ctx context.Context, c access.Caller, in *struct{ Body protocol.PasswordChange }) (none, error) {
			return none{}, a.SignIn.ChangePassword(ctx, c, in.Body)
		})
}
