package server

import (
	"context"

	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// RegainAdmin returns a new token and a sign-in link of the user admin. The audit log names the operator.
func (s Storage) RegainAdmin(ctx context.Context, operator string) (token string, link protocol.SignInLink, err error) {
	err = s.with(ctx, func(st *store.Store) (err error) {
		token, link, err = offline(st).SignIn.RegainAdmin(ctx, operator)
		return err
	})
	return token, link, err
}
