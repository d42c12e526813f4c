package policies

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// Attachment is a run task's attachment to a workspace.
type Attachment struct {
	stage.Attachment
	TaskID string
}

func attachments(tx *store.Tx, ws *workspace.Workspace) (found []Attachment, err error) {
	rules, err := tx.Rules(ws.OrgID)
	if err != nil {
		return nil, fmt.Errorf("read the rules: %w", err)
	}
	for _, r := range rules {
		if a := r.Managed.AttachmentTo(ws.ID); a != nil {
			found = append(found, Attachment{Attachment: *a, TaskID: r.ID})
		}
	}
	slices.SortFunc(found, func(a, b Attachment) int { return cmp.Compare(a.ID, b.ID) })
	return found, nil
}

func findAttachment(tx *store.Tx, ws *workspace.Workspace, id string) (Attachment, error) {
	all, err := attachments(tx, ws)
	if err != nil {
		return Attachment{}, err
	}
	if i := slices.IndexFunc(all, func(a Attachment) bool { return a.ID == id }); i >= 0 {
		return all[i], nil
	}
	return Attachment{}, fault.New(fault.NotFound, "workspace task %q not found", id)
}

// Attachments lists the run tasks that are attached to a workspace.
func (s *Service) Attachments(ctx context.Context, c access.Caller, ref authz.Ref) ([]Attachment, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, attachments)
}

// Attachment reads one of a workspace's attachments.
func (s *Service) Attachment(ctx context.Context, c access.Caller, ref authz.Ref, id string) (Attachment, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (Attachment, error) {
		return findAttachment(tx, ws, id)
	})
}

// Attach has a workspace call a run task.
func (s *Service) Attach(
	ctx context.Context, c access.Caller, ref authz.Ref, taskID string, when TaskTiming,
) (Attachment, error) {
	return s.changeAttachment(ctx, c, ref, &when, func(*store.Tx, *workspace.Workspace) (Attachment, error) {
		// With an empty ID, lockRule would make a new task.
		a := Attachment{TaskID: cmp.Or(taskID, "(none given)")}
		a.ID = ident.New("wstask")
		return a, nil
	})
}

// Reattach changes an attachment, or with nil, removes it.
func (s *Service) Reattach(
	ctx context.Context, c access.Caller, ref authz.Ref, id string, when *TaskTiming,
) (Attachment, error) {
	return s.changeAttachment(ctx, c, ref, when, func(tx *store.Tx, ws *workspace.Workspace) (Attachment, error) {
		return findAttachment(tx, ws, id)
	})
}

func (s *Service) changeAttachment(
	ctx context.Context, c access.Caller, ref authz.Ref, when *TaskTiming,
	find func(*store.Tx, *workspace.Workspace) (Attachment, error),
) (a Attachment, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := ref.FindFor(tx, c, access.Admin, tx.Workspace)
		if err != nil {
			return err
		}
		a, err = find(tx, ws)
		if err != nil {
			return err
		}
		doc, err := s.lockRule(tx, c, access.OrgMember, protocol.KindRunTask, authz.Ref{ID: a.TaskID})
		if err != nil {
			return err
		}
		if doc.OrgID != ws.OrgID {
			return fault.New(fault.NotFound, "runtask %q not found", a.TaskID)
		}
		if err := setAttachment(c, ws, doc, &a.Attachment, when); err != nil {
			return err
		}
		_, doc.Spec.RunTask.Scope.Workspaces, err = workspaceNames(tx, ws.OrgID, attachedWorkspaces(doc.Spec.Managed), nil)
		if err != nil {
			return err
		}
		if err := storeRule(s.Env, tx, doc); err != nil {
			return err
		}
		action := "runtask.attach"
		if when == nil {
			action = "runtask.detach"
		}
		return s.RecordAudit(tx, c, ws.Scope(), action, ws.Name, doc.Name+", "+string(a.Enforcement))
	})
	return a, err
}

// setAttachment gives an attachment its timing and puts it in the task's document, or with no timing, takes it out.
func setAttachment(
	c access.Caller, ws *workspace.Workspace, task *store.Document, a *stage.Attachment, when *TaskTiming,
) (err error) {
	managed := task.Spec.Managed
	if other := managed.AttachmentTo(ws.ID); other != nil && other.ID != a.ID {
		return fault.New(fault.Invalid, "run task %s is already attached to workspace %s", task.Name, ws.Name)
	}
	managed.Attachments = slices.DeleteFunc(managed.Attachments, func(old stage.Attachment) bool { return old.ID == a.ID })
	var next stage.Attachment
	if when != nil {
		next.Stages, next.Enforcement = when.over(a.Stages, a.Enforcement)
	}
	a.Voluntary, err = checkReattachment(c, ws, *a, next)
	if err != nil || when == nil {
		return err
	}
	if err := checkTiming(*task.Spec.RunTask, next.Stages, next.Enforcement); err != nil {
		return err
	}
	a.Stages = next.Stages
	a.Enforcement = next.Enforcement
	a.WorkspaceID = ws.ID
	managed.Attachments = append(managed.Attachments, *a)
	return nil
}

// attachedWorkspaces returns the IDs of the workspaces that a task is attached to.
func attachedWorkspaces(managed *stage.Managed) []string {
	var ids []string
	for _, a := range managed.Attachments {
		ids = append(ids, a.WorkspaceID)
	}
	return ids
}
