package vcs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/pullrequest"
	"furrow/internal/forge"
	"furrow/internal/server/store"
)

// settleEvery is how often a workspace is looked at while its coming to rest is waited for.
const settleEvery = 5 * time.Second

// watch is a Repository's turn. It finds the pull requests that need a turn of their own, and changes none.
func (s *Service) watch(ctx context.Context, turn store.Turn) (due time.Time, err error) {
	var (
		c      *connection
		w      pullrequest.Watch
		active []*pullrequest.PullRequest
	)
	repositoryID := store.WatchedRepository(turn.ID)
	err = s.Store.View(ctx, func(tx *store.Tx) (err error) {
		w, err = tx.ForgeWatch(repositoryID)
		if err != nil {
			return fmt.Errorf("read the watch: %w", err)
		}
		c, err = readConnection(tx, repositoryID)
		if err != nil {
			return err
		}
		active, err = tx.ActivePullRequests(repositoryID)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return due, errOvertaken
	}
	if err != nil || c == nil {
		return due, err
	}
	active = slices.DeleteFunc(active, func(p *pullrequest.PullRequest) bool { return !c.owns(p) })
	if s.Now().Before(c.pausedUntil) {
		return c.pausedUntil, nil
	}
	w, err = s.poll(ctx, turn, c, w, active)
	if err != nil {
		return due, err
	}
	waits, err := s.review(ctx, c, active)
	due = s.nextListing(w)
	if soon := s.Now().Add(settleEvery); waits && soon.Before(due) {
		due = soon
	}
	return due, err
}

func (s *Service) nextListing(w pullrequest.Watch) time.Time {
	next := w.ListedAt.Add(s.PollInterval)
	if w.Trouble.Count > 0 && retryAt(w.Trouble).Before(next) {
		return retryAt(w.Trouble)
	}
	return next
}

// poll asks the forge what is new, if that is due, and asks for a look at each pull request that is not as it was.
func (s *Service) poll(
	ctx context.Context, turn store.Turn, c *connection, w pullrequest.Watch, active []*pullrequest.PullRequest,
) (pullrequest.Watch, error) {
	tip := c.doc.Progress.Seen.Revision
	lists := turn.Asked != w.Answered || !s.Now().Before(s.nextListing(w))
	// A new commit may be a merge of which no webhook has told.
	moved := tip != w.Revision && w.Trouble.Count == 0
	if !lists && !moved {
		return w, nil
	}
	w.Answered = turn.Asked
	w.ListedAt = s.Now().UTC()
	numbers, failure := s.findChanged(ctx, c, w, active)
	if failure == nil {
		w.Revision = tip
		w.Trouble = pullrequest.Trouble{}
	} else {
		var shown bool
		w.Trouble, shown = troubleOf(failure, w.Trouble, s.Now())
		if !shown {
			return w, failure
		}
	}
	return w, s.record(ctx, func(tx *store.Tx) error {
		if err := holding(tx, turn); err != nil {
			return err
		}
		for _, number := range numbers {
			if err := tx.AskAboutPullRequest(Unseen(c.doc, number)); err != nil {
				return fmt.Errorf("ask about pull request %d: %w", number, err)
			}
		}
		if err := obeyRateLimit(tx, c.doc.ID, failure); err != nil {
			return err
		}
		return tx.SaveForgeWatch(c.doc.ID, w)
	})
}

// findChanged costs one request for each page of open pull requests, and one for each new commit of the branch.
func (s *Service) findChanged(
	ctx context.Context, c *connection, w pullrequest.Watch, active []*pullrequest.PullRequest,
) (numbers []int, err error) {
	f, err := s.clientOf(c)
	if err != nil {
		return nil, err
	}
	open, err := f.OpenPullRequests(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the open pull requests: %w", err)
	}
	listed := map[int]forge.PullRequest{}
	for _, pull := range open {
		listed[pull.Number] = pull
	}
	for _, p := range active {
		pull, isOpen := listed[p.Number]
		delete(listed, p.Number)
		differs := isOpen && factsOf(pull) != p.Facts || !isOpen && p.State == pullrequest.Open
		// The forge is back, so what has failed need not sit out its delay.
		if differs || p.LookAgain || p.Trouble.Count > 0 && w.Trouble.Count > 0 {
			numbers = append(numbers, p.Number)
		}
	}
	for _, pull := range open {
		if _, isNew := listed[pull.Number]; isNew {
			numbers = append(numbers, pull.Number)
		}
	}
	tip := c.doc.Progress.Seen.Revision
	if tip == w.Revision || tip == "" || w.Revision == "" {
		return numbers, nil
	}
	// A pull request that was opened and merged between two polls was in no listing.
	merged, err := f.MergedAs(ctx, tip)
	if err != nil && !errors.Is(err, forge.ErrNotFound) {
		return numbers, fmt.Errorf("find the pull request of commit %s: %w", tip, err)
	}
	for _, pull := range merged {
		numbers = append(numbers, pull.Number)
	}
	return numbers, nil
}

// review gives a turn to each open pull request whose result, or whose warning about others, is out of date.
// It reports whether a verdict waits for a workspace that is busy.
func (s *Service) review(
	ctx context.Context, c *connection, active []*pullrequest.PullRequest,
) (waits bool, err error) {
	var outdated, rewrite []*pullrequest.PullRequest
	err = s.Store.View(ctx, func(tx *store.Tx) error {
		outdated, rewrite = nil, nil
		around := &surroundings{env: s.Env, tx: tx, c: c}
		for _, p := range active {
			if !p.AtRest() || p.Trouble.Count > 0 {
				continue
			}
			verdict, err := around.judge(p)
			if err != nil {
				return fmt.Errorf("judge the preview of pull request %d: %w", p.Number, err)
			}
			waits = waits || verdict == unsettled
			if verdict == stale {
				outdated = append(outdated, p)
			} else if digest(overlapsOf(p, active)) != p.Posted.Overlaps {
				rewrite = append(rewrite, p)
			}
		}
		return nil
	})
	if err != nil || len(outdated)+len(rewrite) == 0 {
		return waits, err
	}
	return waits, s.Store.Update(ctx, func(tx *store.Tx) error {
		// The base may have moved because this very pull request was merged, so the forge is asked first.
		for _, p := range outdated {
			if err := tx.AskAboutPullRequest(p); err != nil {
				return fmt.Errorf("ask about pull request %d: %w", p.Number, err)
			}
		}
		for _, p := range rewrite {
			if err := tx.WakePullRequest(c.doc.ID, p.Number); err != nil {
				return fmt.Errorf("wake pull request %d: %w", p.Number, err)
			}
		}
		return nil
	})
}
