package pools

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CreateWorkerToken makes a token of the default pool.
func (s *Service) CreateWorkerToken(ctx context.Context, c access.Caller) (string, error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return "", err
	}
	var made protocol.PoolToken
	err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		made, err = s.issuePoolToken(tx, c, inputs.DefaultPool(), "")
		return err
	})
	return made.Token, err
}

// CreatePoolToken makes a token that can claim and relay the pool's jobs, and nothing else.
// Those jobs carry their workspaces' secrets.
func (s *Service) CreatePoolToken(
	ctx context.Context, c access.Caller, ref authz.Ref, req protocol.PoolTokenRequest,
) (made protocol.PoolToken, err error) {
	err = s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) (err error) {
		made, err = s.issuePoolToken(tx, c, p, req.Description)
		return err
	})
	return made, err
}

func (s *Service) issuePoolToken(
	tx *store.Tx, c access.Caller, p *pool.Pool, description string,
) (protocol.PoolToken, error) {
	others, err := tx.PoolTokens(p.ID)
	if err != nil {
		return protocol.PoolToken{}, fmt.Errorf("read the pool's tokens: %w", err)
	}
	if len(others) >= pool.MaxTokens {
		return protocol.PoolToken{}, fault.New(fault.Invalid,
			"a pool may have %d tokens; revoke some, or let workers share one", pool.MaxTokens)
	}
	if err := pool.CheckText("a token's description", description); err != nil {
		return protocol.PoolToken{}, err
	}
	t := pool.Token{
		ID:          ident.New("at"),
		PoolID:      p.ID,
		Description: description,
		CreatedBy:   c.Name,
		CreatedByID: c.ID,
		CreatedAt:   s.Now().UTC(),
	}
	made := describePoolToken(t, nil)
	made.Token = ident.NewSecret(account.WorkerTokenPrefix)
	if err := tx.AddPoolToken(t, made.Token); err != nil {
		return protocol.PoolToken{}, fmt.Errorf("save the token: %w", err)
	}
	return made, s.RecordAudit(tx, c, poolScope(p), "token.create", p.Name, "worker token "+t.ID)
}

func describePoolToken(t pool.Token, workers []pool.Worker) protocol.PoolToken {
	d := protocol.PoolToken{
		ID:          t.ID,
		Description: t.Description,
		CreatedBy:   t.CreatedBy,
		CreatedByID: t.CreatedByID,
		CreatedAt:   t.CreatedAt,
	}
	for _, w := range workers {
		if w.TokenID == t.ID && w.SeenAt.After(d.LastUsedAt) {
			d.LastUsedAt = w.SeenAt
		}
	}
	return d
}

// PoolTokens lists a pool's tokens, oldest first.
func (s *Service) PoolTokens(ctx context.Context, c access.Caller, ref authz.Ref) ([]protocol.PoolToken, error) {
	return readPool(ctx, s.Env, c, access.ManagePools, ref,
		func(tx *store.Tx, p *pool.Pool) ([]protocol.PoolToken, error) {
			workers, err := tx.Workers(p.ID, s.LeaseTime)
			if err != nil {
				return nil, fmt.Errorf("read the workers: %w", err)
			}
			tokens, err := tx.PoolTokens(p.ID)
			if err != nil {
				return nil, fmt.Errorf("read the pool's tokens: %w", err)
			}
			described := make([]protocol.PoolToken, len(tokens))
			for i, t := range tokens {
				described[i] = describePoolToken(t, workers)
			}
			return described, nil
		})
}

// PoolToken reads a token of an organization's pool by its ID alone, and says which pool that is.
func (s *Service) PoolToken(
	ctx context.Context, c access.Caller, id string,
) (token protocol.PoolToken, ref authz.Ref, err error) {
	token, err = usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.PoolToken, error) {
		t, err := tx.PoolToken(id)
		if err == nil {
			ref.ID = t.PoolID
			_, err = findPool(tx, c, access.ManagePools, ref)
		}
		// Any refusal reads as an unknown token, so that a caller learns nothing of other organizations' pools.
		if fault.CodeOf(err) != "" {
			err = store.ErrNotFound
		}
		if err != nil {
			return protocol.PoolToken{}, authz.NameNotFound(err, "token %q", id)
		}
		workers, err := tx.Workers(t.PoolID, s.LeaseTime)
		return describePoolToken(t, workers), err
	})
	return token, ref, err
}

// RevokePoolToken ends a token at once. Its workers stop, and keep the spools of their applies
// for a start with another token.
func (s *Service) RevokePoolToken(ctx context.Context, c access.Caller, ref authz.Ref, id string) error {
	return s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) error {
		t, err := tx.PoolToken(id)
		if err == nil && t.PoolID != p.ID {
			err = store.ErrNotFound
		}
		if err != nil {
			return authz.NameNotFound(err, "token %q of pool %s", id, p.Name)
		}
		if err := tx.DeletePoolToken(id); err != nil {
			return fmt.Errorf("delete the token: %w", err)
		}
		return s.RecordAudit(tx, c, poolScope(p), "token.revoke", p.Name, "worker token "+id)
	})
}
