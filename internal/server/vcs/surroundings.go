package vcs

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/affected"
	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/readset"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/previewreport"
	"furrow/internal/server/lifecycle"
	previews "furrow/internal/server/preview"
	"furrow/internal/server/repositories"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// verdict says whether a new preview could have another result than the last.
type verdict int

const (
	fresh verdict = iota
	stale
	// unsettled waits for a workspace that is busy, since a preview made now would be stale when that has finished.
	unsettled
)

// surroundings are the branch and the workspaces, as one transaction sees them.
type surroundings struct {
	env *usecase.Env
	tx  *store.Tx
	c   *connection
	// loaded is the organization's workspaces, once they have been read.
	loaded []*workspace.Workspace
	// shared is sharedMarks, once they have been read.
	shared map[string]string
}

func (s *surroundings) workspaces() ([]*workspace.Workspace, error) {
	if s.loaded != nil {
		return s.loaded, nil
	}
	all := []*workspace.Workspace{}
	for after := ""; ; {
		page, err := s.tx.WorkspacesAfter(access.Everything(s.c.doc.OrgID), after, usecase.PageSize)
		if err != nil {
			return nil, fmt.Errorf("list the workspaces: %w", err)
		}
		all = append(all, page...)
		if len(page) < usecase.PageSize {
			s.loaded = all
			return all, nil
		}
		after = page[len(page)-1].Name
	}
}

// markOf changes when a workspace is given other inputs, and when it applies them.
func markOf(ws *workspace.Workspace) string {
	applied := ""
	if ws.Applied != nil {
		applied = ws.Applied.Fingerprint
	}
	const length = 12
	return digest([]string{ws.ID, fmt.Sprint(ws.Generation), ws.Desired, applied})[:length]
}

// marks returns the mark of every workspace, since it is not known yet which of them the preview will concern.
func (s *surroundings) marks() (map[string]string, error) {
	all, err := s.workspaces()
	marks := map[string]string{}
	for _, ws := range all {
		marks[ws.Name] = markOf(ws)
	}
	return marks, err
}

// takesCodeFrom reports whether the workspace's code is in the Repository's repository.
func (c *connection) takesCodeFrom(ws *workspace.Workspace) bool {
	if ws.Spec.RunsFollowedCommit() {
		return ws.Followed != nil && ws.Followed.RepositoryID == c.doc.ID
	}
	address, _ := source.Parse(ws.Spec.Source) // A workspace may have no source.
	return ws.Spec.Upload == nil && c.spec().Holds(address)
}

// related returns the workspaces that bear on an attempt's result: those that it has looked at, those that depend on
// one that it affects, and those that read a file that it changes.
func (s *surroundings) related(attempt *pullrequest.Attempt) (related []*workspace.Workspace, err error) {
	all, err := s.workspaces()
	if err != nil {
		return nil, err
	}
	diff := lifecycle.Differ(s.env, s.tx, s.c.doc.OrgID)
	isAffected := func(name string) bool { return slices.Contains(attempt.Workspaces, name) }
	for _, ws := range all {
		bears := slices.Contains(attempt.Watched, ws.Name) || slices.ContainsFunc(ws.Upstreams(), isAffected)
		if code := ws.Code.Current(); !bears && code != nil && s.c.takesCodeFrom(ws) {
			base := affected.Copy{Archive: attempt.BaseArchive, Subdir: code.Given.Subdir}
			bears, err = affected.Touched(code.Set(), ws.Spec.Paths, base, affected.Copy{Archive: attempt.Archive}, diff)
			if err != nil {
				return nil, fmt.Errorf("find what the merge changes: %w", err)
			}
		}
		if bears {
			related = append(related, ws)
		}
	}
	return related, nil
}

// note records what the result of an ended preview depends on.
func (s *surroundings) note(attempt *pullrequest.Attempt, made *preview.Preview) error {
	caller, err := repositories.CallerFor(s.tx, s.c.doc)
	if err != nil {
		return err
	}
	shown, err := previews.Describe(s.tx, caller, made, true)
	if err != nil {
		return fmt.Errorf("describe the preview: %w", err)
	}
	for _, ws := range shown.Workspaces {
		attempt.Workspaces = append(attempt.Workspaces, ws.Name)
	}
	var sets []readset.Set
	if made.State != preview.Finished {
		sets = append(sets, readset.Everything("the preview did not finish"))
	}
	editsShared := false
	used := map[string]string{}
	for _, item := range made.Items {
		attempt.Watched = append(attempt.Watched, item.Name)
		editsShared = editsShared || len(item.Why.Documents) > 0
		reads, proposed, err := s.dependenciesOf(item)
		if err != nil {
			return err
		}
		sets = append(sets, reads)
		if proposed == nil {
			continue
		}
		attempt.Watched = append(attempt.Watched, (&workspace.Workspace{Spec: *proposed}).Upstreams()...)
		for _, key := range sharedKeysOf(*proposed) {
			used[key] = attempt.Shared[key]
		}
	}
	attempt.Shared = used
	attempt.Reads = readset.Merge(sets...)
	if !editsShared {
		attempt.Documents = ""
	}
	related, err := s.related(attempt)
	maps.DeleteFunc(attempt.Marks, func(name, _ string) bool {
		return !slices.ContainsFunc(related, func(ws *workspace.Workspace) bool { return ws.Name == name })
	})
	return err
}

// dependenciesOf returns what an item's plan has read, and its spec if only the pull request has that.
func (s *surroundings) dependenciesOf(item *preview.Item) (reads readset.Set, proposed *workspace.Spec, err error) {
	unknown := readset.Everything("a plan has not said what it reads")
	if item.RunID == "" {
		if item.Result == preview.Failed {
			return unknown, nil, nil
		}
		return reads, nil, nil
	}
	basis, err := previews.BasisOf(s.tx, item)
	if errors.Is(err, store.ErrNotFound) {
		return unknown, nil, nil
	}
	if err != nil {
		return reads, nil, fmt.Errorf("read what the plan of %s was made from: %w", item.Name, err)
	}
	if item.Effect != preview.Unedited {
		proposed = &basis.Spec
	}
	if basis.Reads == nil {
		return unknown, proposed, nil
	}
	return *basis.Reads, proposed, nil
}

// judge says whether anything has happened that could change a pull request's last result.
func (s *surroundings) judge(p *pullrequest.PullRequest) (verdict, error) {
	last := p.Last
	branch, err := usecase.Optional(s.tx.Source(p.BranchID))
	if err != nil {
		return fresh, fmt.Errorf("read the branch: %w", err)
	}
	if branch == nil || branch.Archive == "" || branch.Address != s.c.spec().Address() {
		return stale, nil
	}
	if s.c.spec().Follows() && s.c.doc.Progress.Seen.Revision != branch.Revision {
		// The Repository wakes the watch once it has applied the commit.
		return fresh, nil
	}
	if last.PreviewID == "" {
		return staleIf(branch.Revision != last.Base), nil
	}
	if kept, err := s.tx.Has(store.TablePreviews, last.PreviewID); err != nil || !kept {
		return stale, err
	}
	collides, read, err := s.compareBase(last, branch)
	if err != nil || collides {
		return stale, err
	}
	related, err := s.related(last)
	if err != nil {
		return fresh, err
	}
	changed, err := s.sharedChanged(last.Shared)
	if err != nil {
		return fresh, err
	}
	changed = changed || read || last.Documents != "" && last.Documents != s.c.doc.Progress.Digest
	busy := false
	for _, ws := range related {
		changed = changed || last.Marks[ws.Name] != markOf(ws)
		busy = busy || ws.Busy(s.env.Now())
	}
	for name := range last.Marks {
		changed = changed || !slices.ContainsFunc(s.loaded, func(ws *workspace.Workspace) bool { return ws.Name == name })
	}
	if busy && (changed || branch.Revision != last.Base) {
		return unsettled, nil
	}
	return staleIf(changed), nil
}

func staleIf(changed bool) verdict {
	if changed {
		return stale
	}
	return fresh
}

// compareBase reports whether the commits since an attempt's base change a file that the pull request changes too,
// and whether they change one that its plans have read.
func (s *surroundings) compareBase(last *pullrequest.Attempt, branch *store.Source) (collides, read bool, err error) {
	if branch.Archive == last.BaseArchive {
		return false, false, nil
	}
	diff := lifecycle.Differ(s.env, s.tx, s.c.doc.OrgID)
	theirs, theirErr := diff(last.BaseArchive, branch.Archive)
	ours, ourErr := diff(last.BaseArchive, last.Archive)
	if err := errors.Join(theirErr, ourErr); errors.Is(err, affected.ErrMissing) {
		return true, true, nil
	} else if err != nil {
		return false, false, fmt.Errorf("compare the branch with the preview's base: %w", err)
	}
	own := map[string]bool{}
	for _, change := range ours {
		own[change.Path] = true
	}
	collides = slices.ContainsFunc(theirs, func(change tree.Change) bool { return own[change.Path] })
	return collides, len(last.Reads.Affected(theirs)) > 0, nil
}

// overlapsOf returns the other open pull requests that affect one of the same workspaces.
func overlapsOf(p *pullrequest.PullRequest, active []*pullrequest.PullRequest) (overlaps []previewreport.Overlap) {
	for _, other := range active {
		shared := slices.DeleteFunc(slices.Clone(p.Touches()), func(name string) bool {
			return !slices.Contains(other.Touches(), name)
		})
		if other.ID != p.ID && len(shared) > 0 {
			overlaps = append(overlaps, previewreport.Overlap{Number: other.Number, URL: other.URL, Workspaces: shared})
		}
	}
	return overlaps
}
