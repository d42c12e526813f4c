// Package repositories keeps each Repository up with its branch: it reads the documents of the newest commit, applies
// them with the Repository's rights, and records the outcome. Workers fetch the branch, as they do any source.
package repositories

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Service follows Repositories, and takes their hosts' events.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}

const (
	// turnTime is how long a server has for one Repository before another may take it. Both may then do the work, but
	// only one outcome is kept.
	turnTime = time.Minute
	// atOnce is how many Repositories a server works on together.
	atOnce = 4
)

// FollowDue gives each Repository that is due a turn, until none is.
func (s *Service) FollowDue(ctx context.Context) error {
	for {
		due, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (bool, error) { return tx.HasDueRepositories(s.Now()) })
		if err != nil || !due {
			return err
		}
		var ids []string
		taker := ident.New("turn")
		err = s.Store.Update(ctx, func(tx *store.Tx) (err error) {
			ids, err = tx.TakeDueRepositories(taker, s.Now(), s.Now().Add(turnTime), atOnce)
			return err
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		var turns sync.WaitGroup
		errs := make([]error, len(ids))
		for i, id := range ids {
			turns.Go(func() {
				if err := s.follow(ctx, id, taker); err != nil {
					errs[i] = fmt.Errorf("follow Repository %s: %w", id, err)
				}
			})
		}
		turns.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
}
