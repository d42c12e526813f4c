// Package preview works out what proposed documents and code would do to every workspace, and changes nothing.
//
// rehearse.go applies the change in a transaction that is rolled back, and keeps each workspace that it may concern as
// a Proposal. compare.go finds those whose inputs differ from today's. advance.go then plans them, upstreams first.
package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// IDPrefix begins the ID of every preview.
const IDPrefix = "preview"

// retryAfter is how soon a preview is looked at again after a failure of the server's, or while it waits for a fetch.
const retryAfter = 5 * time.Second

// Service makes, reads and cancels previews.
type Service struct {
	*usecase.Env
	// Moved, if set, is called in each transaction that changes the preview of a pull request.
	Moved func(*store.Tx, *preview.Preview) error
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}

// AdvanceDue moves on the previews that are due. One that fails is put off, so that it does not hold up the others.
func (s *Service) AdvanceDue(ctx context.Context) error {
	due, err := usecase.View(ctx, s.Env, func(tx *store.Tx) ([]string, error) {
		return tx.DuePreviews(s.Now(), usecase.PageSize)
	})
	if err != nil {
		return fmt.Errorf("list the due previews: %w", err)
	}
	var errs []error
	for _, id := range due {
		if err := s.serve(ctx, id); err != nil {
			errs = append(errs, s.giveUp(ctx, id, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Service) serve(ctx context.Context, id string) error {
	var fetched *preview.Preview
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		fetched = nil
		p, err := usecase.Optional(tx.LockPreview(id))
		switch {
		case p == nil:
			return err
		case p.State.Ended():
			return s.expire(tx, p)
		case !s.Now().Before(p.Due()):
			const late = "It did not end within %.0f hours. Check that each pool has a worker."
			return s.end(tx, p, preview.Errored, fmt.Sprintf(late, preview.TimeLimit.Hours()))
		case p.State == preview.Planning:
			return s.advance(tx, p)
		}
		done, err := fetchesDone(tx, p)
		if err != nil {
			return err
		}
		if done {
			fetched = p
		}
		return tx.PostponePreview(id, s.Now().Add(retryAfter))
	})
	if err != nil || fetched == nil {
		return err
	}
	return s.resume(ctx, fetched)
}

// giveUp ends a preview that cannot go on. After a failure that may pass, it only puts the preview off.
func (s *Service) giveUp(ctx context.Context, id string, cause error) error {
	pause := retryAfter
	if message := refusalOf(cause); message != "" {
		cause = s.Store.Update(ctx, func(tx *store.Tx) error { return s.endByID(tx, id, preview.Errored, message) })
		pause = usecase.DamageRetry
	}
	if cause == nil {
		return nil
	}
	err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.PostponePreview(id, s.Now().Add(pause)) })
	return fmt.Errorf("advance preview %s: %w", id, errors.Join(cause, err))
}

// expire deletes a preview whose time has come.
func (s *Service) expire(tx *store.Tx, p *preview.Preview) error {
	if s.Now().Before(p.Due()) {
		return tx.PostponePreview(p.ID, p.Due())
	}
	used, err := inUse(tx, p)
	if err != nil {
		return err
	}
	if used {
		return tx.PostponePreview(p.ID, s.Now().Add(24*time.Hour))
	}
	return tx.DeletePreview(p.ID, s.Now())
}

// inUse reports whether the preview is the last result of a pull request that is open, or whose merge is being applied.
func inUse(tx *store.Tx, p *preview.Preview) (bool, error) {
	if p.PullRequest == nil {
		return false, nil
	}
	active, err := tx.ActivePullRequests(p.PullRequest.RepositoryID)
	if err != nil {
		return false, fmt.Errorf("list the pull requests: %w", err)
	}
	return slices.ContainsFunc(active, func(pull *pullrequest.PullRequest) bool {
		return pull.Last != nil && pull.Last.PreviewID == p.ID
	}), nil
}

func (s *Service) endByID(tx *store.Tx, id string, state preview.State, message string) error {
	p, err := usecase.Optional(tx.LockPreview(id))
	if p == nil || p.State.Ended() {
		return err
	}
	return s.end(tx, p, state, message)
}

// end stops a preview's plans, and deletes all that only they needed, such as proposed Secrets and planned outputs.
func (s *Service) end(tx *store.Tx, p *preview.Preview, state preview.State, message string) error {
	for _, it := range p.Items {
		if err := s.abort(tx, it); err != nil {
			return err
		}
	}
	p.End(state, message, s.Now())
	if err := tx.DeleteBlobsOf(p.ID); err != nil {
		return fmt.Errorf("delete the proposals: %w", err)
	}
	if err := tx.ReleasePreviewSources(p.ID, s.Now()); err != nil {
		return fmt.Errorf("release the sources: %w", err)
	}
	return s.save(tx, p)
}

// abort stops an item's plan, if that may be under way.
func (s *Service) abort(tx *store.Tx, it *preview.Item) error {
	if it.RunID == "" || it.Result != preview.Pending {
		return nil
	}
	it.RunStatus = run.Canceled
	if err := lifecycle.AbortProposed(s.Env, tx, it.RunID, it.Scope.Workspace, reconcile.Actor); err != nil {
		return fmt.Errorf("stop run %s: %w", it.RunID, err)
	}
	return nil
}

func (s *Service) save(tx *store.Tx, p *preview.Preview) error {
	p.Version++
	if err := tx.SavePreview(p); err != nil {
		return fmt.Errorf("save preview %s: %w", p.ID, err)
	}
	if p.PullRequest == nil || s.Moved == nil {
		return nil
	}
	return s.Moved(tx, p)
}
