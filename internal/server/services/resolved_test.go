package services_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

func (w *world) requestRun(name string, upgrade bool) error {
	_, err := w.Workspaces.RequestRun(w.t.Context(), admin, ref(name), protocol.RunOptions{Upgrade: upgrade})
	return err
}

// resolved ends a plan whose init has chosen the lock file.
func (j *job) resolved(lock string, changes ...run.Change) {
	j.w.t.Helper()
	res := planned(changes...)
	res.LockFile = lock
	j.finish(res)
}

// keptLock returns the lock file whose providers the plan must keep, or "".
func (j *job) keptLock() string {
	if earlier := j.Run.Inputs.Earlier; earlier != nil && earlier.KeepProviders {
		return earlier.LockFile
	}
	return ""
}

func TestOnlyAnUpgradeThatIsAppliedSticks(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{Module: "#", Approval: workspace.ApproveManual})
		w.take(protocol.JobPlan, "app").resolved("first")
		w.take(protocol.JobApply, "app").apply()
		upgrade := func() *job {
			must(t, w.requestRun("app", true))
			j := w.take(protocol.JobPlan, "app")
			equal(t, "the lock that an upgrade keeps", j.keptLock(), "")
			return j
		}
		wantKept := func(lock string) {
			t.Helper()
			w.wantPhase("app", workspace.Ready)
			w.pass(time.Hour)
			w.wantNoJob()
			must(t, w.requestRun("app", false))
			j := w.take(protocol.JobPlan, "app")
			equal(t, "the kept lock", j.keptLock(), lock)
			j.resolved(lock)
			w.take(protocol.JobApply, "app").apply()
		}

		discarded := upgrade()
		discarded.resolved("discarded", created)
		w.wantPhase("app", workspace.NeedsApproval)
		must(t, w.Runs.ActOnRun(t.Context(), admin, discarded.Run.RunID, protocol.Discard))
		wantKept("first")

		upgrade().finish(run.Result{Outcome: run.Failed, Message: "the registry is down"})
		wantKept("first")

		upgrade().resolved("empty")
		w.take(protocol.JobApply, "app").apply()
		wantKept("empty")
	})
}

func TestARequestedRunReplacesAWaitingPlanAndOutlivesAnEdit(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{Module: "# a", Approval: workspace.ApproveManual})
		waiting := w.take(protocol.JobPlan, "app")
		waiting.finish(planned(created))
		must(t, w.requestRun("app", true))
		equal(t, "the waiting plan", w.run(waiting.Run.RunID).Status, run.Discarded)
		w.take(protocol.JobPlan, "app").finish(planned(created))

		w.declare("app", workspace.Spec{Module: "# b", Approval: workspace.ApproveManual})
		j := w.take(protocol.JobPlan, "app")
		equal(t, "whether the new run upgrades", j.Run.Options.Upgrade, true)
		equal(t, "who started it", w.run(j.Run.RunID).Timeline[0].By, admin.Name)
		j.finish(planned())
		w.take(protocol.JobApply, "app").apply()
		request := w.wantPhase("app", workspace.Ready).Request
		equal(t, "the request's run", request.RunID, j.Run.RunID)
		equal(t, "whether it is done", request.Done, true)
	})
}

func TestARunIsRefusedWhereNoneMayStart(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("cli", workspace.Spec{})
		refused(t, "a CLI-driven workspace", w.requestRun("cli", false), fault.Conflict)
		w.converge("once", workspace.Spec{Module: "#", Policy: workspace.CreateOnly})
		refused(t, "create-only", w.requestRun("once", true), fault.Forbidden)
		w.converge("paused", module("a"))
		_, err := w.Workspaces.Act(t.Context(), admin, ref("paused"), protocol.Pause)
		must(t, err)
		refused(t, "a paused workspace", w.requestRun("paused", false), fault.Conflict)
		w.wantNoJob()
	})
}

func TestWhatObserveResolvedOutlivesAFailedPlanAndIsTakenOver(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{Module: "# a", Policy: workspace.Observe})
		w.take(protocol.JobPlan, "app").resolved("observed")
		must(t, w.requestRun("app", true))
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed, Terminal: true})
		w.wantPhase("app", workspace.Ready)
		w.declare("app", workspace.Spec{Module: "# b", Policy: workspace.Observe})
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed, Terminal: true})
		w.declare("app", module("a"))
		equal(t, "the kept lock", w.take(protocol.JobPlan, "app").keptLock(), "observed")
	})
}

func (j *job) write(content string) error {
	return j.w.Dispatch.Upload(j.w.t.Context(), j.lease, protocol.WrittenFiles, strings.NewReader(content))
}

// writtenFiles returns what the job is given of the files that applies wrote.
func (j *job) writtenFiles() string {
	j.w.t.Helper()
	if !j.Run.HasWrittenFiles {
		return ""
	}
	reader, err := j.w.Dispatch.Download(j.w.t.Context(), j.lease, protocol.WrittenFiles)
	must(j.w.t, err)
	content, err := io.ReadAll(reader)
	must(j.w.t, err)
	return string(content)
}

func TestWrittenFilesComeOnlyFromAppliesAndStayInTheirWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", module("a"))
		w.take(protocol.JobPlan, "app").finish(planned(created))
		apply := w.take(protocol.JobApply, "app")
		must(t, apply.write("a key"))
		apply.apply()
		w.wantNoJob()

		w.upload("app", lifecycle.RunRequest{PlanOnly: true})
		plan := w.take(protocol.JobPlan, "app")
		equal(t, "a speculative plan's files", plan.writtenFiles(), "a key")
		if plan.write("another key") == nil {
			t.Fatal("a plan has replaced the written files")
		}
		plan.finish(planned())

		w.declare("other", module("a"))
		other := w.take(protocol.JobPlan, "other")
		_, err := w.Dispatch.Download(t.Context(), other.lease, protocol.WrittenFiles)
		refused(t, "another workspace's download", err, fault.NotFound)

		remove := (*lifecycle.WorkspaceTx).Remove
		must(t, lifecycle.Change(t.Context(), w.Lifecycle.Env, admin, access.Admin, ref("app"), remove))
		must(t, w.Lifecycle.Store.View(t.Context(), func(tx *store.Tx) error {
			kept, err := tx.HasBlob(blob.WrittenFiles(apply.Run.WorkspaceID))
			equal(t, "whether a removed workspace keeps them", kept, false)
			return err
		}))
	})
}

// downloaded ends a plan whose init has had to download a module.
func (j *job) downloaded(code string, changes ...run.Change) {
	t := j.w.t
	files, err := tree.FromFiles(map[string]string{"m/main.tf": code})
	must(t, err)
	lacksAll := func(offer protocol.Objects) (protocol.Objects, error) { return offer, nil }
	write, err := protocol.PrepareTree(files, lacksAll)
	must(t, err)
	var stream bytes.Buffer
	must(t, write(&stream))
	must(t, j.w.Dispatch.PutTree(t.Context(), j.lease, protocol.Modules, &stream))
	res := planned(changes...)
	res.Modules.Installed = []run.Module{{Key: "m", Content: code}}
	res.Evidence = &run.Evidence{Downloaded: []string{"module.m"}}
	j.finish(res)
}

func TestModulesThatWereNotKeptAreAdoptedOnlyFromACleanCheck(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		// Like a run of the first release, this one reports no modules.
		w.converge("app", module("a"))
		check := func(wantKept bool) *job {
			t.Helper()
			_, err := w.Workspaces.StartRepair(t.Context(), admin, ref("app"), true)
			must(t, err)
			j := w.take(protocol.JobPlan, "app")
			equal(t, "whether the check is given modules", !j.Trees[protocol.Modules].IsZero(), wantKept)
			return j
		}
		check(false).downloaded("# newer", created)
		repair := w.take(protocol.JobPlan, "app")
		repair.downloaded("# newer", created)
		equal(t, "why the repair waits", w.wantPhase("app", workspace.NeedsApproval).Reason, gate.ModulesUnknown)
		must(t, w.Runs.ActOnRun(t.Context(), admin, repair.Run.RunID, protocol.Discard))

		check(false).downloaded("# as applied")
		w.wantNoJob()
		equal(t, "the kept module", check(true).Run.Inputs.Modules.Installed[0].Content, "# as applied")
	})
}
