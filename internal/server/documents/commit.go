package documents

import (
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Commit is a commit whose documents a Repository applies.
type Commit struct {
	Repository *store.Document
	// Archive is the commit's whole tree, and Followed what each of its workspaces records.
	Archive  string
	Followed workspace.Followed
	// HasUpload reports whether the commit has the very files of a workspace's upload, for a root module in subdir.
	HasUpload func(upload workspace.Upload, subdir string) (bool, error)
}

// ApplyCommit is Apply for a Repository, within its transaction. The caller must have locked the organization.
func ApplyCommit(
	env *usecase.Env, tx *store.Tx, c access.Caller, commit Commit, req protocol.ApplyRequest,
) (protocol.ApplyResponse, error) {
	org, err := tx.Organization(commit.Repository.OrgID)
	if err != nil {
		return protocol.ApplyResponse{}, fmt.Errorf("read the organization: %w", err)
	}
	b := newBatch(env, tx, c, org.ID)
	b.orgName = org.Name
	b.commit = &commit
	// A commit must not prune the Repository that applies it.
	b.declared[keyOf(commit.Repository)] = true
	a := newApplier(b, newRequest(req))
	if err := a.apply(); err != nil {
		return protocol.ApplyResponse{}, err
	}
	return a.response(), nil
}

// locate makes a refusal a problem in a document, so that it can be shown with a file and a line.
func locate(err error, key documentKey, path ...string) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || len(refusal.Problems) > 0 {
		return err
	}
	located := *refusal
	located.Problems = fault.Problems{{Kind: string(key.kind), Name: key.name, Path: path, Message: refusal.Message}}
	return &located
}

// follow records whether a Repository declares an edited workspace, and reports whether its code is a commit.
func (a *applier) follow(draft *workspaceDraft) (runsCommit bool, err error) {
	ws, old := draft.ws, draft.old
	if a.commit == nil {
		// What `furrow get` printed may be edited and applied by hand, but only a Repository can choose the code.
		sameCode := old != nil && old.Spec.Source == ws.Spec.Source && usecase.SameJSON(old.Spec.Upload, ws.Spec.Upload)
		if !sameCode {
			ws.Followed = nil
		}
		if !sameCode && ws.Spec.RunsFollowedCommit() {
			a.refuse(protocol.KindWorkspace, ws.Name, "only a Repository sets this; remove upload, and apply from a "+
				"checkout, or merge the change", "spec", "upload")
		}
		return ws.Spec.RunsFollowedCommit(), nil
	}
	ws.Followed = new(a.commit.Followed)
	if old != nil && old.FormerGuard == nil && ws.FormerGuard != nil {
		// To merge is not to approve, so the earlier rules also judge a plan that was waiting already.
		ws.FormerGuard.Merged = true
	}
	if !ws.Spec.RunsFollowedCommit() {
		return false, nil
	}
	ws.Archive = a.commit.Archive
	leavesUpload := old != nil && old.Applied != nil && old.Spec.Upload != nil && !old.Spec.RunsFollowedCommit()
	if leavesUpload && slices.Equal(draft.changed, []string{"upload"}) {
		ws.LeftUpload, err = a.commit.HasUpload(*old.Spec.Upload, ws.Spec.Upload.Subdir)
	}
	return true, err
}
