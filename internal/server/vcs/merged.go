package vcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/repository"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/forge"
	previews "furrow/internal/server/preview"
	"furrow/internal/server/repositories"
	"furrow/internal/server/reviews"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// lingerFor is how long a merge is followed after its last known run, for a dependent that no preview has foretold.
const lingerFor = time.Minute

// target is a workspace that a merge may reach.
type target struct {
	ws *workspace.Workspace
	// previewed is nil if the last preview did not affect it.
	previewed *preview.Item
	// ownCode says that its runs have commits of the branch, which show whether they come after the merge.
	ownCode bool
	// runs are the reconciler's runs since the pull request was last seen open, oldest first.
	runs []*run.Run
}

// scene is what a turn reads to follow a merge.
type scene struct {
	branch  *store.Source
	targets []*target
	// unborn are the names of the new workspaces that do not exist yet.
	unborn []string
	linked []string
}

// tendMerge is the turn of a pull request that has been merged. The runs are judged before anything is published, so
// that no apply waits for a comment that the forge refuses.
func (t *turn) tendMerge(ctx context.Context) error {
	if err := t.followMerge(ctx); err != nil {
		return err
	}
	failure := t.judgeRuns(ctx)
	if len(t.merged.runIDs) > 0 {
		// The verdicts are on the runs.
		if err := t.followMerge(ctx); err != nil {
			return errors.Join(failure, err)
		}
	}
	if err := t.publishAfter(ctx, failure); err != nil || !t.merged.final {
		return err
	}
	return t.edit(ctx, func(p *pullrequest.PullRequest) {
		p.Phase = pullrequest.Done
		p.BranchID = ""
	})
}

// followMerge finds the runs that apply a merge, and what has come of them.
func (t *turn) followMerge(ctx context.Context) error {
	if t.p.Landing == nil {
		if err := t.change(ctx, t.noticeMerge); err != nil {
			return err
		}
	}
	if t.p.MergeCommit == "" {
		t.merged.final = true
		return nil
	}
	s, err := usecase.View(ctx, t.Env, t.readScene)
	if err != nil {
		return err
	}
	if name := t.branchName(s.branch); name != "" && name != t.p.BaseBranch {
		t.merged.final = true
		return nil
	}
	landing := *t.p.Landing
	landing.Within = maps.Clone(landing.Within)
	if err := t.findLanding(ctx, s, &landing); err != nil {
		return err
	}
	unlinked := t.conclude(s, &landing)
	if len(unlinked) == 0 && usecase.SameJSON(landing, *t.p.Landing) {
		return nil
	}
	return t.change(ctx, func(tx *store.Tx, p *pullrequest.PullRequest) error {
		p.Landing = &landing
		for _, id := range unlinked {
			if err := tx.LinkRun(p.ID, id); err != nil {
				return fmt.Errorf("link run %s: %w", id, err)
			}
		}
		return nil
	})
}

func (t *turn) noticeMerge(tx *store.Tx, p *pullrequest.PullRequest) error {
	// A preview may have ended just before the merge.
	if p.Phase == pullrequest.Planning && p.Attempt.Head == p.Head && p.Previewed() == nil {
		if err := t.takeResult(tx, p); err != nil {
			return err
		}
	}
	branch, err := repositories.Branch(t.Env, tx, t.doc)
	if err != nil {
		return err
	}
	p.Phase = pullrequest.Applying
	p.BranchID = branch.ID
	p.Landing = &pullrequest.Landing{NoticedAt: t.Now().UTC()}
	if err := tx.ScheduleSource(branch.ID, t.Now()); err != nil {
		return fmt.Errorf("have the branch polled: %w", err)
	}
	// Workspaces may fetch the branch for themselves, and must have the merge before any is said to need no run.
	if _, err := tx.PollSourcesIn(p.OrgID, source.Repository(branch.Address.URL), t.Now()); err != nil {
		return fmt.Errorf("have the repository polled: %w", err)
	}
	return t.abandon(tx, p, "the pull request has been merged")
}

// earliest returns a time before which the merge had not happened, as far as Furrow can tell.
func (t *turn) earliest() time.Time {
	if t.p.OpenAt.IsZero() {
		return t.p.Landing.NoticedAt.Add(-lookEvery)
	}
	// A forge moves the branch a moment before it calls the pull request merged.
	return t.p.OpenAt.Add(-time.Minute)
}

func (t *turn) readScene(tx *store.Tx) (*scene, error) {
	caller, err := repositories.CallerFor(tx, t.doc)
	if err != nil {
		return nil, err
	}
	s := &scene{}
	s.branch, err = usecase.Optional(tx.Source(t.p.BranchID))
	if err != nil {
		return nil, fmt.Errorf("read the branch: %w", err)
	}
	if s.branch == nil {
		s.branch = &store.Source{}
	}
	s.linked, err = tx.LinkedRuns(t.p.ID)
	if err != nil {
		return nil, fmt.Errorf("list the runs that apply it: %w", err)
	}
	byID, err := t.previewedTargets(tx, s)
	if err != nil {
		return nil, err
	}
	if err := t.addRuns(tx, byID, s.linked); err != nil {
		return nil, err
	}
	for id, found := range byID {
		found.ws, err = tx.WorkspaceOrPlaceholder(id)
		if err != nil {
			return nil, fmt.Errorf("read workspace %s: %w", id, err)
		}
		address, _ := source.Parse(found.ws.Spec.Source) // A workspace may have no source.
		ref := strings.TrimPrefix(address.Ref, "refs/heads/")
		onBranch := found.ws.Spec.RunsFollowedCommit() || ref == "" || ref == t.p.BaseBranch
		found.ownCode = t.takesCodeFrom(found.ws) && onBranch
		if caller.Can(access.Read, found.ws.Scope()) {
			s.targets = append(s.targets, found)
		}
	}
	slices.SortFunc(s.targets, func(a, b *target) int {
		return cmp.Or(strings.Compare(a.name(), b.name()), strings.Compare(a.ws.ID, b.ws.ID))
	})
	return s, nil
}

func (g *target) name() string {
	if g.previewed != nil {
		return g.previewed.Name
	}
	return g.ws.Name
}

// previewedTargets returns the workspaces of the last preview, by ID. That may be a preview of an earlier head.
func (t *turn) previewedTargets(tx *store.Tx, s *scene) (map[string]*target, error) {
	byID := map[string]*target{}
	if t.p.Last == nil || t.p.Last.PreviewID == "" {
		return byID, nil
	}
	made, err := usecase.Optional(previews.Read(tx, t.p.Last.PreviewID))
	if made == nil {
		return byID, err
	}
	for _, item := range made.Affected() {
		id := item.Scope.Workspace
		if item.Effect == preview.New {
			id, err = usecase.Optional(tx.WorkspaceID(t.doc.OrgID, item.Name))
			if err != nil {
				return nil, fmt.Errorf("find workspace %s: %w", item.Name, err)
			}
		}
		if id != "" {
			byID[id] = &target{previewed: item}
		} else if slices.Contains(t.p.Last.Workspaces, item.Name) {
			s.unborn = append(s.unborn, item.Name)
		}
	}
	return byID, nil
}

// addRuns gives the targets their runs, and adds the workspaces that the merge's own commit has made run.
func (t *turn) addRuns(tx *store.Tx, byID map[string]*target, linked []string) error {
	known := slices.Collect(maps.Keys(byID))
	for _, id := range linked {
		owner, err := tx.OwnerOf(store.TableRuns, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("find the workspace of run %s: %w", id, err)
		}
		known = append(known, owner)
	}
	// Furrow may have fetched the merge only together with later commits.
	revisions := []string{t.p.MergeCommit, cmp.Or(t.p.FoundIn, t.p.MergeCommit)}
	ids, err := tx.RunsSince(t.doc.OrgID, t.earliest(), revisions, known)
	if err != nil {
		return fmt.Errorf("list the runs since the merge: %w", err)
	}
	for _, id := range ids {
		r, err := tx.Run(id)
		if err != nil {
			if store.IsDamage(err) {
				continue
			}
			return fmt.Errorf("read run %s: %w", id, err)
		}
		if !r.Managed() || r.Mode == run.Speculative || r.Operation != run.OpDeploy && r.Operation != run.OpTeardown {
			continue
		}
		// While the branch rests at the merge, a workspace may also run for a reason of its own.
		ofMerge := slices.Contains(revisions, r.Revision) && (r.Cause != nil || t.p.Previewed() == nil)
		if byID[r.WorkspaceID] == nil && ofMerge {
			byID[r.WorkspaceID] = &target{}
		}
		if found := byID[r.WorkspaceID]; found != nil {
			found.runs = append(found.runs, r)
		}
	}
	return nil
}

// tip returns the newest commit that workspaces have been given.
func (t *turn) tip(s *scene) string {
	if t.spec().Follows() {
		return t.doc.Progress.Applied.Revision
	}
	return s.branch.Revision
}

// findLanding finds out which commits hold the merge, and when Furrow came to have it.
func (t *turn) findLanding(ctx context.Context, s *scene, landing *pullrequest.Landing) error {
	var revisions []string
	if landing.At.IsZero() {
		revisions = append(revisions, t.tip(s), t.doc.Progress.Seen.Revision)
	}
	for _, revision := range revisions {
		if err := t.askWithin(ctx, landing, revision); err != nil {
			return err
		}
	}
	var first time.Time
	for _, g := range s.targets {
		for _, r := range g.runs {
			if !g.ownCode || r.Operation != run.OpDeploy {
				continue
			}
			if err := t.askWithin(ctx, landing, r.Revision); err != nil {
				return err
			}
			if landing.Within[r.Revision] && (first.IsZero() || r.CreatedAt().Before(first)) {
				first = r.CreatedAt()
			}
			if landing.Within[r.Revision] && succeeded(r) {
				break
			}
		}
	}
	if !landing.At.IsZero() || !landing.Within[t.tip(s)] && first.IsZero() {
		return nil
	}
	applied := t.doc.Progress.Applied
	landing.At = t.Now().UTC()
	switch {
	case t.spec().Follows() && applied.Revision == t.p.MergeCommit:
		landing.At = applied.At
	case t.spec().Follows():
		// A later commit has been applied, and one between may have been.
		landing.At = cmp.Or(t.p.OpenAt, applied.At)
	}
	if !first.IsZero() && first.Before(landing.At) {
		landing.At = first
	}
	return nil
}

// askWithin finds out whether the merge is in a commit's history. The usual answers need no request.
func (t *turn) askWithin(ctx context.Context, landing *pullrequest.Landing, revision string) (err error) {
	if _, known := landing.Within[revision]; known || revision == "" {
		return nil
	}
	within := revision == t.p.MergeCommit
	if !within && (t.p.Last == nil || revision != t.p.Last.Base) {
		within, err = t.forge.Contains(ctx, revision, t.p.MergeCommit)
		if err != nil && !errors.Is(err, forge.ErrNotFound) {
			return fmt.Errorf("ask whether commit %s has the merge: %w", revision, err)
		}
	}
	if landing.Within == nil {
		landing.Within = map[string]bool{}
	}
	landing.Within[revision] = within
	return nil
}

func succeeded(r *run.Run) bool { return r.Status == run.Applied || r.Status == run.PlannedAndFinished }

// applying returns the runs that have the merge, up to the first that succeeds.
func (g *target) applying(landing pullrequest.Landing) (runs []*run.Run) {
	for _, r := range g.runs {
		has := !landing.At.IsZero() && !r.CreatedAt().Before(landing.At)
		if g.ownCode && r.Operation == run.OpDeploy {
			has = landing.Within[r.Revision]
		}
		if !has {
			continue
		}
		runs = append(runs, r)
		if succeeded(r) {
			break
		}
	}
	return runs
}

// conclude sets t.merged, and returns the runs that are not linked to the pull request yet.
func (t *turn) conclude(s *scene, landing *pullrequest.Landing) (unlinked []string) {
	landed := !landing.At.IsZero()
	result := aftermath{final: landed}
	progress := t.doc.Progress
	refused := progress.Reason == repository.ReasonBrokenCommit || progress.Reason == repository.ReasonRefused
	if !landed && refused && landing.Within[progress.Seen.Revision] {
		result.refusal = progress.Error
	}
	latest := landing.At
	for _, g := range s.targets {
		if slices.Contains(landing.Unmoved, g.ws.ID) {
			result.applies = append(result.applies, g.unmoved())
			continue
		}
		runs := g.applying(*landing)
		for _, r := range runs {
			result.runIDs = append(result.runIDs, r.ID)
			if !slices.Contains(s.linked, r.ID) {
				unlinked = append(unlinked, r.ID)
			}
			if at := r.Timeline[len(r.Timeline)-1].At; at.After(latest) {
				latest = at
			}
		}
		apply, final := t.describeApply(g, runs, landed)
		result.applies = append(result.applies, apply)
		if apply.Result == g.unmoved().Result && t.Now().Sub(landing.At) >= lingerFor {
			landing.Unmoved = append(slices.Clone(landing.Unmoved), g.ws.ID)
		}
		result.final = result.final && final
		result.busy = result.busy || landed && len(runs) == 0 && g.ws.Busy(t.Now())
	}
	for _, name := range s.unborn {
		result.applies = append(result.applies, unbornApply(name, landed))
	}
	result.final = result.final && t.Now().Sub(latest) >= lingerFor
	t.merged = result
	return unlinked
}

// judgeRuns has each run that applies the merge compared with the preview.
func (t *turn) judgeRuns(ctx context.Context) error {
	var failures []error
	for _, id := range t.merged.runIDs {
		err := reviews.Settle(ctx, t.Env, t.forge, t.p, id)
		if errors.Is(err, forge.ErrRateLimited) || errors.Is(err, forge.ErrDown) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
