package runner

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/engine"
	"furrow/internal/worker/workdir"
)

const (
	planCall  = "plan"
	applyCall = "apply"
	// erroredFile is where the engine writes state that the backend would not take.
	erroredFile = "errored.tfstate"
	pullTimeout = 5 * time.Minute
)

// applyJob applies a saved plan.
type applyJob struct {
	*engineSession
	disks       *diskGuard
	locks       *stateLocks
	saver       *stateSaver
	config      *configuration
	initializer *initializer
}

func newApplyJob(session *engineSession) *applyJob {
	disks := &diskGuard{engineSession: session}
	locks := &stateLocks{engineSession: session}
	saver := &stateSaver{engineSession: session, disks: disks}
	evidence := &evidenceCollector{engineSession: session}
	config := &configuration{engineSession: session, evidence: evidence}
	installer := &initializer{engineSession: session}
	return &applyJob{
		engineSession: session,
		disks:         disks,
		locks:         locks,
		saver:         saver,
		config:        config,
		initializer:   installer,
	}
}

func (j *applyJob) apply() error {
	if err := j.prepareApply(); err != nil {
		return err
	}
	if err := j.restoreScratch(); err != nil {
		return err
	}
	if err := j.exposeEncryptionVariables(); err != nil {
		return err
	}
	reserved, err := j.disks.reserveRoom()
	if err != nil {
		return err
	}
	// This comes last, so that the files never take the room on disk that the state needs.
	defer j.keepWrittenFiles()
	defer reserved.release()
	return j.disks.blameDisk(j.applyPlan(reserved))
}

// applyPlan runs the engine, and saves the state that it leaves.
func (j *applyJob) applyPlan(reserved *room) error {
	if err := j.locks.awaitLock(); err != nil {
		return err
	}
	c := j.inRoot(applyCall, j.applyCommand()...)
	c.line = func(line []byte) { j.applyLines(line, j.logLine) }
	c.grace = applyGrace
	snapshots := j.saver.snapshots()
	c.tick = func() {
		reserved.tend()
		snapshots.poll()
	}
	if err := j.markStarted(); err != nil {
		return err
	}
	e, err := j.exec(j.ctx, c)
	if err != nil {
		return err
	}
	interrupted := j.ctx.Err() != nil && e.Orderly()
	j.result.ScriptFailed = e.Code != 0 && (e.digest.ScriptFailed() || interrupted && e.digest.ScriptUnfinished())

	if err := j.saver.secureState(snapshots, reserved); err != nil {
		return err
	}
	if !e.Orderly() {
		j.locks.releaseStaleStateLock(applyCall)
	}
	saved, pullErr := snapshots.newest(), error(nil)
	if !j.Inputs.Backend.Hosted() {
		// The job may have been interrupted, and its state must be described all the same.
		ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
		defer cancel()
		saved, pullErr = j.pullRoot(ctx)
		if pullErr == nil {
			j.result.State = &saved.Summary
			j.pulledAfterApply = saved.raw
		}
	}

	errored := j.saver.hasErroredState()
	if e.Code != 0 || errored || snapshots.damaged {
		unsaved := suspects(j.record(applyCall), snapshots.prior, saved)
		why := j.doubt(e, unsaved)
		switch {
		case errored:
			why = fmt.Sprintf("The engine could not write its state to %s. The state that it had is kept with this run; "+
				"`furrow recover %s` says how to take it.", j.Inputs.Backend, j.PresentName())
		case e.Orderly() && snapshots.rescued && len(unsaved) == 0:
			return j.prefixed("The engine could not write its state file, but its whole state was saved, and nothing is lost.",
				j.failed(c, e))
		case e.Orderly() && snapshots.damaged:
			why = "The engine left a state file that cannot be read."
		case why == "":
			return j.failed(c, e)
		}
		j.result.Suspects = unsaved
		return &loss{why}
	}
	if pullErr != nil {
		return fmt.Errorf("the apply succeeded, but its state could not be read back from %s: %s",
			j.Inputs.Backend, pullErr.Error())
	}
	return nil
}

// doubt says why a failed apply may have made changes that its state lacks, or returns "".
// A log with no unsaved change in it proves little: on a full disk, the engine's lines are lost.
func (j *applyJob) doubt(e *ending, unsaved []string) string {
	message, _, _ := e.digest.Failure()
	switch doubts := e.digest.Doubts(); {
	case !e.Orderly():
		return fmt.Sprintf("%s apply %s.", j.engine.Binary, e.Exit)
	case doubts.StateUnsaved:
		return "The engine could not save its state: " + message
	case doubts.ProviderLost && len(unsaved) > 0:
		return "A provider died in the middle of a change: " + message
	case message == "" && j.ctx.Err() == nil:
		return fmt.Sprintf("%s apply %s, and its output ends without saying why.", j.engine.Binary, e.Exit)
	}
	return ""
}

// prepareApply restores the work directory as the plan left it.
func (j *applyJob) prepareApply() error {
	if err := j.begin(); err != nil {
		return err
	}
	w := j.progress.Work
	// A plan may have made more files than a configuration is allowed.
	limits := archive.Limits{Unpacked: math.MaxInt64, Entries: math.MaxInt}
	if err := j.unpack(
		protocol.PlanArchive, string(w), archive.UnpackOptions{Limits: limits, OutsideLinks: true},
	); err != nil {
		return err
	}
	origin, err := j.files().ReadFile(w.Path(originFile))
	if err != nil {
		return err
	}
	if string(origin) != string(w) {
		return fault.New(fault.Invalid,
			"the plan was made in %s, and cannot be applied in %s, because it may hold absolute paths; "+
				"give every worker the same work root, and plan again",
			origin, w)
	}
	if err := j.restoreTree(); err != nil {
		return err
	}
	if err := j.config.findRoot(); err != nil {
		return err
	}
	// A plan from an earlier release was not searched.
	if err := j.config.refuseLFSPointers(); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Dir(j.statePath())); err != nil && j.Inputs.Backend.Hosted() {
		return fault.New(fault.Invalid, "the workspace's name or backend has changed since the plan was made; plan again")
	}
	if err := j.findEngine(w.Path(workdir.Tree), j.progress.Root, nil); err != nil {
		return err
	}
	// An errored.tfstate that came with the module must not be mistaken for this apply's.
	if err := os.RemoveAll(filepath.Join(j.progress.Root, erroredFile)); err != nil {
		return err
	}
	if complete, err := j.initializer.providerInstall().Link(); err != nil || complete {
		return err
	}
	return j.initializer.initialize(false, "-lockfile=readonly")
}

// takeOverApply watches the engine of a dead runner to its end, and saves the state that it leaves.
func (j *applyJob) takeOverApply(ctx context.Context) (run.Result, error) {
	logged, err := j.linesLogged()
	if err != nil {
		return run.Result{}, err
	}
	snapshots := j.saver.snapshots()
	if j.workLock == nil {
		// Another job has the work directory now, and saved this job's state before emptying it.
		snapshots.path = ""
		snapshots.prior = stateFile{}
	}
	line := func(line []byte) {
		j.applyLines(j.mask.Line(line), func(line []byte) {
			logged--
			if logged < 0 {
				j.logLine(line)
			}
		})
	}
	if record := j.record(applyCall); slices.Contains(j.records(), record) {
		watch := engine.Watch{Line: line, Thin: func() bool {
			return logged < 0 && j.log.full()
		}, Tick: snapshots.poll, Interrupt: j.ctx.Done(), Kill: j.kill, Grace: applyGrace}
		if err := record.Adopt(ctx, watch); err != nil {
			return run.Result{}, err
		}
	}
	j.result.Engine = j.Inputs.Engine
	if j.workLock != nil {
		if err := j.saver.rescue(); err != nil {
			return j.conclude(j.disks.blameDisk(j.saver.keepWorkDir(err))), nil
		}
		j.keepWrittenFiles()
	}
	j.result.Suspects = suspects(j.record(applyCall), snapshots.prior, j.saver.savedState())
	j.locks.releaseStaleStateLock(applyCall)
	return j.conclude(j.disks.blameDisk(&loss{"The runner died during the apply."})), nil
}
