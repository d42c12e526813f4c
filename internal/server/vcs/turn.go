package vcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/forge"
	"furrow/internal/previewreport"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// lookEvery finds what moves nothing in a listing, such as a deleted comment or a right that an author has gained.
	lookEvery = time.Hour
	// keptFor is how long a closed pull request is remembered, and how long a merge is followed.
	keptFor = preview.KeptFor
)

// turn is one server's work on one pull request.
type turn struct {
	*Service
	store.Turn
	*connection
	forge forge.Forge
	// p changes only through change, so it is always as it is stored.
	p *pullrequest.PullRequest
	// looked says that the forge has been asked in this turn, and conversation is its comments, once they are read.
	looked       bool
	conversation *[]forge.Comment
	// merged is what has come of the merge, if there is one.
	merged aftermath
}

// aftermath is what has come of a merge so far.
type aftermath struct {
	applies []previewreport.Apply
	// runIDs are the runs that apply it.
	runIDs []string
	// refusal is why the Repository has not applied the merge's commit.
	refusal string
	// final says that no workspace has anything left to do. busy says that one is about to start a run, or may be.
	final, busy bool
}

// tend is a pull request's turn. It returns when the next is due, if nothing wakes it.
func (s *Service) tend(ctx context.Context, taken store.Turn) (due time.Time, err error) {
	t := &turn{Service: s, Turn: taken}
	err = s.Store.View(ctx, func(tx *store.Tx) (err error) {
		t.p, err = tx.PullRequest(taken.ID)
		if err != nil {
			return fmt.Errorf("read the pull request: %w", err)
		}
		t.connection, err = readConnection(tx, t.p.RepositoryID)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return due, errOvertaken
	}
	if err != nil {
		return due, err
	}
	if !t.owns(t.p) {
		return due, t.forget(ctx, "its Repository has been deleted or changed")
	}
	for _, notBefore := range []time.Time{t.pausedUntil, t.p.Trouble.At.Add(firstRetry)} {
		if s.Now().Before(notBefore) {
			return notBefore, nil
		}
	}
	err = t.converge(ctx)
	if errors.Is(err, errGone) {
		return due, t.forget(ctx, "the pull request has been deleted")
	}
	if err != nil {
		return t.report(ctx, err)
	}
	return t.nextDue(), t.edit(ctx, func(p *pullrequest.PullRequest) { p.Trouble = pullrequest.Trouble{} })
}

// errGone says that there is nothing left to know of a pull request.
var errGone = errors.New("gone")

func (t *turn) converge(ctx context.Context) (err error) {
	if t.p.Phase == pullrequest.Done && t.p.State == pullrequest.Merged {
		return nil
	}
	if t.p.Landing != nil && t.Now().Sub(t.p.Landing.NoticedAt) >= keptFor {
		return errGone
	}
	t.forge, err = t.clientOf(t.connection)
	if err != nil {
		return err
	}
	age := t.Now().Sub(t.p.LookedAt)
	if t.Asked != t.p.Answered || t.p.State == pullrequest.Open && (age >= lookEvery || t.p.Head == "") {
		if err := t.look(ctx); err != nil {
			return err
		}
	} else if t.p.Phase == pullrequest.Done && age >= keptFor {
		return errGone
	}
	var stepErr error
	switch t.p.State {
	case pullrequest.Open:
		stepErr = t.keepPreviewed(ctx)
	case pullrequest.Closed:
		stepErr = t.close(ctx)
	case pullrequest.Merged:
		return t.tendMerge(ctx)
	}
	return t.publishAfter(ctx, stepErr)
}

// publishAfter publishes even after a failure, since what is stored is sound, unless the forge wants no more requests.
func (t *turn) publishAfter(ctx context.Context, failure error) error {
	if errors.Is(failure, forge.ErrRateLimited) || errors.Is(failure, errOvertaken) {
		return failure
	}
	return errors.Join(failure, t.publish(ctx))
}

// look asks the forge about the pull request, whether its head may be planned, and whether anyone wants
// it planned again.
func (t *turn) look(ctx context.Context) error {
	pull, err := t.forge.PullRequest(ctx, t.p.Number)
	if errors.Is(err, forge.ErrNotFound) {
		// A token that has lost its access gets the same answer, but then the listing fails too.
		open, listErr := t.forge.OpenPullRequests(ctx)
		isIt := func(other forge.PullRequest) bool { return other.Number == t.p.Number }
		if listErr == nil && !slices.ContainsFunc(open, isIt) {
			return errGone
		}
	}
	if err != nil {
		return fmt.Errorf("read the pull request: %w", err)
	}
	allowed := t.p.Allowed
	if pull.State == forge.Open && pull.Head != "" && allowed.Head != pull.Head {
		allowed, err = t.findAllowance(ctx, pull)
		if err != nil {
			return err
		}
	}
	command, again := t.p.LastCommand, false
	if pull.State == forge.Open {
		command, again, err = t.findPlanCommand(ctx)
		if err != nil {
			return err
		}
	}
	t.looked = true
	return t.change(ctx, func(tx *store.Tx, p *pullrequest.PullRequest) error {
		if allowed != p.Allowed && allowed.By != "" && !allowedInFurrow(allowed) {
			if err := t.auditAllowance(tx, allowed); err != nil {
				return err
			}
		}
		p.Observe(factsOf(pull), allowed, t.Now())
		p.Answered = t.Asked
		p.LastCommand = command
		p.PlanAgain = p.PlanAgain || again
		return nil
	})
}

// close ends the work on a pull request that was closed without a merge.
func (t *turn) close(ctx context.Context) error {
	if t.p.Phase == pullrequest.Done {
		return nil
	}
	return t.change(ctx, func(tx *store.Tx, p *pullrequest.PullRequest) error {
		p.Phase = pullrequest.Done
		p.BranchID = ""
		return t.abandon(tx, p, "the pull request has been closed")
	})
}

// forget deletes the pull request. One that was merged is kept, since runs link to it.
func (t *turn) forget(ctx context.Context, why string) error {
	return t.change(ctx, func(tx *store.Tx, p *pullrequest.PullRequest) error {
		p.Phase = pullrequest.Done
		p.BranchID = ""
		if err := t.abandon(tx, p, why); err != nil || p.State == pullrequest.Merged {
			return err
		}
		p.State = pullrequest.Closed
		return tx.DeletePullRequest(t.Turn)
	})
}

// report ends a turn that has failed.
func (t *turn) report(ctx context.Context, failure error) (time.Time, error) {
	trouble, shown := troubleOf(failure, t.p.Trouble, t.Now())
	if !shown || errors.Is(failure, errOvertaken) {
		return time.Time{}, failure
	}
	return retryAt(trouble), t.record(ctx, func(tx *store.Tx) error {
		if err := holding(tx, t.Turn); err != nil {
			return err
		}
		if err := obeyRateLimit(tx, t.doc.ID, failure); err != nil {
			return err
		}
		p := *t.p
		p.Trouble = trouble
		return tx.SavePullRequest(&p)
	})
}

func (t *turn) nextDue() time.Time {
	switch {
	case t.p.Phase == pullrequest.Done && t.p.State == pullrequest.Merged:
		return time.Time{}
	case t.p.Phase == pullrequest.Done:
		return t.p.LookedAt.Add(keptFor)
	case t.merged.busy, t.p.Head == "":
		return t.Now().Add(settleEvery)
	case t.p.Attempt != nil, t.p.Phase == pullrequest.Applying, t.p.Phase == pullrequest.Fetching:
		// These are woken, so the timer is only for a wake-up that has lost a race.
		return t.Now().Add(min(t.PollInterval, time.Minute))
	}
	return t.p.LookedAt.Add(lookEvery)
}

// change lets edit change a copy of the pull request, in a transaction that holds the turn.
func (t *turn) change(ctx context.Context, edit func(*store.Tx, *pullrequest.PullRequest) error) error {
	var p *pullrequest.PullRequest
	err := t.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if err := holding(tx, t.Turn); err != nil {
			return err
		}
		p, err = copyOf(t.p)
		if err != nil {
			return err
		}
		if err := edit(tx, p); err != nil || usecase.SameJSON(p, t.p) {
			return err
		}
		if err := t.tellOthers(tx, p); err != nil {
			return err
		}
		return tx.SavePullRequest(p)
	})
	if err == nil {
		t.p = p
	}
	return err
}

// edit is change for an edit that needs no transaction. If it changes nothing, nothing is written.
func (t *turn) edit(ctx context.Context, edit func(*pullrequest.PullRequest)) error {
	edited, err := copyOf(t.p)
	if err != nil {
		return err
	}
	edit(edited)
	if usecase.SameJSON(edited, t.p) {
		return nil
	}
	return t.change(ctx, func(_ *store.Tx, p *pullrequest.PullRequest) error {
		*p = *edited
		return nil
	})
}

func copyOf(p *pullrequest.PullRequest) (*pullrequest.PullRequest, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, fmt.Errorf("encode the pull request: %w", err)
	}
	var copied pullrequest.PullRequest
	if err := json.Unmarshal(encoded, &copied); err != nil {
		return nil, fmt.Errorf("decode the pull request: %w", err)
	}
	return &copied, nil
}

// tellOthers wakes whatever the change from t.p to p concerns.
func (t *turn) tellOthers(tx *store.Tx, p *pullrequest.PullRequest) error {
	// A source that nothing uses is deleted when it is next due.
	for _, id := range []string{t.p.SourceID(), t.p.BranchID} {
		if id == "" || id == p.SourceID() || id == p.BranchID {
			continue
		}
		if err := tx.ScheduleSource(id, t.Now()); err != nil {
			return fmt.Errorf("let go of a source: %w", err)
		}
	}
	// The watch compares results with each other and with the base, and reads Posted to do so.
	if !slices.Equal(t.p.Touches(), p.Touches()) || p.AtRest() && p.Posted.Overlaps != t.p.Posted.Overlaps {
		if err := tx.WakeForgeWatch(p.RepositoryID); err != nil {
			return fmt.Errorf("wake the watch: %w", err)
		}
	}
	return nil
}
