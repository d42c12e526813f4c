package services_test

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/affected"
	"furrow/internal/core/readset"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// monorepo is a source with a root module for each workspace, in the directory of the workspace's name.
type monorepo struct {
	*world
	// uploaded says that the files come with each apply, and are not fetched.
	uploaded bool
	files    map[string][]byte
	specs    map[string]workspace.Spec
	commits  int
	// digest is that of the uploaded files.
	digest string
}

func newMonorepo(w *world, uploaded bool) *monorepo {
	return &monorepo{world: w, uploaded: uploaded, files: map[string][]byte{}, specs: map[string]workspace.Spec{}}
}

// eachMonorepo runs a test on each kind of database, with a source in git and with a wide upload.
func eachMonorepo(t *testing.T, test func(t *testing.T, m *monorepo)) {
	t.Parallel()
	for kind, uploaded := range map[string]bool{"git": false, "upload": true} {
		t.Run(kind, func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) { test(t, newMonorepo(w, uploaded)) })
		})
	}
}

func (m *monorepo) revision() string {
	if m.uploaded {
		return ""
	}
	return fmt.Sprintf("%040d", m.commits)
}

// send gives the server today's files. Nothing is reconciled but what the fetch or the apply itself reconciles.
func (m *monorepo) send() {
	m.t.Helper()
	if m.uploaded {
		var packed bytes.Buffer
		must(m.t, archive.PackFiles(&packed, m.files))
		m.digest = archive.Digest(packed.Bytes())
		must(m.t, m.Archives.Put(m.t.Context(), admin, org, m.digest, &packed))
		m.applySpecs()
		return
	}
	_, err := m.Dispatch.Pushed(m.t.Context(), []string{"https://git.example/infra.git"})
	must(m.t, err)
	fetch := m.takeFetchAheadOfRuns()
	_, err = fetch.tryPutTree(protocol.Configuration, treeOfFiles(m.t, m.files))
	must(m.t, err)
	fetch.finish(run.Result{Outcome: run.Succeeded, Revision: m.revision()})
}

// takeFetchAheadOfRuns is takeFetch where plans may be queued, which stay so.
func (m *monorepo) takeFetchAheadOfRuns() *job {
	m.t.Helper()
	must(m.t, m.Dispatch.QueueFetches(m.t.Context()))
	for {
		j, err := m.tryClaim(true)
		must(m.t, err)
		if j == nil {
			m.t.Fatal("there is no fetch")
		}
		if j.Fetch != nil {
			return j.start()
		}
		defer j.finish(run.Result{Outcome: run.Abandoned})
	}
}

func (m *monorepo) applySpecs() {
	m.t.Helper()
	var docs protocol.Documents
	for name, spec := range m.specs {
		spec.Source = "git::https://git.example/infra.git//" + name
		if m.uploaded {
			spec.Source = "..//" + name
			spec.Upload = &workspace.Upload{Digest: m.digest, Subdir: name}
		}
		docs.Workspaces = append(docs.Workspaces, document(name, spec))
	}
	must(m.t, m.tryApply(docs))
}

// put declares a workspace, and adds its root module if that is new.
func (m *monorepo) put(name string, spec workspace.Spec) {
	m.t.Helper()
	m.elapsed.Add(int64(time.Millisecond))
	m.specs[name] = spec
	if m.files[name+"/main.tf"] == nil {
		m.files[name+"/main.tf"] = []byte("first")
		m.commits++
	}
	if !m.uploaded {
		m.applySpecs()
	}
	m.send()
	m.pass(0)
}

// commit writes a text to the files.
func (m *monorepo) commit(text string, names ...string) {
	m.t.Helper()
	m.commitUnreconciled(text, names...)
	m.pass(0)
}

func (m *monorepo) commitUnreconciled(text string, names ...string) {
	m.t.Helper()
	for _, name := range names {
		m.files[name] = []byte(text)
	}
	m.commits++
	m.send()
}

// reading returns the result with a report that the files were read.
func reading(res run.Result, files ...string) run.Result {
	res.Reads = &readset.Set{Files: files}
	return res
}

// plan does the workspace's next plan, which reads its root module and the files.
func (m *monorepo) plan(name string, files ...string) *job {
	m.t.Helper()
	j := m.take(protocol.JobPlan, name)
	j.finish(reading(planned(created), append(files, name+"/main.tf")...))
	return j
}

// applyReading does the workspace's next apply, which reads the files.
func (m *monorepo) applyReading(name string, files ...string) {
	m.t.Helper()
	j := m.take(protocol.JobApply, name)
	j.save(stateFile(m.status(name).State.Serial+1, "out"))
	j.finish(reading(succeeded, files...))
	m.pass(0)
}

func (m *monorepo) deploy(name string, files ...string) *job {
	m.t.Helper()
	j := m.plan(name, files...)
	m.applyReading(name)
	return j
}

func (m *monorepo) workspace(tx *store.Tx, name string) *workspace.Workspace {
	m.t.Helper()
	ws, err := ref(name).FindFor(tx, admin, access.Read, tx.Workspace)
	must(m.t, err)
	return ws
}

// wantFile requires that the job's code has the text in a file.
func (m *monorepo) wantFile(j *job, name, text string) {
	m.t.Helper()
	var entry tree.Entry
	must(m.t, m.store.View(m.t.Context(), func(tx *store.Tx) error {
		code, err := trees.Open(tx, m.workspace(tx, j.workspace()).OrgID, j.Run.Inputs.Archive)
		if err == nil {
			entry, err = code.Lookup(name)
		}
		return err
	}))
	equal(m.t, "whether "+name+" is "+text, entry.Digest == tree.Sum([]byte(text)), true)
}

func (m *monorepo) wantCause(j *job, want string) {
	m.t.Helper()
	var files []string
	if cause := m.run(j.Run.RunID).Cause; cause != nil {
		for _, file := range cause.Files {
			files = append(files, string(file.Change)+" "+file.Path)
		}
	}
	equal(m.t, "the cause", strings.Join(files, ", "), want)
}

var manual = workspace.Spec{Approval: workspace.ApproveManual}

func TestACommitRunsOnlyTheWorkspacesThatReadIt(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		m.put("net", workspace.Spec{})
		m.deploy("net", "modules/vpc.tf")
		applied := m.revision()
		m.put("app", workspace.Spec{DependsOn: []string{"net"}})
		m.deploy("app")
		m.put("once", workspace.Spec{Policy: workspace.CreateOnly})
		m.deploy("once")
		m.put("watched", workspace.Spec{Policy: workspace.Observe})
		m.plan("watched")
		m.declare("elsewhere", workspace.Spec{Module: "#", DependsOn: []string{"net"}})
		m.take(protocol.JobPlan, "elsewhere").finish(planned(created))
		m.applyReading("elsewhere")

		m.commitUnreconciled("news", "README.md", "net/README.md")
		for _, name := range []string{"net", "app", "once", "elsewhere"} {
			equal(t, "whether "+name+" is busy", m.wantPhase(name, workspace.Ready).Busy, false)
		}
		equal(t, "the revision", m.status("net").Revision, applied)
		equal(t, "the current revision", m.status("net").CurrentRevision, m.revision())
		m.pass(0)
		m.wantNoJob()
		equal(t, "the observed revision", m.wantPhase("watched", workspace.Drifted).CurrentRevision, m.revision())
		passedOver := m.revision()

		m.commit("second", "modules/vpc.tf", "app/main.tf", "docs/notes.md")
		equal(t, "the current revision while a run is due", m.status("net").CurrentRevision, passedOver)
		net := m.plan("net", "modules/vpc.tf")
		m.wantFile(net, "README.md", "news")
		m.wantCause(net, "added modules/vpc.tf")
		m.applyReading("net")
		m.wantCause(m.deploy("app"), "modified app/main.tf")
		m.wantNoJob()

		m.commit("second", "once/main.tf")
		m.wantReason("once", "PolicyRefused")
		m.commit("first", "once/main.tf")
		m.wantPhase("once", workspace.Ready)
	})
}

func TestACommitElsewhereDisturbsNoWaitingFailedOrDeclinedRun(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		m.put("app", manual)
		// The first plan is queued, and then under way, before anything is known of what it reads.
		m.commit("one", "README.md")
		first := m.take(protocol.JobPlan, "app")
		m.commit("two", "README.md")
		first.finish(reading(planned(created), "app/main.tf"))
		m.commit("three", "README.md")
		equal(t, "the waiting run", m.wantPhase("app", workspace.NeedsApproval).Run.ID, first.Run.RunID)

		must(t, m.Runs.ActOnRun(t.Context(), admin, first.Run.RunID, protocol.Discard))
		m.commit("four", "README.md")
		m.wantNoJob()
		m.wantReason("app", "Declined")

		m.commit("broken", "app/main.tf")
		m.take(protocol.JobPlan, "app").finish(reading(run.Result{Outcome: run.Failed, Terminal: true}, "app/main.tf"))
		m.commit("five", "README.md")
		m.wantNoJob()
		m.wantReason("app", "TerminalError")

		m.commit("first", "app/main.tf")
		m.wantCause(m.plan("app"), "modified app/main.tf")
	})
}

func TestCommitsAreJudgedAgainWhenARunReadsMore(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		m.put("app", workspace.Spec{})
		first := m.take(protocol.JobPlan, "app")
		m.commit("new", "data/a.json")
		first.finish(reading(planned(created), "app/main.tf", "data/a.json"))
		equal(t, "the first plan", m.run(first.Run.RunID).Status, run.Discarded)
		m.plan("app", "data/a.json")

		m.commit("new", "scripts/seed.sh")
		m.applyReading("app", "scripts/seed.sh")
		m.wantCause(m.deploy("app"), "added scripts/seed.sh")

		// Two applies have not run the script, and the second was of other code, which no longer reads the data.
		m.commit("second", "app/main.tf")
		m.deploy("app")
		m.commit("newer", "data/a.json")
		m.wantNoJob()
		equal(t, "what only applies read", fmt.Sprint(m.status("app").Reads.Applies), "[scripts/seed.sh]")
		m.commit("newer", "scripts/seed.sh")
		m.deploy("app")

		m.commit("new", "policies/deep/a.rego")
		m.wantNoJob()
		m.put("app", workspace.Spec{Paths: []string{"../policies/**"}})
		m.wantCause(m.deploy("app"), "added policies/deep/a.rego")
		m.commit("newer", "policies/deep/a.rego")
		m.deploy("app")
		m.wantNoJob()
	})
}

func TestATraceOutlastsACommitButARepairDoesNotUseAnOldScript(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		m.put("app", workspace.Spec{Sync: &workspace.Sync{Enabled: new(true), Period: "1m", Policy: "apply"}})
		m.deploy("app")
		m.pass(time.Minute)
		check := m.takeCheck("app")
		must(t, m.Dispatch.Upload(t.Context(), check.lease, protocol.Trace, strings.NewReader("trace")))
		check.finish(reading(planned(), "app/main.tf"))
		m.commit("new", "scripts/on-repair.sh")
		m.pass(time.Minute)
		m.take(protocol.JobReplay, "app").finish(differs)
		m.takeCheck("app").finish(reading(planned(created), "app/main.tf"))

		repair := m.plan("app", "scripts/on-repair.sh")
		equal(t, "the repair", m.run(repair.Run.RunID).Status, run.Discarded)
		m.wantFile(m.take(protocol.JobPlan, "app"), "scripts/on-repair.sh", "new")
	})
}

func TestARevertNeedsNoRun(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		m.put("app", workspace.Spec{})
		m.deploy("app")
		m.put("app", manual)
		m.commit("second", "app/main.tf", "README.md")
		waiting := m.plan("app")
		m.commit("first", "app/main.tf")
		equal(t, "the plan that waited", m.run(waiting.Run.RunID).Status, run.Discarded)
		equal(t, "the current revision", m.wantPhase("app", workspace.Ready).CurrentRevision, m.revision())
		m.wantNoJob()
	})
}

func TestADestroyHasTheNewestCommitThatWasPassedOver(t *testing.T) {
	eachMonorepo(t, func(_ *testing.T, m *monorepo) {
		m.put("app", workspace.Spec{})
		m.deploy("app")
		m.commit("mended", "teardown.sh")
		m.commit("never applied", "app/main.tf", "teardown.sh")
		m.take(protocol.JobPlan, "app").finish(reading(run.Result{Outcome: run.Failed, Terminal: true}, "app/main.tf"))
		m.pass(time.Second)
		m.askDelete("app")
		if !m.uploaded {
			m.commit("new", "README.md")
		}
		destroy := m.take(protocol.JobPlan, "app")
		m.wantFile(destroy, "teardown.sh", "mended")
		m.wantFile(destroy, "app/main.tf", "first")
	})
}

func TestAFailedScriptRunsAgainOnlyForAFileThatItRead(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		m := newMonorepo(w, false)
		failure := reading(scriptFailure, "scripts/migrate.sh")
		failure.Reads.Listings = []readset.Listing{{Dir: ".", Deep: true}}
		m.put("app", workspace.Spec{})
		m.plan("app")
		m.take(protocol.JobApply, "app").finish(failure)
		m.commit("new", "README.md")
		m.pass(time.Hour)
		m.wantNoJob()
		m.wantReason("app", "ScriptFailed")
		m.commit("mended", "scripts/migrate.sh")
		m.deploy("app")
	})
}

func TestAMendedTeardownScriptIsUsed(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		m := newMonorepo(w, false)
		m.put("app", workspace.Spec{})
		m.deploy("app")
		m.pass(time.Second)
		m.askDelete("app")
		m.commit("broken", "teardown.sh")
		m.plan("app")
		m.commit("new", "README.md")
		m.take(protocol.JobApply, "app").finish(reading(scriptFailure, "teardown.sh"))
		m.commit("newer", "README.md")
		m.pass(time.Hour)
		m.wantNoJob()
		m.commit("mended", "teardown.sh")
		m.wantFile(m.take(protocol.JobPlan, "app"), "teardown.sh", "mended")
	})
}

// forgetCode leaves a workspace as the first release would have.
func (m *monorepo) forgetCode(name string) {
	m.t.Helper()
	must(m.t, m.store.Update(m.t.Context(), func(tx *store.Tx) error {
		ws := m.workspace(tx, name)
		ws.Code = affected.History{}
		return tx.SaveWorkspace(ws)
	}))
}

func TestAnObservingWorkspaceOfTheFirstReleaseLearnsFromACheck(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		m := newMonorepo(w, false)
		m.put("app", workspace.Spec{Policy: workspace.Observe})
		m.plan("app")
		m.forgetCode("app")
		_, err := m.Workspaces.StartSync(t.Context(), admin, ref("app"), false)
		must(t, err)
		m.plan("app")
		m.commit("new", "README.md")
		m.wantNoJob()
	})
}

func TestAWorkspaceOfTheFirstReleaseCountsEveryCommitUntilItIsPlanned(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		m := newMonorepo(w, false)
		m.put("app", workspace.Spec{Policy: workspace.CreateOnly})
		m.deploy("app")
		m.forgetCode("app")
		m.askRetry("app")
		m.send()
		m.pass(0)
		m.wantNoJob()
		reads := m.wantPhase("app", workspace.Ready).Reads
		m.wantTexts(reads.Everything, []string{"did not record what it read"})

		m.commit("new", "README.md")
		m.wantReason("app", "PolicyRefused")
		_, err := m.Workspaces.StartSync(t.Context(), admin, ref("app"), false)
		must(t, err)
		m.take(protocol.JobPlan, "app").finish(reading(planned(), "app/main.tf"))
		equal(t, "what it reads", fmt.Sprint(m.wantPhase("app", workspace.Ready).Reads.Plans), "[app/main.tf]")
	})
}

func TestComparedArchivesAreKeptAndAMissingOneMeansAffected(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		m := newMonorepo(w, true)
		m.Retention = usecase.Retention{Archives: time.Hour}
		m.put("app", workspace.Spec{})
		m.deploy("app")
		m.put("app", manual)
		m.commit("new", "README.md")
		passedOver := m.digest
		m.commit("second", "app/main.tf")
		m.plan("app")
		for range 2 {
			m.pass(2 * time.Hour)
			_, err := m.Pruner.Prune(t.Context())
			must(t, err)
		}
		must(t, m.Archives.Check(t.Context(), admin, org, passedOver))

		m.commit("first", "app/main.tf")
		m.wantPhase("app", workspace.Ready)
		m.commit("newer", "README.md")
		must(t, m.store.Update(t.Context(), func(tx *store.Tx) error {
			return tx.DeleteBlob(blob.Archive(m.workspace(tx, "app").OrgID, m.digest))
		}))
		m.commit("newest", "README.md")
		m.take(protocol.JobPlan, "app")
	})
}

func TestACauseListsOnlyTheFirstFiles(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		m := newMonorepo(w, true)
		m.put("app", workspace.Spec{Paths: []string{"../site"}})
		m.deploy("app")
		var pages []string
		for i := range 30 {
			pages = append(pages, path.Join("site", fmt.Sprintf("%02d.html", i)))
		}
		m.commit("new", slices.Concat(pages, []string{"README.md"})...)
		cause := m.status("app").Run.Cause
		equal(t, "the files", fmt.Sprint(len(cause.Files), cause.Total, cause.Files[0]), "20 30 {site/00.html added}")
	})
}
