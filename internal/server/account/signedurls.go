package account

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// SignURL signs a purpose and the ID of an object on behalf of the caller's token.
func (s *Tokens) SignURL(c access.Caller, purpose signed.Purpose, id string) signed.URLSignature {
	return signed.NewURLSignature(s.Store, purpose, id, c.TokenID, s.Now())
}

// SignedURLCaller returns the caller that a URL was signed for, with the rights that they have now. It refuses a
// signature that was made for another purpose or ID, has expired, or has outlived its token.
func (s *Tokens) SignedURLCaller(
	ctx context.Context, signature signed.URLSignature, purpose signed.Purpose, id string,
) (access.Caller, error) {
	tokenID, ok := signature.Verify(s.Store, purpose, id, s.Now())
	if !ok {
		const refusal = "this URL is not valid, or has expired; ask the API for a new one"
		return access.Caller{}, fault.New(fault.Forbidden, refusal)
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (access.Caller, error) {
		return URLTokenCaller(s.Env, tx, tokenID)
	})
}

// URLTokenCaller returns the owner of the token that a URL was signed for, with the rights that they have now.
// A signed URL therefore allows nothing that its token no longer could.
func URLTokenCaller(env *usecase.Env, tx *store.Tx, tokenID string) (access.Caller, error) {
	ended := fault.New(fault.Forbidden, "this URL ended with the token that it was given to; ask the API for a new one")
	token, err := usecase.Optional(tx.Token(tokenID))
	if err != nil {
		return access.Caller{}, fmt.Errorf("read the URL's token: %w", err)
	}
	if token.ID == "" || token.Expired(env.Now()) {
		return access.Caller{}, ended
	}
	c, err := tokenCaller(tx, token)
	if errors.Is(err, store.ErrNotFound) || fault.Is(err, fault.Unauthenticated) {
		return access.Caller{}, ended
	}
	c.TokenID = token.ID
	return c, err
}
