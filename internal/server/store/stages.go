package store

import (
	"time"

	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// TopicTasks is told when a run task becomes due.
const TopicTasks = "tasks"

// Rule returns a PolicySet or RunTask document as a rule.
func (d *Document) Rule() stage.Rule {
	return stage.Rule{
		ID: d.ID, Name: d.Name, PolicySet: d.Spec.PolicySet, RunTask: d.Spec.RunTask,
		ProjectIDs: d.Spec.ProjectIDs, Managed: d.Spec.Managed, StillJudges: d.StillJudges,
	}
}

// Rules reads an organization's policy sets and run tasks.
func (tx *Tx) Rules(orgID string) ([]stage.Rule, error) {
	docs, err := tx.documents(`org_id = $1 AND kind IN ($2, $3)`,
		orgID, string(protocol.KindPolicySet), string(protocol.KindRunTask))
	rules := make([]stage.Rule, len(docs))
	for i, d := range docs {
		rules[i] = d.Rule()
	}
	return rules, err
}

// WakeUnready makes due each of an organization's workspaces that is not Ready.
func (tx *Tx) WakeUnready(orgID string, now time.Time) error {
	tx.notify(orgID, TopicDue)
	return tx.exec(`UPDATE workspaces SET due_at = $3 WHERE org_id = $1 AND phase <> $2 AND name IS NOT NULL`,
		orgID, string(workspace.Ready), now.UnixMilli())
}

// SetTaskTimer stores when a run's tasks next need attention. Zero means never.
func (tx *Tx) SetTaskTimer(runID string, due time.Time) error {
	if due.IsZero() {
		return tx.exec(`DELETE FROM task_timers WHERE run_id = $1`, runID)
	}
	tx.notify(TopicTasks)
	return tx.exec(
		`INSERT INTO task_timers (run_id, due_at) VALUES ($1, $2) ON CONFLICT (run_id) DO UPDATE SET due_at = $2`,
		runID, due.UnixMilli(),
	)
}

// RunsWithDueTasks returns the IDs of some runs whose timer has run out, the most overdue first.
func (tx *Tx) RunsWithDueTasks(now time.Time, limit int) ([]string, error) {
	return column[string](tx, `SELECT run_id FROM task_timers WHERE due_at <= $1 ORDER BY due_at LIMIT $2`,
		now.UnixMilli(), limit)
}
