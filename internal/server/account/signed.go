package account

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// URLSignature is the secret part of a signed URL. It stands for the token that it was given to, in doing one thing
// with one object, for a time. So it allows nothing that the token no longer could.
type URLSignature string

// Purpose is what a Grant allows.
type Purpose string

// The purposes. A log's grant must outlast the longest run.
const (
	UploadConfig Purpose = "upload-config"
	UploadState  Purpose = "upload-state"
	ReadLog      Purpose = "read-log"
)

var grantLifetimes = map[Purpose]time.Duration{UploadConfig: time.Hour, UploadState: time.Hour, ReadLog: 48 * time.Hour}

// SignURL signs a purpose and an ID for the caller's token.
func (s *Tokens) SignURL(c access.Caller, purpose Purpose, id string) URLSignature {
	// The expiry moves in steps, so that reading a run twice gives the same document.
	lifetime := grantLifetimes[purpose]
	expiry := s.Now().Add(lifetime).Truncate(lifetime / 60).Unix()
	terms := strconv.FormatInt(expiry, 10) + "." + c.TokenID
	return URLSignature(terms + "." + s.Store.Key().Digest(string(purpose), []byte(id+"/"+terms)))
}

// SignedURLCaller returns whom a grant was given to, with the rights that they have now. It refuses a grant that
// was made for another purpose or ID, has expired, or has outlived its token.
func (s *Tokens) SignedURLCaller(
	ctx context.Context, g URLSignature, purpose Purpose, id string,
) (access.Caller, error) {
	until, rest, _ := strings.Cut(string(g), ".")
	tokenID, digest, _ := strings.Cut(rest, ".")
	expiry, err := strconv.ParseInt(until, 10, 64)
	signed := s.Store.Keys().Signed(digest, string(purpose), []byte(id+"/"+until+"."+tokenID))
	if err != nil || !signed || s.Now().Unix() > expiry {
		const refusal = "this URL is not valid, or has expired; ask the API for a new one"
		return access.Caller{}, fault.New(fault.Forbidden, refusal)
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (access.Caller, error) { return GrantHolder(s.Env, tx, tokenID) })
}

func GrantHolder(env *usecase.Env, tx *store.Tx, tokenID string) (access.Caller, error) {
	ended := fault.New(fault.Forbidden, "this URL ended with the token that it was given to; ask the API for a new one")
	token, err := usecase.Optional(tx.Token(tokenID))
	if err != nil {
		return access.Caller{}, err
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
