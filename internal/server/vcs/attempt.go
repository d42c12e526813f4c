package vcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"furrow/internal/core/ident"
	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/server/inputs"
	previews "furrow/internal/server/preview"
	"furrow/internal/server/repositories"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// keepPreviewed takes an open pull request as far toward a result for its head as it can go without waiting.
func (t *turn) keepPreviewed(ctx context.Context) error {
	outdated := false
	if t.looked && t.p.AtRest() {
		found, err := usecase.View(ctx, t.Env, func(tx *store.Tx) (verdict, error) {
			return (&surroundings{env: t.Env, tx: tx, c: t.connection}).judge(t.p)
		})
		if err != nil {
			return fmt.Errorf("judge the preview: %w", err)
		}
		outdated = found == stale
	}
	var branch *store.Source
	err := t.change(ctx, func(tx *store.Tx, p *pullrequest.PullRequest) (err error) {
		branch, err = repositories.Branch(t.Env, tx, t.doc)
		if err != nil {
			return err
		}
		if err := t.chooseAttempt(tx, p, branch, outdated); err != nil || p.Attempt == nil {
			return err
		}
		if p.Phase == pullrequest.Planning {
			return nil
		}
		return t.fetchMerge(tx, p, branch)
	})
	if err != nil || t.p.Attempt == nil || t.p.Attempt.PreviewID == "" {
		return err
	}
	if t.p.Phase != pullrequest.Planning {
		if err := t.startPreview(ctx, branch); err != nil {
			return err
		}
	}
	return t.change(ctx, t.takeResult)
}

// branchName returns the name of the Repository's branch, or "" if that is the default and has not been fetched.
func (c *connection) branchName(branch *store.Source) string {
	return strings.TrimPrefix(cmp.Or(branch.Ref, c.spec().Branch), "refs/heads/")
}

// chooseAttempt abandons an attempt that is no longer wanted, and begins one if one is.
func (t *turn) chooseAttempt(tx *store.Tx, p *pullrequest.PullRequest, branch *store.Source, outdated bool) error {
	p.BranchID = branch.ID
	if branch.QueuedAt.IsZero() {
		if err := tx.ScheduleSource(branch.ID, t.Now()); err != nil {
			return fmt.Errorf("have the branch fetched: %w", err)
		}
	}
	name := t.branchName(branch)
	why := "a newer commit has been pushed"
	switch {
	// GitLab tells of a pull request a moment before it knows its head.
	case name == "" || p.Head == "":
		p.Phase = pullrequest.Fetching
		p.Delay = branch.Failure
		return t.abandon(tx, p, "the Repository's branch has changed")
	case p.BaseBranch != name:
		p.Phase = pullrequest.OtherBase
		p.Last = nil
		return t.abandon(tx, p, "the pull request has been given another base")
	case !p.MayPlan():
		p.Phase = pullrequest.NotAllowed
		return t.abandon(tx, p, why)
	case p.PlanAgain:
		p.PlanAgain = false
		why = "a new preview has been asked for"
	case p.Attempt != nil && p.Attempt.Head == p.Head:
		return nil
	case p.AtRest() && !outdated:
		return nil
	}
	if err := t.abandon(tx, p, why); err != nil {
		return err
	}
	p.Phase = pullrequest.Fetching
	p.Attempt = &pullrequest.Attempt{Head: p.Head}
	if !outdated {
		// A head may build on commits of the branch that Furrow has yet to fetch, and those are not its changes.
		p.Attempt.AskedAt = t.Now().UTC()
	}
	return nil
}

// abandon cancels the attempt, if there is one.
func (t *turn) abandon(tx *store.Tx, p *pullrequest.PullRequest, why string) error {
	attempt := p.Attempt
	p.Attempt = nil
	if attempt == nil {
		return nil
	}
	p.Delay = ""
	if attempt.PreviewID == "" {
		return nil
	}
	made, err := usecase.Optional(previews.Read(tx, attempt.PreviewID))
	if made == nil || made.State.Ended() {
		return usecase.UnlessDamage(err)
	}
	if err := t.previews.CancelIn(tx, attempt.PreviewID, why); err != nil {
		return fmt.Errorf("cancel preview %s: %w", attempt.PreviewID, err)
	}
	return nil
}

// fetchMerge has a worker merge the head into the branch's newest commit, and then chooses the preview's ID.
// The branch is polled meanwhile, since it has seldom moved.
func (t *turn) fetchMerge(tx *store.Tx, p *pullrequest.PullRequest, branch *store.Source) error {
	attempt := p.Attempt
	if branch.QueuedAt.Before(attempt.AskedAt) {
		if err := tx.ScheduleSource(branch.ID, t.Now()); err != nil {
			return fmt.Errorf("have the branch polled: %w", err)
		}
	}
	p.Delay = branch.Failure
	if attempt.PreviewID != "" {
		made, err := usecase.Optional(previews.Read(tx, attempt.PreviewID))
		if err != nil || made != nil || attempt.Base == branch.Revision {
			return err
		}
		// The base has moved since a turn failed to make the preview.
		*attempt = pullrequest.Attempt{Head: attempt.Head}
	}
	if branch.Archive == "" {
		return nil
	}
	merge, stored, err := inputs.MergeSource(t.Env, tx, branch, attempt.Head)
	if err != nil {
		return err
	}
	attempt.SourceID = merge.ID
	if !stored {
		if err := tx.SaveSource(merge); err != nil {
			return fmt.Errorf("add the merge's source: %w", err)
		}
		return tx.ScheduleSource(merge.ID, t.Now())
	}
	p.Delay = cmp.Or(merge.Failure, branch.Failure)
	// Workspaces are compared with the merge, so they must have been given its base.
	followed := !t.spec().Follows() || t.doc.Progress.Seen.Revision == branch.Revision
	if branch.CheckedAt.Before(attempt.AskedAt) || branch.Failure != "" || !followed {
		return nil
	}
	if merge.Archive == "" && !merge.Terminal {
		return nil
	}
	p.Delay = ""
	attempt.SourceID = ""
	attempt.Base = branch.Revision
	attempt.BaseArchive = branch.Archive
	if merge.Archive == "" {
		attempt.Problem = withoutStep(merge)
		p.Conclude(true)
		return nil
	}
	attempt.Revision = merge.Revision
	attempt.Archive = merge.Archive
	attempt.Commit = merge.Commit
	attempt.PreviewID = ident.New(previews.IDPrefix)
	attempt.Documents = t.doc.Progress.Digest
	around := &surroundings{env: t.Env, tx: tx, c: t.connection}
	attempt.Shared, err = around.sharedMarks()
	if err != nil {
		return err
	}
	attempt.Marks, err = around.marks()
	return err
}

// withoutStep returns a fetch's failure without the address, which the pull request's readers know.
func withoutStep(src *store.Source) string {
	return strings.TrimPrefix(src.Failure, "fetch "+src.Address.Origin().String()+": ")
}

// startPreview makes the preview. Its ID is stored already, so a turn that dies here makes no second one.
func (t *turn) startPreview(ctx context.Context, branch *store.Source) error {
	p, attempt := t.p, t.p.Attempt
	_, err := t.previews.CreateForMerge(ctx, previews.Merge{
		ID: attempt.PreviewID,
		PullRequest: preview.PullRequest{
			RepositoryID: t.doc.ID, Repository: t.doc.Name, Number: p.Number, Title: p.Title, URL: p.URL,
			Author: p.Author.Login, Head: attempt.Head, Base: attempt.Base, Commit: attempt.Commit,
		},
		BaseRef: "refs/heads/" + t.branchName(branch), Archive: attempt.Archive, Revision: attempt.Revision,
	})
	if err != nil {
		return fmt.Errorf("start the preview: %w", err)
	}
	return t.edit(ctx, func(p *pullrequest.PullRequest) { p.Phase = pullrequest.Planning })
}

// takeResult concludes the attempt, if its preview has ended.
func (t *turn) takeResult(tx *store.Tx, p *pullrequest.PullRequest) error {
	made, err := previews.Read(tx, p.Attempt.PreviewID)
	if errors.Is(err, store.ErrNotFound) {
		// A damaged preview has been deleted, so the attempt begins again.
		p.Attempt = &pullrequest.Attempt{Head: p.Head}
		p.Phase = pullrequest.Fetching
		return tx.WakePullRequest(p.RepositoryID, p.Number)
	}
	if err != nil {
		return fmt.Errorf("read the preview: %w", err)
	}
	if !made.State.Ended() {
		return nil
	}
	if err := (&surroundings{env: t.Env, tx: tx, c: t.connection}).note(p.Attempt, made); err != nil {
		return err
	}
	p.Conclude(made.Failed() || made.State == preview.Canceled)
	return nil
}
