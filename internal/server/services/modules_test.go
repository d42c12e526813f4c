package services_test

import (
	"bytes"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

func TestATestRunWhoseWorkerGoesSilentIsHeldAndNotRepeated(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		ws, err := w.Workspaces.CreateModule(ctx, admin, org, protocol.NewModule{
			RegistryModule: workspace.RegistryModule{Name: "vpc", Provider: "aws"},
		})
		must(t, err)
		cv, err := w.Runs.CreateConfigVersion(ctx, admin, ref(ws.Name), run.ConfigVersion{Provisional: true})
		must(t, err)
		var packed bytes.Buffer
		must(t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte("#")}))
		must(t, w.Runs.UploadConfig(ctx, admin, cv.ID, bytes.NewReader(packed.Bytes())))
		req := lifecycle.RunRequest{ConfigVersionID: cv.ID}
		_, err = w.Runs.CreateRun(ctx, admin, ref(ws.Name), req)
		refused(t, "an apply in a module's workspace", err, fault.Forbidden)
		_, err = w.Runs.CreateTestRun(ctx, admin, ref(ws.Name), req, run.TestOptions{Directory: "../other"})
		refused(t, "a directory outside the module", err, fault.Invalid)
		test, err := w.Runs.CreateTestRun(ctx, admin, ref(ws.Name), req, run.TestOptions{})
		must(t, err)

		// Until it has started, it has made nothing.
		w.claim(protocol.JobTest, ws.Name)
		w.silence(2 * leaseTime)
		started := w.take(protocol.JobTest, ws.Name)
		w.silence(2 * leaseTime)
		w.wantPhase(ws.Name, workspace.Held)
		w.wantNoJob()

		started.finish(run.Result{Outcome: run.Succeeded, Test: &run.TestSummary{Status: "pass", Passed: 1}})
		w.wantPhase(ws.Name, workspace.Ready)
		found, err := w.Runs.ReadRun(ctx, admin, test.ID)
		must(t, err)
		equal(t, "whether the late verdict counts", found.TestsConcluded(), true)
		equal(t, "whether anything counts as applied", found.Workspace.Applied != nil, false)
	})
}
