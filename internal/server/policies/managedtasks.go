package policies

import (
	"cmp"
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// RunTaskChange has the fields of a run task that are to be set.
type RunTaskChange struct {
	Name, URL, Description, HMACKey *string
	Enabled, Global                 *bool
	// When is for all workspaces, if the task is global.
	When TaskTiming
}

// TaskTiming says when a task is called, and whether it can stop a run. What is empty is kept.
type TaskTiming struct {
	Stages      []run.StageName
	Enforcement run.Enforcement
}

// over fills in what is empty. As in HCP Terraform, a task is at first advisory.
func (when TaskTiming) over(stages []run.StageName, level run.Enforcement) ([]run.StageName, run.Enforcement) {
	if len(when.Stages) > 0 {
		stages = when.Stages
	}
	return stage.RunTask{Stages: stages}.At(), cmp.Or(when.Enforcement, level, run.Advisory)
}

// SaveRunTask makes a run task in ref.Org, or changes the one with ref.ID.
func (s *Service) SaveRunTask(ctx context.Context, c access.Caller, ref authz.Ref, change RunTaskChange) (Rule, error) {
	return s.saveRule(ctx, c, protocol.KindRunTask, ref, change.Name, func(_ *store.Tx, doc *store.Document) error {
		task, m := cmp.Or(doc.Spec.RunTask, &stage.RunTask{}), doc.Spec.Managed
		task.URL = ptr.Deref(change.URL, task.URL)
		task.Description = ptr.Deref(change.Description, task.Description)
		task.Stages, task.Enforcement = change.When.over(task.Stages, task.Enforcement)
		task.Scope.All, doc.Spec.RunTask = ptr.Deref(change.Global, task.Scope.All), task
		m.HMACKey = ptr.Deref(change.HMACKey, m.HMACKey)
		m.Disabled = !ptr.Deref(change.Enabled, !m.Disabled)
		if err := s.Notifier.Check(task.URL); err != nil {
			return err
		}
		return checkTiming(*task, task.Stages, task.Enforcement)
	})
}

// checkTiming validates a task as it would be if it were declared for all workspaces.
func checkTiming(task stage.RunTask, stages []run.StageName, level run.Enforcement) error {
	task.Scope = stage.Scope{All: true}
	task.Stages = stages
	task.Enforcement = level
	return task.Validate().Err()
}

// Attachment is a run task's attachment to a workspace.
type Attachment struct {
	stage.Attachment
	TaskID string
}

func attachments(tx *store.Tx, ws *workspace.Workspace) (found []Attachment, err error) {
	rules, err := tx.Rules(ws.OrgID)
	for _, r := range rules {
		if a := r.Managed.AttachmentTo(ws.ID); a != nil {
			found = append(found, Attachment{*a, r.ID})
		}
	}
	slices.SortFunc(found, func(a, b Attachment) int { return cmp.Compare(a.ID, b.ID) })
	return found, err
}

func findAttachment(tx *store.Tx, ws *workspace.Workspace, id string) (Attachment, error) {
	all, err := attachments(tx, ws)
	if i := slices.IndexFunc(all, func(a Attachment) bool { return a.ID == id }); i >= 0 {
		return all[i], nil
	}
	return Attachment{}, cmp.Or(err, fault.New(fault.NotFound, "workspace task %q not found", id))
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
		return Attachment{stage.Attachment{ID: ident.New("wstask")}, cmp.Or(taskID, "(none given)")}, nil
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
		if err != nil || doc.OrgID != ws.OrgID {
			if err != nil {
				return err
			}
			return fault.New(fault.NotFound, "runtask %q not found", a.TaskID)
		}
		m, action := doc.Spec.Managed, "runtask.detach"
		if other := m.AttachmentTo(ws.ID); other != nil && other.ID != a.ID {
			return fault.New(fault.Invalid, "run task %s is already attached to workspace %s", doc.Name, ws.Name)
		}
		m.Attachments = slices.DeleteFunc(m.Attachments, func(old stage.Attachment) bool { return old.ID == a.ID })
		var next stage.Attachment
		if when != nil {
			next.Stages, next.Enforcement = when.over(a.Stages, a.Enforcement)
		}
		a.Voluntary, err = checkReattachment(c, ws, a.Attachment, next)
		if err != nil {
			return err
		}
		if when != nil {
			a.Stages = next.Stages
			a.Enforcement = next.Enforcement
			if err := checkTiming(*doc.Spec.RunTask, a.Stages, a.Enforcement); err != nil {
				return err
			}
			a.WorkspaceID = ws.ID
			action = "runtask.attach"
			m.Attachments = append(m.Attachments, a.Attachment)
		}
		var ids []string
		for _, each := range m.Attachments {
			ids = append(ids, each.WorkspaceID)
		}
		_, doc.Spec.RunTask.Scope.Workspaces, err = workspaceNames(tx, ws.OrgID, ids, nil)
		if err != nil {
			return err
		}
		if err := storeRule(s.Env, tx, doc); err != nil {
			return err
		}
		return s.RecordAudit(tx, c, ws.Scope(), action, ws.Name, doc.Name+", "+string(a.Enforcement))
	})
	return a, err
}
