package store

import (
	"testing"

	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestANoteMovesOnlyTheJobThatWritesToItsLog(t *testing.T) {
	eachStore(t, func(f fixture) {
		const planNote, applyNote = "of the plan", "of the apply"
		wants := map[protocol.JobKind]string{
			protocol.JobPlan: planNote, protocol.JobApply: applyNote, protocol.JobMigrate: applyNote,
		}
		f.workspace("a")
		for kind, note := range wants {
			runID := "run-" + string(kind)
			r := &run.Run{ID: runID, WorkspaceID: "a"}
			r.Begin("someone", now)
			f.do(func(tx *Tx) error { return tx.SaveRun(r) })
			f.do(func(tx *Tx) error { return tx.QueueJob(Job{Kind: kind, SubjectID: runID, Work: queue.Plan}, now, nil) })
			f.do(func(tx *Tx) error { return tx.AppendNote(runID, run.PlanPhase, planNote) })
			f.do(func(tx *Tx) error { return tx.AppendNote(runID, run.ApplyPhase, applyNote) })
			base := get(f, func(tx *Tx) (int, error) {
				return first(column[int](tx, `SELECT log_base FROM jobs WHERE subject_id = $1`, runID))
			})
			f.want("where the log of "+runID+" goes on", base, len("\n"+note+"\n"))
		}
	})
}
