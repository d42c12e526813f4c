package documents

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/archives"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// workspaceDraft is a workspace of the request on its way into the store.
type workspaceDraft struct {
	// want is what the request declares. meta is the metadata of the workspace's own document, unless it is in a stack.
	want  workspace.Child
	meta  protocol.Metadata
	stack string
	// ws is the workspace to save, and old is a shallow copy from before the edit, or nil for a new workspace.
	ws, old *workspace.Workspace
	// changed names what differs between old and want.
	changed []string
}

// editsDocument reports whether the workspace's document changes. Calling off a delete changes nothing there.
func (d *workspaceDraft) editsDocument() bool {
	return slices.ContainsFunc(d.changed, func(field string) bool { return field != fieldDeletion })
}

func (a *applier) putWorkspaceDocument(doc protocol.Document) error {
	want := workspace.Child{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels, Spec: doc.Spec.(workspace.Spec)}
	return a.putWorkspace(&workspaceDraft{want: want, meta: doc.Metadata})
}

// putWorkspace authorises and checks the edit of a workspace, and makes it in memory. saveWorkspaces stores it.
func (a *applier) putWorkspace(draft *workspaceDraft) error {
	a.refusePlaceholder(workspaceKey(draft.want.Name), draft.want.Labels)
	draft.want.Spec = a.renamer.renames.Spec(draft.want.Spec.WithDefaults())
	if err := a.admit(draft); err != nil {
		return err
	}
	if err := a.ownership.checkWorkspaceEdit(draft); err != nil {
		return err
	}
	a.report(protocol.KindWorkspace, draft.want.Name, effectOf(draft.old == nil, len(draft.changed) > 0))
	if err := a.revive(draft.ws); err != nil {
		return err
	}
	a.edit(draft)
	if err := a.checkEdited(draft); err != nil {
		return err
	}
	a.drafts = append(a.drafts, draft)
	return nil
}

// revive calls off a delete, unless the destroy is running.
func (a *applier) revive(ws *workspace.Workspace) error {
	if ws.Deletion == nil {
		return nil
	}
	runs, err := a.tx.OpenRuns(ws.ID)
	if err != nil {
		return fmt.Errorf("list the open runs: %w", err)
	}
	if slices.ContainsFunc(runs, (*run.Run).TearingDown) {
		a.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" is being destroyed; apply it again once it is gone")
	}
	ws.CancelDelete()
	a.warn("workspace %s was being deleted; that is called off", ws.Name)
	return nil
}

// edit gives the workspace what the request declares.
func (a *applier) edit(draft *workspaceDraft) {
	ws, spec := draft.ws, draft.want.Spec
	ws.Translated = slices.Contains(a.req.Translated, ws.Name)
	if draft.old == nil || !draft.old.Spec.Declared() {
		ws.State.MayFollowModule = spec.Declared() && !ws.Translated
	}
	forgetTwins(ws, a.req)
	// A rename outdates no plan, and so starts no run.
	ws.Spec.RenamedFrom = spec.RenamedFrom
	if !usecase.SameJSON(ws.Spec.WithUploadOf(spec), spec) {
		ws.BeforeEdit(spec)
		ws.Generation++
		ws.DefaultProfiles = nil
		ws.Spec = spec
		ws.ResumeChecks()
	} else if draft.editsDocument() {
		ws.QuietEdits++
	}
	ws.Spec = spec
	ws.Stack = draft.stack
	ws.FetchAfter = a.now.UTC()
	ws.DeclareLabels(draft.want.Labels)
}

// checkEdited checks the workspace as it is after the edit, and gives it its code.
func (a *applier) checkEdited(draft *workspaceDraft) (err error) {
	ws := draft.ws
	if err := ws.CheckExecution(); err != nil {
		a.refuse(protocol.KindWorkspace, ws.Name, err.Error(), "spec")
	}
	if err := policies.CheckEscape(a.tx, a.caller, draft.old, ws); err != nil {
		return err
	}
	runsCommit, err := a.follow(draft)
	if err == nil && !runsCommit {
		ws.Archive, err = a.storeCode(ws)
	}
	if err != nil {
		return err
	}
	// An upstream that is changing right now cannot see a new link, and so would wake nobody.
	if err := a.tx.LockWorkspacesNamed(a.orgID, ws.Spec.Upstreams()); err != nil {
		return fmt.Errorf("lock the upstreams: %w", err)
	}
	return nil
}

func (a *applier) saveWorkspaces() error {
	for _, draft := range a.drafts {
		if err := a.saveDraft(draft); err != nil {
			return err
		}
		var oldLabels map[string]string
		if draft.old != nil {
			oldLabels = draft.old.Labels
		}
		if maps.Equal(oldLabels, draft.ws.Labels) {
			continue
		}
		if err := a.tx.SaveTags(draft.ws); err != nil {
			return fmt.Errorf("save the tags: %w", err)
		}
	}
	return nil
}

// saveDraft makes the workspace and its dependents stale, unless all that has changed is files that it does not read.
func (a *applier) saveDraft(draft *workspaceDraft) error {
	ws, old := draft.ws, draft.old
	edited := slices.ContainsFunc(draft.changed, func(field string) bool { return field != "upload" })
	if old == nil || ws.Spec.Upload == nil || edited || ws.Generation != old.Generation {
		return a.touch(ws)
	}
	concerned, err := lifecycle.ConcernedBy(a.env, a.tx, ws, old.Archive, ws.Archive)
	if err != nil {
		return err
	}
	if concerned {
		return a.touch(ws)
	}
	a.enlist(ws)
	return lifecycle.SaveUnaffected(a.tx, ws)
}

func (a *applier) createdWorkspaces() (created []*workspace.Workspace) {
	for _, draft := range a.drafts {
		if draft.old == nil {
			created = append(created, draft.ws)
		}
	}
	return created
}

// storeCode returns the archive of an inline module or a local directory, or "" for any other spec.
func (a *applier) storeCode(ws *workspace.Workspace) (string, error) {
	spec := ws.Spec
	if spec.Module != "" {
		return trees.KeepFiles(a.tx, a.orgID, map[string][]byte{"main.tf": []byte(spec.Module)})
	}
	address, _ := source.Parse(spec.Source) // The request has been validated.
	if address.Kind != source.Local {
		return "", nil
	}
	digest := ptr.Deref(spec.Upload, workspace.Upload{}).Digest
	allowed, err := archives.MayName(a.tx, a.caller, ws, digest)
	if err != nil {
		return "", err
	}
	if !allowed && digest != "" {
		// Someone else's archive is treated as a missing one, even by a dry run, which goes on without it.
		digest = "withheld-" + digest
	}
	have, err := a.tx.UseArchive(blob.Archive(a.orgID, digest))
	if !have && (!a.req.DryRun || digest == "") {
		const message = "the server has no copy of this directory that you may use; " +
			"run `furrow apply` where the directory is, or upload an archive and name it in spec.upload"
		a.refuse(protocol.KindWorkspace, ws.Name, message, "spec", "source")
	}
	return digest, err
}
