package services_test

import (
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestALogPastTheLimitIsRefusedAndTheApplyStands(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", module("a"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		apply, chunk := w.take(protocol.JobApply, "a"), make([]byte, run.MaxLog/8)
		for offset := 0; offset < run.MaxLog; offset += len(chunk) {
			must(t, w.Dispatch.AppendLog(t.Context(), apply.lease, int64(offset), chunk))
		}
		refused(t, "one more byte", w.Dispatch.AppendLog(t.Context(), apply.lease, run.MaxLog, []byte("x")), fault.TooLarge)
		apply.apply()
		w.wantPhase("a", workspace.Ready)
	})
}
