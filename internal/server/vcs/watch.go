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
	"furrow/internal/server/usecase"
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
	changed, failure := s.findChanged(ctx, c, w, active)
	if failure == nil {
		w.Revision = tip
		w.SeenAt = c.doc.Progress.Seen.At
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
		for _, p := range changed {
			if err := tx.AskAboutPullRequest(p); err != nil {
				return fmt.Errorf("ask about pull request %d: %w", p.Number, err)
			}
		}
		if err := obeyRateLimit(tx, c.doc.ID, failure); err != nil {
			return err
		}
		return tx.SaveForgeWatch(c.doc.ID, w)
	})
}

// findChanged costs one request for each page of open pull requests, and a few more when the branch has moved.
func (s *Service) findChanged(
	ctx context.Context, c *connection, w pullrequest.Watch, active []*pullrequest.PullRequest,
) (found []*pullrequest.PullRequest, err error) {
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
			found = append(found, Unseen(c.doc, p.Number))
		}
	}
	for _, pull := range open {
		if _, isNew := listed[pull.Number]; isNew {
			found = append(found, Unseen(c.doc, pull.Number))
		}
	}
	tip := c.doc.Progress.Seen.Revision
	if tip == w.Revision || tip == "" || w.SeenAt.IsZero() {
		return found, nil
	}
	merged, err := s.findMerged(ctx, f, c, w)
	return append(found, merged...), err
}

// findMerged returns the pull requests that have been merged after the watch's commit, and are not known as merged.
// One that was opened and merged between two polls was in no listing.
func (s *Service) findMerged(
	ctx context.Context, f forge.Forge, c *connection, w pullrequest.Watch,
) (found []*pullrequest.PullRequest, err error) {
	// The forge's clock may be behind, and a commit is seen some time after it is fetched.
	const slack = time.Hour
	tip := c.doc.Progress.Seen.Revision
	merged, err := f.MergedSince(ctx, w.SeenAt.Add(-slack))
	if err != nil {
		return nil, fmt.Errorf("list the merged pull requests: %w", err)
	}
	for _, pull := range merged {
		known, err := usecase.Optional(usecase.View(ctx, s.Env, func(tx *store.Tx) (*pullrequest.PullRequest, error) {
			return tx.PullRequest(Unseen(c.doc, pull.Number).ID)
		}))
		if err := usecase.UnlessDamage(err); err != nil {
			return found, fmt.Errorf("read pull request %d: %w", pull.Number, err)
		}
		if pull.MergeCommit == "" || known != nil && known.State == pullrequest.Merged {
			continue
		}
		isNew, err := isBetween(ctx, f, w.Revision, tip, pull.MergeCommit)
		if err != nil {
			return found, fmt.Errorf("look for the merge of pull request %d: %w", pull.Number, err)
		}
		if isNew {
			p := Unseen(c.doc, pull.Number)
			p.FoundIn = tip
			found = append(found, p)
		}
	}
	return found, nil
}

// isBetween reports whether a commit is in the history of tip, and not in that of before.
func isBetween(ctx context.Context, f forge.Forge, before, tip, commit string) (bool, error) {
	has := func(revision string) (bool, error) {
		if revision == commit {
			return true, nil
		}
		within, err := f.Contains(ctx, revision, commit)
		if errors.Is(err, forge.ErrNotFound) {
			return false, nil
		}
		return within, err
	}
	landed, err := has(tip)
	if err != nil || !landed {
		return false, err
	}
	old, err := has(before)
	return !old, err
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
