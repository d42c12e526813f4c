package control

import (
	"context"
	"crypto/subtle"
	"errors"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Bootstrap makes the default organization, and returns an admin token: known, if that is one,
// or else a new one. Only someone who can open the database gets here.
func (s *Service) Bootstrap(ctx context.Context, known string) (token string, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.EnsureOrganization(protocol.DefaultOrganization); err != nil {
			return err
		}
		caller, err := optional(tx.TokenCaller(known))
		if token = known; err != nil || caller.Role == access.Admin {
			return err
		}
		token = ident.NewSecret("furrow")
		return tx.AddToken(token, access.Caller{Name: "admin", Role: access.Admin}, s.Now())
	})
	return token, err
}

var workerCaller = access.Caller{Name: "worker", Role: access.Worker}

// LocalWorkerToken returns a worker's token that this process accepts for as long as it runs.
func (s *Service) LocalWorkerToken() string { return s.localToken }

// Authenticate returns whom a token belongs to.
func (s *Service) Authenticate(ctx context.Context, token string) (access.Caller, error) {
	if subtle.ConstantTimeCompare([]byte(token), []byte(s.localToken)) == 1 {
		return workerCaller, nil
	}
	caller, err := view(ctx, s, func(tx *store.Tx) (access.Caller, error) { return tx.TokenCaller(token) })
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Unauthenticated, "the token is missing or unknown; run `. DIR/env` with the server's data directory")
	}
	return caller, err
}

// CreateWorkerToken makes a token that can claim and relay jobs, and nothing else.
func (s *Service) CreateWorkerToken(ctx context.Context, c access.Caller) (string, error) {
	if err := c.Require(access.Manage); err != nil {
		return "", err
	}
	token := ident.NewSecret("furrow_worker")
	return token, s.store.Update(ctx, func(tx *store.Tx) error {
		return tx.AddToken(token, workerCaller, s.Now())
	})
}

// Grant is the secret part of a signed URL. It allows one thing with one object, for a time.
type Grant string

// Purpose is what a Grant allows.
type Purpose string

// The purposes. A log's grant must outlast the longest run.
const (
	UploadConfig Purpose = "upload-config"
	UploadState  Purpose = "upload-state"
	ReadLog      Purpose = "read-log"
)

var grantLifetimes = map[Purpose]time.Duration{UploadConfig: time.Hour, UploadState: time.Hour, ReadLog: 48 * time.Hour}

// Grant signs a purpose and an ID, for a caller whose right to it has been checked.
func (s *Service) Grant(purpose Purpose, id string) Grant {
	return s.sign(purpose, id, s.Now().Add(grantLifetimes[purpose]).Unix())
}

func (s *Service) sign(purpose Purpose, id string, expiry int64) Grant {
	prefix := strconv.FormatInt(expiry, 10)
	return Grant(prefix + "." + s.store.Key().Digest(string(purpose), []byte(id+"/"+prefix)))
}

// CheckGrant returns an error unless the grant was made for this purpose and ID, and is still good.
func (s *Service) CheckGrant(g Grant, purpose Purpose, id string) error {
	prefix, _, _ := strings.Cut(string(g), ".")
	expiry, err := strconv.ParseInt(prefix, 10, 64)
	if err != nil || subtle.ConstantTimeCompare([]byte(g), []byte(s.sign(purpose, id, expiry))) != 1 || s.Now().Unix() > expiry {
		return fault.New(fault.Forbidden, "this URL is not valid, or has expired; ask the API for a new one")
	}
	return nil
}
