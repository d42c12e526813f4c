package reviews

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/gate"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/run"
	"furrow/internal/forge"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Settle records on a run how its plan compares with the preview of a merged pull request that the run applies.
// If the plan matches and waits for a review, Settle asks the forge, and an approval that counts lets the run go on.
//
// It does nothing before the plan has ended, or once the matter is settled. Call it outside any transaction, and again
// after an error, which may be the forge's.
func Settle(
	ctx context.Context, env *usecase.Env, host forge.Forge, pull *pullrequest.PullRequest, runID string,
) error {
	open, err := usecase.View(ctx, env, func(tx *store.Tx) (*question, error) { return ask(tx, pull, runID) })
	if errors.Is(err, store.ErrNotFound) || err == nil && open == nil {
		return nil
	}
	if err != nil {
		return err
	}
	var forgeErr error
	if open.needsApproval {
		var found verdict
		found, forgeErr = findApproval(ctx, host, pull)
		open.review.ApprovedBy = found.approvedBy
		open.review.Unapproved = found.unapproved
	}
	if forgeErr != nil {
		open.review.Asking = true
		open.review.Unapproved = "Furrow goes on trying to find out who approved it: " + fault.Message(forgeErr) + "."
	}
	err = env.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(open.workspaceID)
		if err != nil {
			return fmt.Errorf("lock the workspace: %w", err)
		}
		return lifecycle.WithLockedWorkspace(env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			return record(wtx, runID, open.review, pull)
		})
	})
	return errors.Join(forgeErr, err)
}

// question is a run's review, as far as it can be made without the forge.
type question struct {
	workspaceID   string
	review        run.Review
	needsApproval bool
}

// ask returns nil if there is nothing to settle.
func ask(tx *store.Tx, pull *pullrequest.PullRequest, runID string) (*question, error) {
	r, err := tx.Run(runID)
	if err != nil {
		return nil, fmt.Errorf("read the run: %w", err)
	}
	earlier := r.ReviewOf(pull.ID)
	if pull.State != pullrequest.Merged || !r.HasPlan() || earlier != nil && !earlier.Asking {
		return nil, nil
	}
	ws, err := tx.Workspace(r.WorkspaceID)
	if err != nil {
		return nil, fmt.Errorf("read the workspace: %w", err)
	}
	repository, err := tx.DocumentByID(pull.RepositoryID)
	if err != nil {
		return nil, fmt.Errorf("read the Repository: %w", err)
	}
	result, err := loadComparison(tx, runID, pull)
	if err != nil {
		return nil, err
	}
	q := &question{workspaceID: ws.ID, review: run.Review{
		PullRequestID: pull.ID, Repository: repository.Name, Number: pull.Number,
		Matches: len(result.Differences) == 0, Differences: result.Differences,
	}}
	if last := pull.Previewed(); last != nil {
		q.review.PreviewID = last.PreviewID
	}
	undecided := r.Converges() && r.HasChanges && !r.Done() && !r.Reached(run.Confirmed)
	q.needsApproval = q.review.Matches && undecided && ws.TakesReviews()
	return q, nil
}

func record(wtx *lifecycle.WorkspaceTx, runID string, v run.Review, pull *pullrequest.PullRequest) error {
	r, err := wtx.Run(runID)
	if err != nil {
		return err
	}
	if earlier := r.ReviewOf(pull.ID); earlier != nil && (!earlier.Asking || reflect.DeepEqual(*earlier, v)) {
		return nil
	}
	r.RecordReview(v)
	if !v.Approves() {
		return nil
	}
	r.Gates = gate.AfterReview(wtx.Workspace, r.Gates)
	by := access.Caller{Kind: access.KindTeam, ID: pull.RepositoryID, Name: "repository:" + v.Repository}
	return wtx.Audit(by, "run.review", "%s matches the preview of %s, which %s approved at commit %s",
		r.ID, v.PullRequest(), v.ApprovedBy, pull.Head)
}
