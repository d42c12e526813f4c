package reviews

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/affected"
	"furrow/internal/core/mask"
	"furrow/internal/core/preview"
	"furrow/internal/core/ptr"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/readset"
	"furrow/internal/core/review"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/terraform/planjson"
)

// digests belong to a preview's run.
func digests(runID string) store.Value[review.Plan] {
	return store.Value[review.Plan]{Owner: runID, Name: "plan-digests"}
}

// errUnreadable stands for whatever keeps two plans from being compared. Such plans do not match.
var errUnreadable = errors.New("a plan cannot be read")

// digestPlan digests the JSON that the run's plan has uploaded.
func digestPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, secrets []string, earlier []review.Plan) (review.Plan, error) {
	shown, err := wtx.Tx.Blob(blob.Artifact(r.ID, protocol.PlanJSON))
	if err != nil {
		return nil, fmt.Errorf("read the plan's JSON: %w", err)
	}
	purpose := "review " + wtx.Workspace.OrgID
	plan, err := planjson.Digester{
		Digest:  func(data []byte) string { return wtx.Env.Store.Fingerprint(purpose, data) },
		Masker:  mask.New(secrets),
		Earlier: earlier,
	}.Digests(shown)
	if err != nil {
		return nil, errUnreadable
	}
	return plan, nil
}

func isUnreadable(err error) bool {
	return errors.Is(err, errUnreadable) || errors.Is(err, store.ErrNotFound) || errors.Is(err, affected.ErrMissing) ||
		store.IsDamage(err)
}

// KeepPreviewPlan stores the digests of a plan that has succeeded, if it is part of a pull request's preview.
func KeepPreviewPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs) error {
	p, err := wtx.Tx.Preview(r.PreviewID)
	if err != nil {
		return fmt.Errorf("read the preview: %w", err)
	}
	if p.PullRequest == nil {
		return nil
	}
	plan, err := digestPlan(wtx, r, slices.Concat(in.Secrets, in.FormerSecrets, in.Preview.Secrets()), nil)
	if isUnreadable(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := digests(r.ID).Put(wtx.Tx, plan.Pruned()); err != nil {
		return fmt.Errorf("save the plan's digests: %w", err)
	}
	return nil
}

// candidate is the preview of one workspace in a pull request that is open, or whose merge is being applied.
type candidate struct {
	pull *pullrequest.PullRequest
	// obstacle says why no plan can match.
	obstacle string
	side     review.Side
	reads    *readset.Set
}

const unreadable = "The plans cannot be compared, because one of them, or its code, is no longer stored whole."

// ComparePlan compares a plan that has succeeded with the previews of the workspace, and stores the results for Settle.
func ComparePlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res run.Result) error {
	if !r.Converges() && r.Operation != run.OpTeardown {
		return nil
	}
	candidates, err := candidatesFor(wtx)
	if err != nil || len(candidates) == 0 {
		return err
	}
	actual := review.Side{
		Spec: wtx.Workspace.Spec, Code: in.Code(), Engine: cmp.Or(res.Engine, r.Engine),
		Resolved: run.Resolved{LockFile: res.LockFile, Modules: res.Modules.Installed},
	}
	var earlier []review.Plan
	for _, c := range candidates {
		earlier = append(earlier, c.side.Plan)
	}
	secrets := slices.Concat(in.Secrets, in.FormerSecrets)
	actual.Plan, err = digestPlan(wtx, r, secrets, earlier)
	if err != nil && !isUnreadable(err) {
		return err
	}
	results := map[string]comparison{}
	var all, matching []string
	for _, c := range candidates {
		differences, err := c.compare(wtx, r, actual, in, res.Reads)
		if err != nil {
			return err
		}
		results[c.pull.Last.PreviewID] = comparison{Differences: differences}
		all = append(all, c.pull.ID)
		if len(differences) == 0 {
			matching = append(matching, c.pull.ID)
		}
	}
	r.AwaitedReviews = all
	if len(matching) > 0 {
		r.AwaitedReviews = matching
	}
	if err := comparisons(r.ID).Put(wtx.Tx, results); err != nil {
		return fmt.Errorf("save how the plan compares with previews: %w", err)
	}
	return nil
}

func (c candidate) compare(
	wtx *lifecycle.WorkspaceTx, r *run.Run, actual review.Side, in run.Inputs, reads *readset.Set,
) ([]string, error) {
	switch {
	case c.obstacle != "":
		return []string{c.obstacle}, nil
	case actual.Plan == nil:
		return []string{unreadable}, nil
	case r.Generation != wtx.Workspace.Generation:
		return []string{"The spec changed while the plan was made."}, nil
	}
	everything := readset.Everything("a plan did not say what it read")
	both := readset.Merge(ptr.Deref(c.reads, everything), ptr.Deref(reads, everything))
	changed, err := wtx.CodeChanges(c.side.Code.Archive, in, both)
	if isUnreadable(err) {
		return []string{unreadable}, nil
	}
	if err != nil {
		return nil, err
	}
	return review.Compare(c.side, actual, changed), nil
}

func candidatesFor(wtx *lifecycle.WorkspaceTx) (candidates []candidate, err error) {
	ws := wtx.Workspace
	pulls, err := wtx.Tx.EveryActivePullRequest()
	if err != nil {
		return nil, fmt.Errorf("list the pull requests: %w", err)
	}
	for _, pull := range pulls {
		last := pull.Previewed()
		if pull.OrgID != ws.OrgID || last == nil || !slices.Contains(last.Workspaces, ws.Name) {
			continue
		}
		c := candidate{pull: pull}
		switch err := c.load(wtx.Tx, ws.Name); {
		case isUnreadable(err):
			c.obstacle = unreadable
		case err != nil:
			return nil, fmt.Errorf("read preview %s: %w", last.PreviewID, err)
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func (c *candidate) load(tx *store.Tx, name string) error {
	p, err := tx.Preview(c.pull.Last.PreviewID)
	if err != nil {
		return err
	}
	item := ptr.Deref(p.Item(name), preview.Item{})
	switch {
	case p.State != preview.Finished:
		c.obstacle = "The preview did not finish, so it did not show all that the change does."
	case item.Result == preview.Deferred:
		c.obstacle = "The preview of this workspace was deferred, so it did not show the whole plan."
	case item.Result == preview.Failed:
		c.obstacle = "The preview of this workspace failed."
	case item.RunID == "" || item.Result == preview.Pending:
		c.obstacle = notPreviewed
	}
	if c.obstacle != "" {
		return nil
	}
	r, err := tx.Run(item.RunID)
	if err != nil {
		return err
	}
	basis, err := blob.PreviewBasis(r.ID).Get(tx)
	if err != nil {
		return err
	}
	c.reads = basis.Reads
	c.side = review.Side{Spec: basis.Spec, Code: basis.Code, Engine: r.Engine, Resolved: basis.Resolved}
	c.side.Plan, err = digests(r.ID).Get(tx)
	return err
}
