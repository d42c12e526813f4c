package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/worker/spool"
)

const (
	planCall  = "plan"
	applyCall = "apply"
	// erroredFile is where the engine writes state that the backend would not take.
	erroredFile = "errored.tfstate"
	pullTimeout = 5 * time.Minute
)

func (j *job) apply() error {
	if err := j.prepareApply(); err != nil {
		return err
	}
	w := j.progress.Work
	c := j.inRoot(applyCall, "apply", "-json", "-no-color", "-var-file="+w.path(varFile), w.path(planFile))
	c.line, c.grace = func(line []byte) { j.applyLines(line, j.logLine) }, applyGrace
	snapshots := j.snapshots()
	c.tick = snapshots.poll
	if err := j.markApply(); err != nil {
		return err
	}
	e, err := j.exec(j.ctx, c)
	if err != nil {
		return err
	}

	if err := errors.Join(snapshots.finish(), j.saveErroredState()); err != nil {
		return j.keepWorkDir(err)
	}
	if !e.Orderly() {
		j.breakDeadLock(applyCall)
	}
	saved, pullErr := snapshots.newest(), error(nil)
	if !j.Inputs.Backend.Hosted() {
		// The job may have been interrupted, and its state must be described all the same.
		ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
		defer cancel()
		if saved, pullErr = j.pullRoot(ctx); pullErr == nil {
			j.result.State = &saved.Summary
		}
	}

	_, erroredErr := os.Stat(j.spool.Output(protocol.ErroredState))
	if e.Orderly() && erroredErr != nil && !snapshots.damaged {
		if e.Code != 0 {
			return j.failed(c, e)
		}
		if pullErr != nil {
			return fmt.Errorf("the apply succeeded, but its state could not be read back from %s: %s", j.Inputs.Backend, pullErr.Error())
		}
		return nil
	}
	j.result.Suspects = suspects(j.record(applyCall), snapshots.prior, saved)
	switch {
	case erroredErr == nil:
		return &loss{fmt.Sprintf("The engine could not write its state to %s. The state that it had is kept with this run; see `furrow state list %s`.", j.Inputs.Backend, j.WorkspaceName)}
	case e.Orderly():
		return &loss{"The engine left a state file that cannot be read."}
	case len(j.result.Suspects) > 0:
		return &loss{fmt.Sprintf("%s apply %s.", j.engine.Binary, e.Exit)}
	}
	return fmt.Errorf("%s apply %s; every change that it began is in saved state", j.engine.Binary, e.Exit)
}

// prepareApply restores the work directory as the plan left it.
func (j *job) prepareApply() error {
	if err := j.begin(); err != nil {
		return err
	}
	w := j.progress.Work
	// A plan may have made more files than a configuration is allowed.
	limits := archive.Limits{Unpacked: math.MaxInt64, Entries: math.MaxInt}
	if err := j.unpack(protocol.PlanArchive, string(w), archive.UnpackOptions{Limits: limits, OutsideLinks: true}); err != nil {
		return err
	}
	origin, err := j.files().ReadFile(w.path(originFile))
	if err != nil {
		return err
	}
	if string(origin) != string(w) {
		return fault.New(fault.Invalid, "the plan was made in %s, and cannot be applied in %s, because it may hold absolute paths; give every worker the same work root, and plan again", origin, w)
	}
	if err := j.findRoot(); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Dir(j.statePath())); err != nil && j.Inputs.Backend.Hosted() {
		return fault.New(fault.Invalid, "the workspace's name or backend has changed since the plan was made; plan again")
	}
	if err := j.findEngine(w.path(treeDir), j.progress.Root, nil); err != nil {
		return err
	}
	// One that came with the module must not pass for this apply's.
	if err := os.RemoveAll(filepath.Join(j.progress.Root, erroredFile)); err != nil {
		return err
	}
	if complete, err := j.providerInstall().Link(); err != nil || complete {
		return err
	}
	return j.initialize(false, "-lockfile=readonly")
}

// markApply makes durable all that is needed to find the engine's state after a loss of power.
func (j *job) markApply() error {
	if err := context.Cause(j.ctx); err != nil {
		return err
	}
	info, err := j.log.Stat()
	if err != nil {
		return err
	}
	j.progress.LogStart = info.Size()
	if err := errors.Join(j.saveProgress(), j.workLock.Sync()); err != nil {
		return err
	}
	return j.spool.Mark(progressFile)
}

func (j *job) saveErroredState() error {
	data, err := j.files().ReadFile(filepath.Join(j.progress.Root, erroredFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return j.spool.Save(protocol.ErroredState, data)
}

// keepWorkDir saves the work directory from deletion, when it holds the only copy of some state.
func (j *job) keepWorkDir(cause error) error {
	w := string(j.progress.Work)
	kept := w + ".unsaved-" + filepath.Base(j.spool.Dir)
	if os.Rename(w, kept) != nil || spool.Sync(filepath.Dir(w)) != nil {
		kept = w + "*"
		j.workLock.Close()
		j.workLock = nil
	}
	return &loss{fmt.Sprintf("The newest state could not be saved (%v). It is on the worker, under %s; restore it with `state push`.", cause, kept)}
}
