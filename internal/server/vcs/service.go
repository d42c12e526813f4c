// Package vcs keeps the pull requests of each Repository previewed, and keeps the forge showing the results.
//
// An event only says when to look. Each turn reads what is true now, takes the next step, and then makes the status
// and the comment say so. So an event that is lost, repeated or late costs only time.
package vcs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/preview"
	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/forge/connect"
	previews "furrow/internal/server/preview"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Service follows pull requests.
type Service struct {
	*usecase.Env
	// Connect makes the client of a Repository's forge, from the content of its Secret.
	Connect func(repository.Spec, map[string]string, func() time.Time) (forge.Forge, error)

	previews *previews.Service
	clients  clients
	slots    chan struct{}
}

const (
	// turnTime is how long a row is left to the server that has taken it.
	turnTime = time.Minute
	// workTime ends a turn's work well before that, so that no two servers write to the forge for one pull request.
	workTime = 40 * time.Second
	// atOnce is how many turns a server has under way.
	atOnce = 16
)

// errOvertaken ends a turn that has run out, or whose row is gone.
var errOvertaken = errors.New("overtaken")

// New returns the service, which hears from planner whenever a pull request's preview ends.
func New(env *usecase.Env, planner *previews.Service) *Service {
	planner.Moved = func(tx *store.Tx, p *preview.Preview) error {
		if !p.State.Ended() {
			return nil
		}
		return tx.WakePullRequest(p.PullRequest.RepositoryID, p.PullRequest.Number)
	}
	return &Service{Env: env, Connect: connect.New, previews: planner, slots: make(chan struct{}, atOnce)}
}

// Run gives turns until ctx ends. A slow forge holds up no turn but its own.
func (s *Service) Run(ctx context.Context) {
	var turns sync.WaitGroup
	defer turns.Wait()
	s.Loop(ctx, store.TopicPullRequests, func(ctx context.Context) (time.Duration, error) {
		_, err := s.startDue(ctx, &turns, func(err error) {
			if ctx.Err() == nil {
				s.Log.Error("background work failed", "work", store.TopicPullRequests, "error", err)
			}
		})
		return usecase.PollEvery, err
	})
}

// WorkDue gives turns until none is due, and waits for them.
func (s *Service) WorkDue(ctx context.Context) error {
	var mu sync.Mutex
	var failures []error
	for {
		var turns sync.WaitGroup
		started, err := s.startDue(ctx, &turns, func(err error) {
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, err)
		})
		turns.Wait()
		if started == 0 || err != nil {
			return errors.Join(append(failures, err)...)
		}
	}
}

func (s *Service) startDue(ctx context.Context, turns *sync.WaitGroup, failed func(error)) (started int, err error) {
	for {
		before := started
		for _, table := range []store.Table{store.TablePullRequests, store.TableForgeWatches} {
			select {
			case s.slots <- struct{}{}:
			case <-ctx.Done():
				return started, nil
			}
			turn, err := s.take(ctx, table)
			if turn == nil {
				<-s.slots
				if err != nil {
					return started, fmt.Errorf("take a turn of %s: %w", table, err)
				}
				continue
			}
			started++
			turns.Go(func() {
				defer func() { <-s.slots }()
				if err := s.serve(ctx, *turn); err != nil {
					failed(fmt.Errorf("work on %s: %w", turn.ID, err))
				}
			})
		}
		if started == before {
			return started, nil
		}
	}
}

// take returns a turn that is due, or nil.
func (s *Service) take(ctx context.Context, table store.Table) (*store.Turn, error) {
	due, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (bool, error) { return tx.HasDueTurns(table, s.Now()) })
	if err != nil || !due {
		return nil, err
	}
	var taken []store.Turn
	err = s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		taken, err = tx.TakeTurns(table, ident.New("turn"), s.Now(), s.Now().Add(turnTime), 1)
		return err
	})
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	return &taken[0], nil
}

func (s *Service) serve(ctx context.Context, turn store.Turn) error {
	working, cancel := context.WithTimeout(ctx, workTime)
	defer cancel()
	work := s.tend
	if turn.Table == store.TableForgeWatches {
		work = s.watch
	}
	due, err := work(working, turn)
	if errors.Is(err, errOvertaken) {
		return nil
	}
	if err != nil {
		due = s.Now().Add(firstRetry)
	}
	if store.IsDamage(err) {
		// `furrow verify` reports it, and nothing can be done until it is mended.
		due = s.Now().Add(lastRetry)
		err = nil
	}
	return errors.Join(err, s.record(ctx, func(tx *store.Tx) error { return tx.EndTurn(turn, due) }))
}

// record writes what a turn has come to, even if its time has run out or the server is stopping.
func (s *Service) record(ctx context.Context, write func(*store.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstRetry)
	defer cancel()
	return s.Store.Update(ctx, write)
}

// holding fails unless the turn is still this server's, and keeps it so until the transaction ends.
func holding(tx *store.Tx, turn store.Turn) error {
	holds, err := tx.HoldsTurn(turn)
	if err != nil {
		return fmt.Errorf("lock %s: %w", turn.ID, err)
	}
	if !holds {
		return errOvertaken
	}
	return nil
}
