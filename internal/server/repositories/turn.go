package repositories

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// retryEvery is how soon a failure is tried again if nothing announces its mending, as a team's new grant does not.
const retryEvery = 10 * time.Second

// errOvertaken ends a turn whose Repository or branch has changed meanwhile.
var errOvertaken = errors.New("overtaken")

// obstacle is what keeps a Repository from being Ready. It is shown in the status, and is no failure of the server.
type obstacle struct {
	reason  workspace.Reason
	message string
}

func (o obstacle) Error() string { return o.message }

// asObstacle gives a reason to an error that is meant for users.
func asObstacle(reason workspace.Reason, err error) error {
	if fault.CodeOf(err) == "" {
		return err
	}
	return obstacle{reason, fault.Message(err)}
}

// turn is one look at a Repository. It reads and parses outside any write, and checks at each write that the Repository
// is still as it was read.
type turn struct {
	*Service
	taker string
	doc   *store.Document
	// branch is the source that is followed, once it has been fetched since the Repository was applied.
	branch *store.Source
}

func (s *Service) follow(ctx context.Context, id, taker string) error {
	doc, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*store.Document, error) {
		return usecase.Optional(tx.DocumentByID(id))
	})
	if doc == nil {
		// A damaged Repository shows its damage in its status, and is looked at again when the turn runs out.
		return usecase.UnlessDamage(err)
	}
	t := &turn{Service: s, taker: taker, doc: doc}
	err = t.catchUp(ctx)
	if blocked, ok := errors.AsType[obstacle](err); ok {
		err = t.report(ctx, blocked)
	}
	if errors.Is(err, errOvertaken) {
		return s.Store.Update(ctx, func(tx *store.Tx) error { return t.putBack(tx, s.Now()) })
	}
	return err
}

func (t *turn) spec() repository.Spec { return *t.doc.Spec.Repository }

func (t *turn) catchUp(ctx context.Context) error {
	if err := t.checkSecrets(ctx); err != nil {
		return err
	}
	if !t.spec().Follows() || t.doc.Deleting {
		return t.change(ctx, func(tx *store.Tx, p *repository.Progress) error {
			*p = repository.Progress{AskedAt: p.AskedAt, AppToken: p.AppToken}
			if err := tx.FollowSource(t.doc.ID, ""); err != nil {
				return fmt.Errorf("let go of the branch: %w", err)
			}
			return t.putBack(tx, time.Time{})
		})
	}
	if err := t.awaitBranch(ctx); err != nil || t.branch == nil {
		return err
	}
	p := t.doc.Progress
	switch {
	case t.branch.Failure != "":
		message := "Could not fetch " + t.branch.Address.String() + ": " + t.branch.Failure + "\nFurrow keeps trying."
		return obstacle{workspace.ReasonFetchFailed, message}
	case p.Pending:
	case p.Reason == repository.ReasonBrokenCommit && p.Seen.Revision == t.branch.Revision:
		return obstacle{p.Reason, p.Error}
	case p.Applied.Revision == t.branch.Revision && p.Archive == t.branch.Archive && p.Reason != repository.ReasonRefused:
		return t.change(ctx, t.succeed)
	}
	return t.applyBranch(ctx)
}

// awaitBranch has the branch polled, and sets t.branch if it has been fetched since that was asked for.
func (t *turn) awaitBranch(ctx context.Context) error {
	return t.change(ctx, func(tx *store.Tx, p *repository.Progress) error {
		t.branch = nil
		poolID, err := poolOf(tx, t.doc)
		if err != nil {
			return err
		}
		src, stored, err := inputs.BranchSource(t.Env, tx, t.doc, poolID)
		if err != nil {
			return asObstacle(workspace.ReasonFetchFailed, err)
		}
		if !stored {
			if err := tx.SaveSource(src); err != nil {
				return fmt.Errorf("add the source: %w", err)
			}
		}
		if err := tx.FollowSource(t.doc.ID, src.ID); err != nil {
			return fmt.Errorf("follow the source: %w", err)
		}
		if !src.CheckedAt.Before(p.AskedAt) {
			t.branch = src
			return nil
		}
		// The end of the fetch makes the Repository due.
		if src.QueuedAt.Before(p.AskedAt) {
			return tx.ScheduleSource(src.ID, t.Now())
		}
		return nil
	})
}

// change lets edit change the progress, in a transaction that holds the organization's lock, as every apply does.
func (t *turn) change(ctx context.Context, edit func(*store.Tx, *repository.Progress) error) error {
	var doc *store.Document
	err := t.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if err := tx.LockOrganization(t.doc.OrgID); err != nil {
			return fmt.Errorf("lock the organization: %w", err)
		}
		doc, err = usecase.Optional(tx.DocumentByID(t.doc.ID))
		if err != nil {
			return fmt.Errorf("read the Repository: %w", err)
		}
		if doc == nil || !usecase.SameJSON(doc, t.doc) {
			return errOvertaken
		}
		if err := edit(tx, &doc.Progress); err != nil || usecase.SameJSON(doc.Progress, t.doc.Progress) {
			return err
		}
		return tx.SaveDocument(doc)
	})
	if err == nil {
		t.doc = doc
	}
	return err
}

// succeed ends a turn in which nothing stood in the way.
func (t *turn) succeed(tx *store.Tx, p *repository.Progress) error {
	t.noteOutcome(p, obstacle{})
	return t.putBack(tx, time.Time{})
}

func (t *turn) noteOutcome(p *repository.Progress, blocked obstacle) {
	if t.branch != nil && t.branch.Revision != "" && t.branch.Revision != p.Seen.Revision {
		p.Seen = t.commitNow()
	}
	p.Pending = false
	p.Reason = blocked.reason
	p.Error = blocked.message
}

func (t *turn) commitNow() repository.Commit {
	return repository.Commit{Revision: t.branch.Revision, Commit: t.branch.Commit, At: t.Now().UTC()}
}

// report ends a turn that met an obstacle.
func (t *turn) report(ctx context.Context, blocked obstacle) error {
	return t.change(ctx, func(tx *store.Tx, p *repository.Progress) error {
		before := *p
		if p.Pending {
			// The apply that was asked for is still owed, whether or not the documents change.
			p.Archive = ""
			p.Digest = ""
		}
		t.noteOutcome(p, blocked)
		ofCommit := blocked.reason == repository.ReasonBrokenCommit || blocked.reason == repository.ReasonRefused
		if ofCommit && (before.Seen.Revision != p.Seen.Revision || before.Reason != p.Reason) {
			if err := t.audit(tx, "repository.refuse", "commit "+p.Seen.Revision+": "+string(p.Reason)); err != nil {
				return err
			}
		}
		if blocked.reason == repository.ReasonBrokenCommit {
			return t.putBack(tx, time.Time{})
		}
		return t.putBack(tx, t.Now().Add(retryEvery))
	})
}

// putBack sets when the Repository is due next, at the latest when its token must be renewed.
func (t *turn) putBack(tx *store.Tx, due time.Time) error {
	if due.IsZero() {
		due = t.doc.Progress.AppToken.RenewAt
	}
	if err := tx.PutBackRepository(t.doc.ID, t.taker, due); err != nil {
		return fmt.Errorf("schedule the Repository: %w", err)
	}
	return nil
}

func (t *turn) audit(tx *store.Tx, action, detail string) error {
	if err := t.RecordAudit(tx, actor(t.doc), projectOf(t.doc), action, t.doc.Name, detail); err != nil {
		return fmt.Errorf("audit %s: %w", action, err)
	}
	return nil
}
