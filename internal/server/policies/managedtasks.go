package policies

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// RunTaskChange has the fields of a run task that are to be set.
type RunTaskChange struct {
	Name, URL, Description, HMACKey *string
	Enabled, Global                 *bool
	// When is the timing in every workspace, if the task is global.
	When TaskTiming
}

// TaskTiming says when a task is called, and whether it can stop a run. An empty field changes nothing.
type TaskTiming struct {
	Stages      []run.StageName
	Enforcement run.Enforcement
}

// over returns the timing, with the given stages and level in place of its empty fields. As in HCP Terraform, a task
// is advisory by default.
func (when TaskTiming) over(stages []run.StageName, level run.Enforcement) ([]run.StageName, run.Enforcement) {
	if len(when.Stages) > 0 {
		stages = when.Stages
	}
	return stage.RunTask{Stages: stages}.At(), cmp.Or(when.Enforcement, level, run.Advisory)
}

// SaveRunTask makes a run task in ref.Org, or changes the task with ref.ID.
func (s *Service) SaveRunTask(ctx context.Context, c access.Caller, ref authz.Ref, change RunTaskChange) (Rule, error) {
	return s.saveRule(ctx, c, protocol.KindRunTask, ref, change.Name, func(_ *store.Tx, doc *store.Document) error {
		if doc.Spec.RunTask == nil {
			doc.Spec.RunTask = &stage.RunTask{}
		}
		task, managed := doc.Spec.RunTask, doc.Spec.Managed
		task.URL = ptr.Deref(change.URL, task.URL)
		task.Description = ptr.Deref(change.Description, task.Description)
		task.Stages, task.Enforcement = change.When.over(task.Stages, task.Enforcement)
		task.Scope.All = ptr.Deref(change.Global, task.Scope.All)
		managed.HMACKey = ptr.Deref(change.HMACKey, managed.HMACKey)
		managed.Disabled = !ptr.Deref(change.Enabled, !managed.Disabled)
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
