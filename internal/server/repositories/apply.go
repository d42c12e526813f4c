package repositories

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/documents"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// maxWarnings bounds the warnings that a status keeps.
const maxWarnings = 20

// applyBranch applies the newest commit. Its documents and its code take effect in one transaction, or not at all.
func (t *turn) applyBranch(ctx context.Context) error {
	docs, err := usecase.View(ctx, t.Env, func(tx *store.Tx) (*Documents, error) {
		files, err := trees.Open(tx, t.doc.OrgID, t.branch.Archive)
		if err != nil {
			return nil, fmt.Errorf("open the commit's tree: %w", err)
		}
		return ReadDocuments(t.doc, files, t.branch.Ref)
	})
	if store.IsDamage(err) || errors.Is(err, store.ErrNotFound) {
		// The commit itself may be sound, so it is tried again once the stored copy is mended.
		return obstacle{repository.ReasonRefused, "its stored copy cannot be read: " + fault.Message(err)}
	}
	if err != nil {
		return asObstacle(repository.ReasonBrokenCommit, err)
	}
	encoded, err := json.Marshal(docs.Request)
	if err != nil {
		return fmt.Errorf("encode the documents for their digest: %w", err)
	}
	digest := t.Store.Fingerprint("followed", encoded)
	err = t.change(ctx, func(tx *store.Tx, p *repository.Progress) error {
		if err := t.checkStillNewest(tx); err != nil {
			return err
		}
		// The commit's time is before that of the runs that it starts.
		applied := t.commitNow()
		detail, err := t.bringIn(tx, docs, digest, p)
		if err != nil {
			return err
		}
		if p.Applied.Revision != t.branch.Revision {
			p.Applied = applied
		}
		p.Archive = t.branch.Archive
		p.Digest = digest
		p.Workspaces = slices.Sorted(maps.Keys(docs.Workspaces()))
		if err := t.audit(tx, "repository.apply", "commit "+t.branch.Revision+": "+detail); err != nil {
			return err
		}
		return t.succeed(tx, p)
	})
	return asObstacle(repository.ReasonRefused, docs.Locate(err))
}

// checkStillNewest keeps a slow server from applying a commit after another has applied a later one.
func (t *turn) checkStillNewest(tx *store.Tx) error {
	src, err := usecase.Optional(tx.Source(t.branch.ID))
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	if src == nil || src.Revision != t.branch.Revision || src.Archive != t.branch.Archive {
		return errOvertaken
	}
	if _, err := tx.UseArchive(blob.Archive(src.OrgID, src.Archive)); err != nil {
		return fmt.Errorf("keep the commit's tree: %w", err)
	}
	return nil
}

// CommitOf returns the commit, whose tree is the archive, as the Repository would apply it.
func CommitOf(tx *store.Tx, repo *store.Document, archive string, followed workspace.Followed) documents.Commit {
	followed.RepositoryID = repo.ID
	return documents.Commit{
		Repository: repo, Archive: archive, Followed: followed,
		HasUpload: newUploadMatcher(tx, repo.OrgID, archive).hasUpload,
	}
}

// bringIn applies the documents, or only moves the code on if none has changed. It says which it did.
func (t *turn) bringIn(tx *store.Tx, docs *Documents, digest string, p *repository.Progress) (string, error) {
	caller, err := CallerFor(tx, t.doc)
	if err != nil {
		return "", err
	}
	followed := workspace.Followed{Revision: t.branch.Revision, Ref: t.branch.Ref, Commit: t.branch.Commit}
	commit := CommitOf(tx, t.doc, t.branch.Archive, followed)
	if digest == p.Digest && !p.Pending && p.Reason != repository.ReasonRefused {
		advanced, err := t.advance(tx, caller, docs, commit)
		if advanced || err != nil {
			return "no document changed", err
		}
	}
	answer, err := documents.ApplyCommit(t.Env, tx, caller, commit, docs.Request)
	if err != nil {
		return "", err
	}
	warnings := slices.Concat(answer.Warnings, docs.Warnings)
	p.Warnings = warnings[:min(len(warnings), maxWarnings)]
	return summary(answer.Results), nil
}

// advance gives the commit to the workspaces whose code it is, and edits no spec. It does nothing, and reports false,
// if any of them needs its document again: it was deleted, or given other code, or is out of the caller's reach.
func (t *turn) advance(tx *store.Tx, c access.Caller, docs *Documents, commit documents.Commit) (bool, error) {
	specs := docs.Workspaces()
	var following []*workspace.Workspace
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if !specs[name].RunsFollowedCommit() {
			continue
		}
		id, err := usecase.Optional(tx.WorkspaceID(t.doc.OrgID, name))
		if err != nil || id == "" {
			return false, err
		}
		ws, err := tx.LockWorkspace(id)
		if err != nil {
			return false, fmt.Errorf("lock workspace %s: %w", name, err)
		}
		follows := ws.Spec.RunsFollowedCommit() && ws.Followed != nil && ws.Followed.RepositoryID == t.doc.ID
		if !follows || !c.Can(access.Write, ws.Scope()) {
			return false, nil
		}
		// A workspace that a person is deleting needs no new code.
		if ws.Deletion == nil {
			following = append(following, ws)
		}
	}
	for _, ws := range following {
		ws.Archive = commit.Archive
		ws.Followed = new(commit.Followed)
	}
	return true, lifecycle.SaveFollowers(t.Env, tx, following)
}

// summary counts the effects of an apply, for the audit log.
func summary(results []protocol.Applied) string {
	counts := map[protocol.Effect]int{}
	for _, result := range results {
		counts[result.Effect]++
	}
	var parts []string
	for _, effect := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[effect], effect))
	}
	return strings.Join(parts, ", ")
}
