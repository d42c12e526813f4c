package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/state"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// loadRules reads the policy sets and run tasks that apply to the workspace.
func (wtx *WorkspaceTx) loadRules() error {
	ws := wtx.Workspace
	rules, err := wtx.Tx.Rules(ws.OrgID)
	if err != nil {
		return fmt.Errorf("read the policy sets and run tasks: %w", err)
	}
	subject := stage.Subject{
		ID:        ws.ID,
		Name:      ws.Name,
		ProjectID: ws.ProjectID,
		Labels:    ws.Labels,
		Deleting:  ws.Deletion != nil,
	}
	if slices.ContainsFunc(rules, func(r stage.Rule) bool { return len(r.Scope().Projects) > 0 }) {
		project, err := wtx.Tx.Project(ws.ProjectID)
		if err != nil {
			return fmt.Errorf("read the project: %w", err)
		}
		subject.Project = project.Name
	}
	wtx.Rules = stage.For(subject, rules)
	return nil
}

// logStages writes a note in the run's log for each stage that has begun, ended or come to wait for an override.
func logStages(tx *store.Tx, r *run.Run, unsaved run.Unsaved) error {
	for _, name := range unsaved.LogStages {
		s := r.Stage(name)
		phase := run.PlanPhase
		if name == run.PreApply {
			phase = run.ApplyPhase
		}
		logClosed := name == run.PostApply || phase == run.PlanPhase && unsaved.OpenLog != run.PlanPhase
		if logClosed || s.Status == run.StageCanceled {
			continue
		}
		if err := tx.AppendNote(r.ID, phase, stageNote(r, s)); err != nil {
			return fmt.Errorf("log the %s stage: %w", name, err)
		}
	}
	return nil
}

func stageNote(r *run.Run, s *run.Stage) string {
	switch {
	case s.Status == run.StageRunning:
		return "Waiting for the " + s.Awaited() + "."
	case s.Override != nil:
		return "Overridden by " + s.Override.By + "."
	case r.Overridable():
		return s.Report() + fmt.Sprintf("\nThe run waits for `furrow override %s`, by someone who may override policies, "+
			"or for `furrow discard %[1]s`.", r.ID)
	}
	return s.Report()
}

// StagesChanged must follow a change to an open run's stages. It updates the workspace if the run has now ended.
func StagesChanged(wtx *WorkspaceTx, r *run.Run) error {
	var outputs state.Outputs
	if r.Status == run.PlannedAndFinished && !r.Managed() {
		in, err := blob.RunInputs(r.ID).Get(wtx.Tx)
		if err != nil {
			return err
		}
		outputs, err = wtx.LatestOutputs(in)
		if err != nil {
			return err
		}
	}
	return wtx.Staged(r, outputs)
}
