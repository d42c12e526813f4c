package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/server/store"
)

// loadRules reads the policy sets and run tasks that apply to the workspace.
func (wtx *WorkspaceTx) loadRules() error {
	rules, err := wtx.Tx.Rules(wtx.Workspace.OrgID)
	if err != nil {
		return err
	}
	subject := stage.Subject{
		ID:        wtx.Workspace.ID,
		Name:      wtx.Workspace.Name,
		ProjectID: wtx.Workspace.ProjectID,
		Labels:    wtx.Workspace.Labels,
		Deleting:  wtx.Workspace.Deletion != nil,
	}
	if slices.ContainsFunc(rules, func(r stage.Rule) bool { return len(r.Scope().Projects) > 0 }) {
		project, err := wtx.Tx.Project(wtx.Workspace.ProjectID)
		if err != nil {
			return err
		}
		subject.Project = project.Name
	}
	wtx.Rules = stage.For(subject, rules)
	return nil
}

// SaveStages keeps a run's timer and log in step with its stages.
func SaveStages(tx *store.Tx, r, stored *run.Run) error {
	if due := r.TasksDue(); !due.Equal(stored.TasksDue()) {
		if err := tx.SetTaskTimer(r.ID, due); err != nil {
			return err
		}
	}
	for _, s := range r.Stages {
		// The logs have ended by the time of post-apply.
		if before := stored.Stage(s.Name); s.StartedAt.IsZero() || s.Name == run.PostApply ||
			before != nil && before.Status == s.Status {
			continue
		}
		phase, note := run.PlanPhase, s.Report()
		if s.Name == run.PreApply {
			phase = run.ApplyPhase
		}
		switch {
		case stored.PhaseOver(phase) && len(stored.Timeline) > 0, s.Status == run.StageCanceled:
			continue
		case s.Status == run.StageRunning:
			note = "Waiting for the " + s.Awaited() + "."
		case s.Override != nil:
			note = "Overridden by " + s.Override.By + "."
		case r.Overridable():
			note += fmt.Sprintf("\nThe run waits for `furrow override %s`, by someone who may override policies, "+
				"or for `furrow discard %[1]s`.", r.ID)
		}
		if err := tx.AppendNote(r.ID, phase, note); err != nil {
			return err
		}
	}
	return nil
}
